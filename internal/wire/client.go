package wire

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"connectrpc.com/connect"

	"github.com/kerflog/kerf/internal/tenant"
)

// ClientConfig says how to reach a server and as whom. The zero value works.
type ClientConfig struct {
	// Tenant, if set, is sent with each request that names none.
	Tenant string
	// Token, if set, is sent as a bearer token.
	Token string
	// H2C speaks HTTP/2 on http:// URLs too, as gRPC needs. Without it they get
	// HTTP/1.1, which passes any proxy and carries all but two-way streams.
	H2C bool
	// TLS configures https:// URLs. Nil trusts the system's roots.
	TLS *tls.Config
}

// Client returns an HTTP client for a Kerf server. It has no overall timeout,
// which would cut long streams: give each call a context.
func Client(cfg ClientConfig) *http.Client {
	protocols := new(http.Protocols)
	protocols.SetHTTP2(true)
	// With HTTP/1 on, net/http would prefer it to h2c.
	protocols.SetHTTP1(!cfg.H2C)
	protocols.SetUnencryptedHTTP2(cfg.H2C)
	transport := &http.Transport{
		Protocols:           protocols,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     cfg.TLS,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true,
		ReadBufferSize:      64 << 10,
		WriteBufferSize:     64 << 10,
		HTTP2:               &http.HTTP2Config{MaxReadFrameSize: 1 << 20, SendPingTimeout: 15 * time.Second},
	}
	if !cfg.H2C {
		transport.Proxy = http.ProxyFromEnvironment
	}
	return &http.Client{
		Transport: identified{transport, cfg},
		// Kerf never redirects, and following one would hand the token to another host.
		CheckRedirect: func(req *http.Request, _ []*http.Request) error {
			return errors.New("the server redirects to " + req.URL.Redacted() + ": check its address")
		},
	}
}

// ClientOptions returns the options of every Connect client in Kerf. They ask
// for no compression: between Kerf's own processes it costs more than it saves.
func ClientOptions() connect.ClientOption {
	return connect.WithClientOptions(
		connect.WithReadMaxBytes(MaxResponseBytes),
		connect.WithAcceptCompression("gzip", nil, nil),
	)
}

// identified adds the caller's tenant and token to each request.
type identified struct {
	*http.Transport
	cfg ClientConfig
}

func (t identified) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if t.cfg.Tenant != "" && req.Header.Get(tenant.Header) == "" {
		req.Header.Set(tenant.Header, t.cfg.Tenant)
	}
	if t.cfg.Token != "" {
		req.Header.Set("Authorization", "Bearer "+t.cfg.Token)
	}
	return t.Transport.RoundTrip(req)
}
