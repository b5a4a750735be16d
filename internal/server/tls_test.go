package server

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/kerflog/kerf/internal/wire"
)

// writeCertificate writes a new self-signed certificate for loopback, and returns it.
func writeCertificate(t *testing.T, cfg Config) *x509.Certificate {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, certErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	parsed, parseErr := x509.ParseCertificate(der)
	if err := errors.Join(certErr, keyErr, parseErr,
		os.WriteFile(cfg.TLSCert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600),
		os.WriteFile(cfg.TLSKey, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600)); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func tlsFiles(t *testing.T) Config {
	dir := t.TempDir()
	return Config{TLSCert: filepath.Join(dir, "cert"), TLSKey: filepath.Join(dir, "key")}
}

func TestTLSServesHTTP2AndNothingInTheClear(t *testing.T) {
	cfg, roots := tlsFiles(t), x509.NewCertPool()
	roots.AddCert(writeCertificate(t, cfg))
	f := (&fixture{cfg: cfg}).start(t)
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+f.addr+"/ready", nil)
	req.Close = true
	res, err := wire.Client(wire.ClientConfig{TLS: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}).Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK || res.ProtoMajor != 2 {
		t.Errorf("got %s over %s", res.Status, res.Proto)
	}
	if status, _ := f.call(t, "GET /ready"); status != http.StatusBadRequest {
		t.Errorf("a request in the clear gave %d", status)
	}
}

func TestACertificateFollowsItsFiles(t *testing.T) {
	cfg := tlsFiles(t)
	c := &certificate{certFile: cfg.TLSCert, keyFile: cfg.TLSKey, logger: slog.New(slog.DiscardHandler)}
	want := func(when string, leaf *x509.Certificate) {
		c.readAt = time.Time{}
		if got, err := c.get(nil); err != nil || !got.Leaf.Equal(leaf) {
			t.Errorf("%s: another certificate is served (%v)", when, err)
		}
	}
	first := writeCertificate(t, cfg)
	want("at first", first)
	if err := os.WriteFile(cfg.TLSKey, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	want("during a renewal", first)
	want("after it", writeCertificate(t, cfg))
}
