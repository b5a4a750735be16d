package peer

import (
	"context"
	"encoding/base64"
	"net"
	"net/http"
	"time"

	"connectrpc.com/connect"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/wire"
)

// A peer that is silent for pingAfter is pinged, and given up on after patience more.
const (
	pingAfter = time.Second
	patience  = 2 * time.Second
)

// A Client calls other nodes. It is safe for concurrent use.
type Client struct {
	scheme    string
	secret    string
	transport *http.Transport
	traced    http.RoundTripper
}

// NewClient returns a client whose requests pass through trace. The caller must call Close.
func NewClient(cfg Config, trace func(http.RoundTripper) http.RoundTripper) (*Client, error) {
	secure, err := cfg.tls()
	if err != nil {
		return nil, err
	}
	protocols := new(http.Protocols)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	c := &Client{scheme: "http://", secret: cfg.Secret, transport: &http.Transport{
		Protocols: protocols, TLSClientConfig: secure, DisableCompression: true, IdleConnTimeout: time.Minute,
		DialContext: (&net.Dialer{Timeout: pingAfter + patience}).DialContext, TLSHandshakeTimeout: pingAfter + patience,
		HTTP2: &http.HTTP2Config{MaxReadFrameSize: 1 << 20, SendPingTimeout: pingAfter, PingTimeout: patience},
	}}
	if c.traced = trace(c.transport); secure != nil {
		c.scheme = "https://"
	}
	return c, nil
}

// URL returns the base URL of the node at an address, for a generated client.
func (c *Client) URL(addr string) string { return c.scheme + addr }

// Do implements connect.HTTPClient. It follows no redirect.
func (c *Client) Do(req *http.Request) (*http.Response, error) {
	if c.secret != "" {
		req.Header.Set("Authorization", bearer(c.secret))
	}
	return c.traced.RoundTrip(req)
}

// Close closes the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// bearer encodes the secret, so that it may hold any bytes.
func bearer(secret string) string {
	return "Bearer " + base64.StdEncoding.EncodeToString([]byte(secret))
}

// Error gives the error of a call to addr its kind. What the peer said of the
// request itself keeps its kind and words. Whatever another node might do better
// at is fault.Unavailable: above all, a peer that refuses this node's secret must
// not look to the user as if it had refused theirs.
func Error(ctx context.Context, addr string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case connect.CodeOf(err) == connect.CodeUnauthenticated:
		return fault.Unavailable.Errorf("node %s has another --peer-secret", addr)
	}
	answered := connect.IsWireError(err)
	err = wire.FromConnect(err)
	if kind := fault.KindOf(err); answered && kind != fault.Unavailable && kind != fault.Canceled {
		return err
	}
	return fault.Unavailable.Errorf("node %s: %w", addr, err)
}
