// Package rollup tests edits, retention, merging and rebuilding together with the
// path that they act on, in one process, on a disk that crashes and a clock that jumps.
package rollup

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/types/known/timestamppb"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	"github.com/kerflog/kerf/gen/kerf/edit/v1/editv1connect"
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/catalog/sqlite"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/journal/local"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/stripe"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/internal/vfs/memfs"
	"github.com/kerflog/kerf/services/federator"
	"github.com/kerflog/kerf/services/historical"
	"github.com/kerflog/kerf/services/realtime"
	"github.com/kerflog/kerf/services/rollup"
	"github.com/kerflog/kerf/services/rollup/care"
)

const day = 24 * time.Hour

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type row struct {
	stream labels.Set
	entry.Entry
}

// A machine is a disk, a catalog file and a clock, and the Kerf that runs on them at present.
type machine struct {
	testing.TB
	fs          *memfs.FS
	catalogPath string
	clock       atomic.Int64
	cfg         rollup.Config
	shared      bool // the catalog is opened as a cluster's is
	pushes      int
	bytesRead   atomic.Int64 // from the store, by queries

	ctx      context.Context // ends with the process
	cancel   context.CancelFunc
	running  sync.WaitGroup
	catalog  *catalog.Catalog
	journal  *local.Journal
	store    *blob.Dir
	realtime *realtime.Node
	scanner  *federator.Scanner
	rollup   *rollup.Service
	mux      *http.ServeMux
}

func newMachine(t testing.TB) *machine {
	m := &machine{TB: t, fs: memfs.New(), cfg: rollup.Config{EditDelay: time.Minute, CollectGrace: time.Hour}}
	m.loseCatalog()
	m.clock.Store(epoch.UnixNano())
	t.Cleanup(func() { m.halt(m.fs.Kill()) })
	return m
}

func (m *machine) loseCatalog() { m.catalogPath = filepath.Join(m.TempDir(), "catalog.db") }

// now moves by a nanosecond at each call, and otherwise only by wait.
func (m *machine) now() time.Time       { return time.Unix(0, m.clock.Add(1)) }
func (m *machine) wait(d time.Duration) { m.clock.Add(int64(d)) }

func (m *machine) open() care.Storage {
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.catalog = must(sqlite.Open(m.ctx, m.catalogPath, catalog.Options{Exclusive: !m.shared, Now: m.now}))
	m.store = must(blob.OpenDir(m.fs, "/stripes"))
	return care.Storage{Catalog: m.catalog, Store: m.store}
}

func (m *machine) boot() *machine {
	m.open()
	logger := slog.New(slog.DiscardHandler)
	m.journal = must(local.Open(m.fs, "/journal", local.Options{Logger: logger}))
	cache, eng := stripe.NewCache(128<<20), engine.New(engine.Config{PartialCacheMiB: 32})
	m.realtime = must(realtime.New(realtime.Config{
		HeadMemoryMiB: 64, ChunkRows: 1 << 16, IdleSeal: time.Hour, StripeBytes: 64 << 20, CommitAge: time.Hour,
		DedupeWindow: time.Hour, DedupeBatches: 1 << 20, CatchUpTimeout: time.Minute,
	}, realtime.Deps{Logger: logger, Journal: m.journal, Catalog: m.catalog, Store: m.store, Cache: cache, Engine: eng}))
	m.scanner = must(federator.NewScanner(federator.ScanConfig{ResultCacheMiB: 4}, federator.ScanDeps{
		Catalog: m.catalog, Journal: m.journal, Realtime: m.realtime,
		Historical: historical.New(historical.Deps{Store: countingStore{m.store, &m.bytesRead}, Cache: cache, Engine: eng}),
	}))
	m.rollup, m.mux = m.newRollup(), http.NewServeMux()
	for _, r := range m.rollup.Routes() {
		m.mux.Handle(r.Pattern, r.Handler)
	}
	m.running.Go(func() { must(0, m.realtime.Run(m.ctx)) })
	return m
}

func (m *machine) newRollup() *rollup.Service {
	return must(rollup.New(m.cfg, rollup.Deps{
		Logger: slog.New(slog.DiscardHandler), Catalog: m.catalog, Store: m.store, Scanner: m.scanner,
		Budget: budget.NewPool(1<<30, 1<<30), Flush: m.realtime.Flush,
		Sweeper: &rollup.Sweeper{Catalog: m.catalog, Sweep: func(context.Context) error { return nil }},
	}))
}

// halt waits for the process to end, and goes on with the disk that it has left.
func (m *machine) halt(after *memfs.FS) {
	m.cancel()
	m.running.Wait()
	must(0, m.catalog.Close())
	m.fs = after
}

type countingStore struct {
	blob.Store
	bytes *atomic.Int64
}

func (s countingStore) ReadAt(ctx context.Context, key string, p []byte, off int64) error {
	s.bytes.Add(int64(len(p)))
	return s.Store.ReadAt(ctx, key, p, off)
}

// Do serves a client's request without a network.
func (m *machine) Do(req *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	m.mux.ServeHTTP(recorder, req)
	return recorder.Result(), nil
}

func (m *machine) edits() editv1connect.EditServiceClient {
	return editv1connect.NewEditServiceClient(m, "http://kerf.invalid")
}

func (m *machine) submit(change *editv1.Change) *editv1.Edit {
	return must(m.edits().Submit(m.ctx, &editv1.SubmitRequest{Change: change})).GetEdit()
}

func deletion(query string) *editv1.Change {
	return &editv1.Change{Query: query, Start: timestamppb.New(time.Unix(0, 0)), Action: &editv1.Change_Delete{Delete: true}}
}

func (m *machine) state(id string) editv1.State {
	return must(m.edits().Get(m.ctx, &editv1.GetRequest{Id: id})).GetEdit().GetState()
}

func (m *machine) setRetention(policy *editv1.Retention) {
	must(editv1connect.NewRetentionServiceClient(m, "http://kerf.invalid").SetRetention(m.ctx, &editv1.SetRetentionRequest{Retention: policy}))
}

func (m *machine) push(rows ...row) { m.pushAs(tenant.Default, rows...) }

func (m *machine) pushAs(tenant string, rows ...row) {
	var builder batch.Builder
	builder.Reset(tenant, batch.Router{Partitions: m.journal.Partitions()})
	for _, r := range rows {
		builder.Stream(r.stream)
		builder.Add(r.Entry)
	}
	m.pushes++
	must(m.journal.Append(m.ctx, builder.Finish(batch.ContentKey("", fmt.Append(nil, m.pushes)))))
}

func (m *machine) flush()   { must(0, m.realtime.Flush(m.ctx)) }
func (m *machine) catchUp() { must(0, m.rollup.CatchUp(m.ctx)) }

func request(query string) *scanv1.ScanRequest {
	q := must(logql.ParseLogQuery(query))
	return &scanv1.ScanRequest{Tenant: tenant.Default, Plan: &planv1.Plan{
		Selector: q.Selector, Stages: q.Stages, Start: math.MinInt64, End: math.MaxInt64,
		Output: &planv1.Plan_Rows{Rows: &planv1.Rows{Forward: true, Limit: 1 << 30}}, // a limit makes it cacheable
	}}
}

const everything = `{service_name=~".+"}`

func (m *machine) scan(s scan.Scanner, req *scanv1.ScanRequest) (all *scanv1.ScanResponse, counted int64) {
	all = &scanv1.ScanResponse{}
	must(0, s.Scan(m.ctx, req, func(r *scanv1.ScanResponse) error {
		all.Rows, all.Streams, all.Patterns = append(all.Rows, r.GetRows()...), append(all.Streams, r.GetStreams()...), append(all.Patterns, r.GetPatterns()...)
		for _, n := range r.GetPartial().GetCounts() {
			counted += n
		}
		return nil
	}))
	return all, counted
}

func (m *machine) rowsOf(s scan.Scanner, req *scanv1.ScanRequest) (rows []row) {
	res, _ := m.scan(s, req)
	for _, r := range res.GetRows() {
		rows = append(rows, row{labels.View(r.GetPlace().GetStream()), entry.Entry{Time: r.GetPlace().GetTime(), Line: string(r.GetLine()), Metadata: labels.View(r.GetMetadata())}})
	}
	return rows
}

func (m *machine) rows(query string) []row { return m.rowsOf(m.scanner, request(query)) }

func (m *machine) stripes() (found []blob.Info) {
	for info, err := range m.store.List(m.ctx) {
		if strings.HasSuffix(must(info, err).Key, catalog.StripeSuffix) {
			found = append(found, info)
		}
	}
	return found
}

// stored returns the default tenant's rows in all of the store's stripes, whatever the catalog says.
func (m *machine) stored() []row {
	req := request(everything)
	for _, object := range m.stripes() {
		for _, info := range must(stripe.ReadFooter(m.ctx, blob.At(m.store, object.Key), object.Size)) {
			if s := catalog.NewSection(info, 0, 0); info.Tenant == tenant.Default {
				s.Key, req.Sections = object.Key, append(req.Sections, s)
			}
		}
	}
	return m.rowsOf(historical.New(historical.Deps{Store: m.store, Cache: stripe.NewCache(16 << 20), Engine: engine.New(engine.Config{})}), req)
}
