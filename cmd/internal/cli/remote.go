package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"connectrpc.com/connect"

	"github.com/kerflog/kerf/gen/kerf/query/v1/queryv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/wire"
)

// remote holds the flags of every command that calls a server.
type remote struct {
	Addr   serverURL    `group:"Server" env:"KERF_ADDR" default:"http://127.0.0.1:3100" placeholder:"URL" help:"The server's URL."`
	Tenant string       `group:"Server" env:"KERF_TENANT" placeholder:"NAME" help:"The tenant. Reads take several, as a|b."`
	Token  string       `group:"Server" env:"KERF_TOKEN" help:"A bearer token. Prefer the variable: other users can see flags."`
	CACert trustedRoots `group:"Server" name:"ca-cert" env:"KERF_CA_CERT" placeholder:"FILE" help:"PEM certificates to trust for an https address, instead of the system's."`

	client *http.Client
}

func (r *remote) httpClient() *http.Client {
	if r.client == nil {
		r.client = wire.Client(wire.ClientConfig{Tenant: r.Tenant, Token: r.Token, TLS: r.CACert.config})
	}
	return r.client
}

func (r *remote) queries() queryv1connect.QueryServiceClient {
	return queryv1connect.NewQueryServiceClient(r.httpClient(), string(r.Addr), wire.ClientOptions())
}

// callError turns the error of a Connect call into one for the user. Nil stays nil.
func (r *remote) callError(err error) error {
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" {
		return fault.Unavailable.Errorf("no server answers at %s (%w): start one with `kerf serve`, or set --addr", r.Addr.redacted(), e.Err)
	}
	if err != nil && !connect.IsWireError(err) && connect.CodeOf(err) == connect.CodeUnimplemented {
		return fmt.Errorf("%s answers, but not this call: is it a Kerf server?", r.Addr.redacted())
	}
	return wire.FromConnect(err)
}

// trustedRoots is a flag that names a file of certificates.
type trustedRoots struct{ config *tls.Config }

func (t *trustedRoots) UnmarshalText(path []byte) error {
	if len(path) == 0 {
		return nil
	}
	pem, err := os.ReadFile(string(path))
	if err != nil {
		return err
	}
	t.config = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
	if !t.config.RootCAs.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s holds no PEM certificate", path)
	}
	return nil
}

// A serverURL is a base URL without a final slash. A bare host:port means http.
type serverURL string

func (s *serverURL) UnmarshalText(text []byte) error {
	addr := string(text)
	if !strings.Contains(addr, "://") {
		addr = "http://" + addr
	}
	u, err := url.Parse(addr)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return fmt.Errorf("%q is not a URL such as http://127.0.0.1:3100", text)
	}
	*s = serverURL(strings.TrimRight(addr, "/"))
	return nil
}

func (s serverURL) redacted() string {
	u, _ := url.Parse(string(s)) // it parsed when it was set
	return u.Redacted()
}
