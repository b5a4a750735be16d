package harness

import (
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/gen/kerf/ingest/v1/ingestv1connect"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/gen/kerf/query/v1/queryv1connect"
	"github.com/kerflog/kerf/internal/wire"
)

// A Client calls a server as one tenant.
type Client struct {
	// URL is the server's base URL.
	URL string
	// HTTP sends the tenant with each request.
	HTTP *http.Client

	t      testing.TB
	tenant string
}

// As returns a client for another tenant, or for several joined by "|".
func (c *Client) As(tenant string) *Client {
	return &Client{URL: c.URL, HTTP: wire.Client(wire.ClientConfig{Tenant: tenant}), t: c.t, tenant: tenant}
}

// Ingest returns the generated ingest client.
func (c *Client) Ingest() ingestv1connect.IngestServiceClient {
	return ingestv1connect.NewIngestServiceClient(c.HTTP, c.URL)
}

// Queries returns the generated query client.
func (c *Client) Queries() queryv1connect.QueryServiceClient {
	return queryv1connect.NewQueryServiceClient(c.HTTP, c.URL)
}

// App returns the labels of a stream that has only an app.
func App(name string) map[string]string { return map[string]string{"app": name} }

// Line returns an entry of any bytes.
func Line(at time.Time, text string) *ingestv1.Entry {
	if !utf8.ValidString(text) {
		return &ingestv1.Entry{Time: timestamppb.New(at), LineBytes: []byte(text)}
	}
	return &ingestv1.Entry{Time: timestamppb.New(at), Line: text}
}

// Push sends entries of one stream in one request, and requires that all are accepted.
func (c *Client) Push(labels map[string]string, entries ...*ingestv1.Entry) {
	c.t.Helper()
	res, err := c.Ingest().Push(c.t.Context(), &ingestv1.PushRequest{Streams: []*ingestv1.Stream{{Labels: labels, Entries: entries}}})
	must(c.t, err)
	if res.GetAccepted() != int64(len(entries)) {
		c.t.Fatalf("pushed %d entries and got %v", len(entries), res)
	}
}

// Lines returns every line of a log query, oldest first, up to a day from now.
func (c *Client) Lines(query string) []string {
	c.t.Helper()
	stream, err := c.Queries().Export(c.t.Context(), &queryv1.ExportRequest{
		Query: query, Start: timestamppb.New(time.Unix(1, 0)), End: timestamppb.New(time.Now().Add(24 * time.Hour)), Forward: true, LinesOnly: true,
	})
	must(c.t, err)
	defer stream.Close()
	var lines []string
	for stream.Receive() {
		for _, e := range stream.Msg().GetEntries() {
			if exact := e.GetLineBytes(); len(exact) > 0 {
				lines = append(lines, string(exact))
			} else {
				lines = append(lines, e.GetLine())
			}
		}
	}
	must(c.t, stream.Err())
	return lines
}

// Flush returns once everything pushed so far is in stripes.
func (c *Client) Flush() {
	c.t.Helper()
	if res := c.Post("/flush", "", ""); res.Status != http.StatusNoContent {
		c.t.Fatalf("flush: %d %s", res.Status, res.Body)
	}
}

// A Response is a whole HTTP response.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Get sends a GET request.
func (c *Client) Get(path string, params url.Values) Response {
	c.t.Helper()
	if params != nil {
		path += "?" + params.Encode()
	}
	return c.Do(c.Request(http.MethodGet, path, ""))
}

// Post sends a POST request.
func (c *Client) Post(path, contentType, body string) Response {
	c.t.Helper()
	req := c.Request(http.MethodPost, path, body)
	req.Header.Set("Content-Type", contentType)
	return c.Do(req)
}

// Request prepares a request for Do.
func (c *Client) Request(method, path, body string) *http.Request {
	c.t.Helper()
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.URL+path, strings.NewReader(body))
	must(c.t, err)
	return req
}

// Do sends a request and reads its response, whatever the status.
func (c *Client) Do(req *http.Request) Response {
	c.t.Helper()
	res, err := c.HTTP.Do(req)
	must(c.t, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	must(c.t, err)
	return Response{res.StatusCode, res.Header, string(body)}
}

// Command prepares a kerf command that calls the server.
func (c *Client) Command(args ...string) *exec.Cmd {
	c.t.Helper()
	cmd := Command(c.t, Binary(c.t, "kerf"), args...)
	cmd.Env = append(cmd.Env, "KERF_ADDR="+c.URL, "KERF_TENANT="+c.tenant, "TZ=UTC")
	return cmd
}

// Kerf runs a kerf command, which must succeed, and returns its standard output.
func (c *Client) Kerf(args ...string) string {
	c.t.Helper()
	return Output(c.t, c.Command(args...))
}
