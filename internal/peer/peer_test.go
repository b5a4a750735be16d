package peer

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/scan"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withCertificate returns the settings of a node whose certificate is its own authority.
func withCertificate(t *testing.T) Config {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	path := filepath.Join(t.TempDir(), "node.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	check(t, os.WriteFile(path, both, 0o600))
	return Config{CertFile: path, KeyFile: path, CAFile: path}
}

// scanBetween scans a node that answers with outcome.
func scanBetween(t *testing.T, from, to Config, outcome error) error {
	to.Listen = "127.0.0.1:0"
	server, err := Listen(to, slog.New(slog.DiscardHandler))
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	answer := scan.Func(func(context.Context, *scanv1.ScanRequest, scan.Emit) error { return outcome })
	go func() { stopped <- server.Serve(ctx, []route.Route{ScanRoute(Historical, answer, nil)}, 0) }()
	defer func() { stop(); check(t, <-stopped) }()

	client, err := NewClient(from, func(rt http.RoundTripper) http.RoundTripper { return rt })
	check(t, err)
	defer client.Close()
	return client.Scanner(server.Addr(), Historical).Scan(t.Context(), new(scanv1.ScanRequest), nil)
}

func TestOnlyPeersAreServed(t *testing.T) {
	secret, ours, theirs := Config{Secret: "sixteen bytes\n or more"}, withCertificate(t), withCertificate(t)
	stranger, both := theirs, ours
	stranger.CAFile, both.Secret = ours.CAFile, secret.Secret
	for _, c := range []struct {
		name     string
		from, to Config
		served   bool
	}{
		{"the same secret", secret, secret, true},
		{"another secret", Config{Secret: "another of that length"}, secret, false},
		{"no secret", Config{}, secret, false},
		{"a trusted certificate", ours, ours, true},
		{"a client from another authority", stranger, ours, false},
		{"a server from another authority", ours, stranger, false},
		{"no TLS", secret, ours, false},
		{"both", both, both, true},
		{"one of both", ours, both, false},
	} {
		if err := scanBetween(t, c.from, c.to, nil); c.served != (err == nil) || err != nil && fault.KindOf(err) != fault.Unavailable {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}

func TestErrorsKeepTheirKindsUnlessAnotherNodeMayDoBetter(t *testing.T) {
	for sent, want := range map[fault.Kind]fault.Kind{
		fault.Invalid: fault.Invalid, fault.TooLarge: fault.TooLarge, fault.Corrupt: fault.Corrupt,
		fault.Unavailable: fault.Unavailable, fault.Canceled: fault.Unavailable,
	} {
		if err := scanBetween(t, Config{}, Config{}, sent.Errorf("no")); fault.KindOf(err) != want {
			t.Errorf("kind %d arrived as %d: %v", sent, fault.KindOf(err), err)
		}
	}
}
