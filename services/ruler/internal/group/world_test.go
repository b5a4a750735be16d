package group

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/metric/noop"
	"google.golang.org/protobuf/proto"

	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/services/ruler/internal/deliver"
	"github.com/kerflog/kerf/services/ruler/internal/eval"
	"github.com/kerflog/kerf/services/ruler/internal/logtest"
	"github.com/kerflog/kerf/services/ruler/rules"
)

// A world is the logs, the catalog and the webhook that rulers share. It lives
// in a synctest bubble, so its minutes cost nothing.
type world struct {
	t    *testing.T
	logs *logtest.Logs

	mu       sync.Mutex
	docs     map[key]Doc
	revision int64
	leases   map[string]time.Time
	hookDown bool
	heard    []deliver.HookAlert
}

func newWorld(t *testing.T) *world {
	return &world{t: t, logs: logtest.New(), docs: map[key]Doc{}, leases: map[string]time.Time{}}
}

func (w *world) put(text string) {
	def, err := rules.ParseGroup("n", []byte(text))
	if err == nil {
		err = NewStore(&process{world: w}).Put(w.t.Context(), tenant.Default, def, false)
	}
	if err != nil {
		w.t.Fatal(err)
	}
}

// told returns the notifications about an alert so far, repeats included.
func (w *world) told(name, status string) []deliver.HookAlert {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.heard), func(a deliver.HookAlert) bool {
		return a.Labels[rules.AlertLabel] != name || a.Status != status
	})
}

func (w *world) setHookDown(down bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hookDown = down
}

// A process is one ruler's connections to the world.
type process struct {
	*world
	// lives counts down with each write or request. At the one that takes it to zero the
	// process dies: that has its effect, and nothing later does.
	lives atomic.Int64
	dead  atomic.Bool
	stop  func()
}

var errDead = errors.New("the process is dead")

func (w *world) start() *process {
	p := &process{world: w}
	metrics, _ := NewMetrics(noop.Meter{})
	s := NewScheduler(Options{
		Logger: slog.New(slog.DiscardHandler), Metrics: metrics, Store: NewStore(p), Leases: p,
		Evaluator:    eval.New(eval.Deps{Scanner: w.logs, Budget: budget.NewPool(1<<30, 1<<30), Lateness: 5 * time.Minute}),
		Destinations: []deliver.Destination{deliver.Webhook("http://127.0.0.1/in-memory", p)},
		DelayAlert:   time.Minute, OutageWait: 30 * time.Second,
	})
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	p.stop = func() { cancel(); running.Wait() }
	w.t.Cleanup(p.stop)
	return p
}

func (p *process) kill() {
	p.dead.Store(true)
	p.stop()
}

// do runs one call to the world.
func (p *process) do(writes bool, call func() error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead.Load() {
		return errDead
	}
	err := call()
	if writes && p.lives.Add(-1) == 0 {
		p.dead.Store(true)
		return errDead
	}
	return err
}

func (p *process) Get(_ context.Context, tenant, name string) (d Doc, err error) {
	err = p.do(false, func() error {
		if d = p.docs[key{tenant, name}]; d.Revision == 0 {
			return fault.NotFound.Errorf("no such record")
		}
		d.Body = proto.CloneOf(d.Body)
		return nil
	})
	return d, err
}

func (p *process) List(ctx context.Context, _ string) ([]Doc, error) { return p.Revisions(ctx) }

func (p *process) Revisions(context.Context) (all []Doc, err error) {
	err = p.do(false, func() error { all = slices.Collect(maps.Values(p.docs)); return nil })
	return all, err
}

func (p *process) Swap(_ context.Context, d Doc) (int64, error) {
	err := p.do(true, func() error {
		if p.docs[keyOf(d)].Revision != d.Revision {
			return catalog.ErrConflict
		}
		p.revision++
		d.Revision, d.Body = p.revision, proto.CloneOf(d.Body)
		p.docs[keyOf(d)] = d
		return nil
	})
	return d.Revision, err
}

func (p *process) Remove(_ context.Context, d Doc) error {
	return p.do(true, func() error {
		if p.docs[keyOf(d)].Revision != d.Revision {
			return catalog.ErrConflict
		}
		delete(p.docs, keyOf(d))
		return nil
	})
}

func (p *process) Hold(_ context.Context, l catalog.Lease, ttl time.Duration) (bool, error) {
	return true, p.do(false, func() error { p.leases[l.Name] = time.Now().Add(ttl); return nil })
}

func (p *process) Release(_ context.Context, l catalog.Lease) error {
	return p.do(false, func() error { delete(p.leases, l.Name); return nil })
}

func (p *process) Leases(context.Context, string) (held []catalog.Lease, err error) {
	err = p.do(false, func() error {
		for name, until := range p.leases {
			if until.After(time.Now()) {
				held = append(held, catalog.Lease{Name: name})
			}
		}
		return nil
	})
	return held, err
}

func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	err := p.do(true, func() error {
		if p.hookDown {
			return errors.New("connection refused")
		}
		var body deliver.HookBody
		err := json.NewDecoder(req.Body).Decode(&body)
		p.heard = append(p.heard, body.Alerts...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}
