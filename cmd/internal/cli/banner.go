package cli

import (
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"

	"github.com/kerflog/kerf/internal/server"
)

// printBanner says where the server listens, and gives commands that work as printed.
func printBanner(w io.Writer, addrs []string, secure, needsTokens bool) {
	scheme, signIn := "http://", ""
	if secure {
		scheme = "https://"
	}
	if needsTokens {
		signIn = ", with a token in KERF_TOKEN"
	}
	urls := make([]string, len(addrs))
	for i, addr := range addrs {
		urls[i] = scheme + addr
	}
	first, flag := addrs[0], ""
	if host, port, _ := net.SplitHostPort(first); net.ParseIP(host).IsUnspecified() {
		first = "127.0.0.1:" + port
	}
	if first != server.DefaultAddr || secure {
		flag = " --addr " + shellWord(scheme+first)
	}
	// Nobody reading is no reason to stop serving.
	_, _ = fmt.Fprintf(w, `
Kerf is listening on %s

Open it in a browser, point Grafana's Loki data source or any log shipper at it,
or try in another terminal%[4]s:

  $ echo 'level=info msg=hello' | %[2]s push%[3]s --app demo
  $ %[2]s query%[3]s '{app="demo"}'

`, strings.Join(urls, ", "), shellWord(os.Args[0]), flag, signIn)
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
