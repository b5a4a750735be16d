//go:build external

package test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/kerflog/kerf/test/harness"
)

const rsyslogConfig = `
global(workDirectory=%[1]q)
module(load="imuxsock" SysSock.Use="off")
input(type="imuxsock" Socket=%[2]q)
action(type="omfwd" target="127.0.0.1" port=%[3]q protocol="tcp")
action(type="omfwd" target="127.0.0.1" port=%[3]q protocol="tcp" template="RSYSLOG_SyslogProtocol23Format" TCP_Framing="octet-counted")
action(type="omfwd" target="127.0.0.1" port=%[4]q protocol="udp" template="RSYSLOG_ForwardFormat")
`

func TestRsyslogForwardsInEachFormat(t *testing.T) {
	s := harness.Start(t, "--syslog-tcp", "127.0.0.1:0", "--syslog-udp", "127.0.0.1:0")
	port := func(network string) (found string) {
		harness.Await(t, "the syslog listener", func() bool {
			if m := regexp.MustCompile(network + `\W+127\.0\.0\.1:(\d+)`).FindStringSubmatch(s.Log()); m != nil {
				found = m[1]
			}
			return found != ""
		})
		return found
	}
	dir := t.TempDir()
	socket, config := filepath.Join(dir, "log"), filepath.Join(dir, "rsyslog.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, rsyslogConfig, dir, socket, port("tcp"), port("udp")), 0o644); err != nil {
		t.Fatal(err)
	}
	rsyslog := harness.Command(t, "rsyslogd", "-n", "-f", config, "-i", filepath.Join(dir, "pid"))
	if err := rsyslog.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = rsyslog.Process.Kill(), rsyslog.Wait() }()

	var conn net.Conn
	harness.Await(t, "rsyslog's socket", func() bool {
		var err error
		conn, err = net.Dial("unixgram", socket)
		return err == nil
	})
	defer conn.Close()
	for range 2 {
		fmt.Fprint(conn, "<36>Jan  1 00:00:00 sshd[77]: auth failure for José")
	}
	const query = `{app="sshd"} | detected_level="warn" | facility="auth" | proc_id="77"`
	harness.Await(t, "both messages in all three formats", func() bool { return len(s.Lines(query)) >= 6 })
	const line = "auth failure for José"
	// rsyslog's RFC 5424 template sends the space after the tag as part of the message.
	want := []string{" " + line, " " + line, line, line, line, line}
	if got := slices.Sorted(slices.Values(s.Lines(query))); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
