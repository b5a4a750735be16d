package agent_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"go.opentelemetry.io/otel/metric/noop"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/gen/kerf/ingest/v1/ingestv1connect"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/agent"
)

// A rig is a folder of logs, a server that dedupes as Kerf does, and an agent between them.
type rig struct {
	*testing.T
	dir  string
	cfg  agent.Config
	deps agent.Deps
	stop func()

	mu      sync.Mutex
	fault   func(w http.ResponseWriter, r *http.Request, serve http.Handler) // stands in for the server if set
	keys    map[string]bool
	entries []received
	log     strings.Builder
}

type received struct {
	labels map[string]string
	*ingestv1.Entry
}

func newRig(t *testing.T, globs ...string) *rig {
	t.Parallel()
	r := &rig{T: t, dir: t.TempDir(), keys: map[string]bool{}}
	_, handler := ingestv1connect.NewIngestServiceHandler(r, wire.HandlerOptions())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		fault := r.fault
		r.mu.Unlock()
		if fault != nil {
			fault(w, req, handler)
		} else {
			handler.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(server.Close)
	r.cfg = agent.Config{App: "web", StateDir: r.path("state"), BufferMiB: 64, Addr: server.URL}
	for _, glob := range globs {
		r.job(glob, "")
	}
	r.deps = agent.Deps{Logger: slog.New(slog.NewTextHandler(r, nil)), Meter: noop.Meter{}}
	return r
}

func (r *rig) Push(_ context.Context, req *ingestv1.PushRequest) (*ingestv1.PushResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if req.GetIdempotencyKey() == "" {
		return nil, connect.NewError(connect.CodeInvalidArgument, errors.New("no key"))
	}
	if !r.keys[req.GetIdempotencyKey()] {
		r.keys[req.GetIdempotencyKey()] = true
		for _, s := range req.GetStreams() {
			for _, e := range s.GetEntries() {
				r.entries = append(r.entries, received{s.GetLabels(), e})
			}
		}
	}
	return &ingestv1.PushResponse{}, nil
}

// Write takes the agent's log.
func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *rig) setFault(fault func(http.ResponseWriter, *http.Request, http.Handler)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = fault
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// configure switches to a configuration file, in which DIR is the rig's folder.
func (r *rig) configure(text string) {
	text = "positions: {filename: DIR/positions.yaml}\n" + text
	r.cfg.Globs, r.cfg.File = nil, r.path("agent.yaml")
	r.must(os.WriteFile(r.cfg.File, []byte(strings.ReplaceAll(text, "DIR", r.dir)), 0o600))
}

// job configures one job, with further settings.
func (r *rig) job(glob, settings string) {
	r.configure("client: {batchwait: 20ms}\nscrape_configs: [{static_configs: [labels: {__path__: 'DIR/" + glob + "'}], " + settings + "}]")
}

func (r *rig) stages(stages string) { r.job("*.log", "pipeline_stages: "+stages) }

func (r *rig) start() {
	r.Helper()
	a, err := agent.New(r.cfg, r.deps)
	r.must(err)
	ctx, cancel := context.WithCancel(r.Context())
	done := make(chan error)
	go func() { done <- a.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			r.Error(err)
		}
	})
	r.Cleanup(r.stop)
}

func (r *rig) append(name, text string) {
	r.Helper()
	f, err := os.OpenFile(r.path(name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	r.must(err)
	_, err = f.WriteString(text)
	r.must(errors.Join(err, f.Close()))
}

func (r *rig) received() []received {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.entries)
}

// lines returns the text so far, in the order of arrival, of all entries or those with a label name and value.
func (r *rig) lines(pairs ...string) string {
	var text strings.Builder
	for _, e := range r.received() {
		if len(pairs) == 0 || e.labels[pairs[0]] == pairs[1] {
			text.WriteString(e.GetLine() + string(e.GetLineBytes()) + "\n")
		}
	}
	return text.String()
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s; got %.2000q; log:\n%s", what, r.lines(), r.logged())
		}
	}
}

// want waits for as much text as is given, and requires that it is the same.
func (r *rig) want(text string, label ...string) {
	r.Helper()
	r.await(fmt.Sprintf("%.200q", text), func() bool { return len(r.lines(label...)) >= len(text) })
	if got := r.lines(label...); got != text {
		r.Fatalf("got %.3000q\nwant %.3000q", got, text)
	}
}

// finish is want, and then again once the agent has stopped and sent all that it has.
func (r *rig) finish(text string, label ...string) {
	r.Helper()
	r.want(text, label...)
	r.stop()
	r.want(text, label...)
}

func numbered(from, to int) string {
	var text strings.Builder
	for i := from; i <= to; i++ {
		fmt.Fprintf(&text, "line %d\n", i)
	}
	return text.String()
}
