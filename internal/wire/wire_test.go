package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/tenant"
)

type text = wrapperspb.StringValue

// serve starts a server of both protocols with one unary call.
func serve(t *testing.T, call func(*connect.Request[text]) (string, error)) string {
	t.Helper()
	s := httptest.NewUnstartedServer(connect.NewUnaryHandler("/t.S/Call",
		func(_ context.Context, req *connect.Request[text]) (*connect.Response[text], error) {
			out, err := call(req)
			return connect.NewResponse(wrapperspb.String(out)), ConnectError(err)
		}, HandlerOptions()))
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	t.Cleanup(s.Close)
	return s.URL + "/t.S/Call"
}

func TestKindsSurviveTheWire(t *testing.T) {
	for kind := fault.Invalid; kind <= fault.Deadline; kind++ {
		url := serve(t, func(*connect.Request[text]) (string, error) { return "", kind.Errorf("because") })
		for name, protocol := range map[string]connect.ClientOption{"connect": ClientOptions(), "grpc": connect.WithGRPC()} {
			client := connect.NewClient[text, text](Client(ClientConfig{H2C: true}), url, protocol)
			_, raw := client.CallUnary(t.Context(), connect.NewRequest(&text{}))
			if err := FromConnect(raw); fault.KindOf(err) != kind || err.Error() != "because" {
				t.Errorf("%s: kind %d came back as %d, %q", name, kind, fault.KindOf(err), err)
			}
			e, _ := errors.AsType[*connect.Error](raw)
			if hinted, want := len(e.Details()) == 1, kind == fault.Throttled || kind == fault.Unavailable; hinted != want {
				t.Errorf("%s: kind %d has a retry hint: %t", name, kind, hinted)
			}
		}
	}
}

func TestWriteError(t *testing.T) {
	full := &fs.PathError{Op: "write", Path: "/srv/secret/1.log", Err: syscall.ENOSPC}
	for _, c := range []struct {
		err         error
		status      int
		body, retry string
	}{
		{fault.Invalid.Errorf("bad"), 400, "bad\n", ""},
		{fault.Throttled.Errorf("slow down"), 429, "slow down\n", "1"},
		{fault.Unavailable.Errorf("append: %w", full), 503, "append: write: " + syscall.ENOSPC.Error() + "\n", "1"},
		{fmt.Errorf("read: %w", &http.MaxBytesError{}), 413, "read: http: request body too large\n", ""},
		{context.DeadlineExceeded, 504, "context deadline exceeded\n", ""},
	} {
		w := httptest.NewRecorder()
		WriteError(w, c.err)
		if w.Code != c.status || w.Body.String() != c.body || w.Header().Get("Retry-After") != c.retry {
			t.Errorf("%v: got %d %q, Retry-After %q", c.err, w.Code, w.Body, w.Header().Get("Retry-After"))
		}
	}
}

func TestInternalTextIsLoggedNotSent(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))

	sent := Message(errors.New("dial postgres://kerf:hunter2@db"))
	_, ref, _ := strings.Cut(sent, "ref=")
	if strings.Contains(sent, "hunter2") || ref == "" {
		t.Errorf("the caller got %q", sent)
	}
	if !strings.Contains(log.String(), "ref="+ref) || !strings.Contains(log.String(), "hunter2") {
		t.Errorf("the log has %q", &log)
	}
}

func TestClientIdentifiesItselfAndAsksForNoCompression(t *testing.T) {
	url := serve(t, func(req *connect.Request[text]) (string, error) {
		h := req.Header()
		return h.Get(tenant.Header) + "," + h.Get("Authorization") + "," + h.Get("Accept-Encoding"), nil
	})
	client := connect.NewClient[text, text](Client(ClientConfig{Tenant: "a", Token: "t"}), url, ClientOptions())
	res, err := client.CallUnary(t.Context(), connect.NewRequest(&text{}))
	if err != nil || res.Msg.GetValue() != "a,Bearer t,identity" {
		t.Fatalf("got %v, %v", res, err)
	}
}
