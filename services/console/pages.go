package console

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"
)

// The page may load and call only this server, and no string can become markup
// or script. The nonce admits the one style sheet that the editor makes.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-%s'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// redirectToPages answers with a relative address, which http.Redirect would
// make absolute, so that a proxy can serve Kerf under a prefix.
func redirectToPages(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Location", "ui/")
	w.WriteHeader(http.StatusFound)
}

// servePage serves every page alike: the program reads the address.
func servePage(w http.ResponseWriter, _ *http.Request) {
	nonce := rand.Text()
	h := w.Header()
	h.Set("Content-Type", "text/html; charset=utf-8")
	h.Set("Content-Security-Policy", fmt.Sprintf(contentPolicy, nonce))
	h.Set("Cache-Control", "no-store")
	h.Set("Referrer-Policy", "no-referrer") // addresses hold queries
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	_, _ = w.Write(bytes.Replace(built("index.html"), []byte("{{nonce}}"), []byte(nonce), 1)) // fails only if the caller has gone
}

func built(name string) []byte {
	body, err := fs.ReadFile(dist, "dist/"+name)
	if err != nil {
		panic(err) // the file is embedded
	}
	return body
}

type asset struct {
	contentType, hash string
	plain, gzipped    []byte
}

// assets are prepared on first use, so a server that no browser visits pays nothing.
var assets = map[string]func() asset{
	"main.js":      lazyAsset("main.js", "text/javascript; charset=utf-8"),
	"main.css":     lazyAsset("main.css", "text/css; charset=utf-8"),
	"icon.svg":     lazyAsset("icon.svg", "image/svg+xml"),
	"licenses.txt": lazyAsset("licenses.txt", "text/plain; charset=utf-8"),
}

func lazyAsset(name, contentType string) func() asset {
	return sync.OnceValue(func() asset {
		plain := built(name)
		var packed bytes.Buffer
		z := gzip.NewWriter(&packed)
		_, _ = z.Write(plain) // a Buffer takes everything
		_ = z.Close()
		return asset{contentType, fmt.Sprintf("%.12x", sha256.Sum256(plain)), plain, packed.Bytes()}
	})
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	load := assets[r.PathValue("name")]
	if load == nil {
		http.NotFound(w, r)
		return
	}
	a, h := load(), w.Header()
	body := a.plain
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		body = a.gzipped
		h.Set("Content-Encoding", "gzip")
	}
	h.Set("Content-Type", a.contentType)
	h.Set("Vary", "Accept-Encoding")
	h.Set("Cache-Control", "no-cache") // ask each time, so that an upgrade shows at once
	h.Set("ETag", `W/"`+a.hash+`"`)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}
