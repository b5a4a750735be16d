// Package spine tests the path from the journal to a scan as a whole, in one
// process and on a file system that crashes, fails and fills up.
package spine

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/catalog/sqlite"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal/local"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan/scantest"
	"github.com/kerflog/kerf/internal/stripe"
	"github.com/kerflog/kerf/internal/vfs/memfs"
	"github.com/kerflog/kerf/services/federator"
	"github.com/kerflog/kerf/services/historical"
	"github.com/kerflog/kerf/services/realtime"
)

const tenant = "t"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A machine is a disk and a catalog, and the Kerf that runs on them at present.
// SQLite is on the real disk: its transactions are taken to be atomic and durable.
type machine struct {
	testing.TB
	fs      *memfs.FS
	catalog *catalog.Catalog
	cfg     realtime.Config
	opts    local.Options
	log     logBuffer

	ctx      context.Context // ends with the process
	cancel   context.CancelFunc
	running  sync.WaitGroup
	journal  *local.Journal
	store    *blob.Dir
	realtime *realtime.Node
	scanner  *federator.Scanner
}

func newMachine(t testing.TB) *machine {
	m := &machine{
		TB: t, fs: memfs.New(),
		catalog: must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "catalog.db"), catalog.Options{Exclusive: true})),
		cfg: realtime.Config{
			HeadMemoryMiB: 64, ChunkRows: 1 << 16, IdleSeal: time.Hour, StripeBytes: 64 << 20, CommitAge: time.Hour,
			DedupeWindow: time.Hour, DedupeBatches: 1 << 20, CatchUpTimeout: time.Minute,
		},
	}
	m.ctx, m.cancel = context.WithCancel(t.Context())
	t.Cleanup(func() {
		m.kill()
		must(0, m.catalog.Close())
	})
	return m
}

func (m *machine) tryBoot() (err error) {
	m.opts.Logger = slog.New(slog.NewTextHandler(&m.log, nil))
	if m.journal, err = local.Open(m.fs, "/journal", m.opts); err != nil {
		return err
	}
	if m.store, err = blob.OpenDir(m.fs, "/stripes"); err != nil {
		return err
	}
	cache, eng := stripe.NewCache(16<<20), engine.New(engine.Config{PartialCacheMiB: 4})
	m.realtime = must(realtime.New(m.cfg, realtime.Deps{
		Logger: m.opts.Logger, Journal: m.journal, Catalog: mortalCatalog{m.catalog, m.fs}, Store: m.store, Cache: cache, Engine: eng,
	}))
	m.scanner = must(federator.NewScanner(federator.ScanConfig{ResultCacheMiB: 4}, federator.ScanDeps{
		Catalog: m.catalog, Journal: m.journal, Realtime: m.realtime,
		Historical: historical.New(historical.Deps{Store: m.store, Cache: cache, Engine: eng}),
	}))
	m.running.Go(func() { must(0, m.realtime.Run(m.ctx)) })
	return nil
}

func (m *machine) boot() *machine {
	must(0, m.tryBoot())
	return m
}

// stop ends the process in good order.
func (m *machine) stop() { m.replaceDisk(nil) }

// kill ends the process at once.
func (m *machine) kill() { m.replaceDisk(m.fs.Kill()) }

// replaceDisk waits for the process to end, and goes on with what a crash has left, if given.
func (m *machine) replaceDisk(after *memfs.FS) {
	m.cancel()
	m.running.Wait()
	if after == nil {
		after = m.fs.Kill()
	}
	m.fs = after
	m.ctx, m.cancel = context.WithCancel(m.Context())
}

// The catalog's steps, at which a process can die like at any file operation.
const (
	beforeRegister = "before register"
	afterRegister  = "after register"
	beforePublish  = "before publish"
	afterPublish   = "after publish"
)

// A mortalCatalog shares the fate of a file system, which sees each step as the sync of a directory of that name.
type mortalCatalog struct {
	*catalog.Catalog
	fs *memfs.FS
}

func (c mortalCatalog) between(before, after string, do func() error) error {
	if err := c.fs.SyncDir(before); err != nil {
		return fault.Unavailable.Wrap(err)
	}
	if err := do(); err != nil {
		return err
	}
	return fault.Unavailable.Wrap(c.fs.SyncDir(after))
}

func (c mortalCatalog) Register(ctx context.Context, key string) error {
	return c.between(beforeRegister, afterRegister, func() error { return c.Catalog.Register(ctx, key) })
}

func (c mortalCatalog) Commit(ctx context.Context, commit catalog.Commit) error {
	return c.between(beforePublish, afterPublish, func() error { return c.Catalog.Commit(ctx, commit) })
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func row(app string, at int64, line string) scantest.Row {
	return scantest.Row{Place: entry.Place{Time: at, Stream: labels.FromStrings(labels.App, app)}, Line: line}
}

// numbered returns the rows from first to last, each with its number as its time and line.
func numbered(first, last int) (rows []scantest.Row) {
	for n := first; n <= last; n++ {
		rows = append(rows, row(fmt.Sprint("app", n%3), int64(n), fmt.Sprint(n)))
	}
	return rows
}

func lines(rows []scantest.Row) []string {
	list := make([]string, len(rows))
	for i, r := range rows {
		list[i] = r.Line
	}
	return list
}

// tryPush sends one request. Its content names it, so sending it again is a retry.
func (m *machine) tryPush(rows ...scantest.Row) error {
	key := batch.ContentKey("", fmt.Append(nil, rows))
	_, err := m.journal.Append(m.ctx, scantest.Batch{Tenant: tenant, Rows: rows}.Records(key, batch.Router{Partitions: m.journal.Partitions()}))
	return err
}

func (m *machine) push(rows ...scantest.Row) { must(0, m.tryPush(rows...)) }

func (m *machine) flush() { must(0, m.realtime.Flush(m.ctx)) }

func request(start, end int64, forward bool) *scanv1.ScanRequest {
	// A limit makes the result cacheable.
	rows := &planv1.Plan_Rows{Rows: &planv1.Rows{Forward: forward, Limit: 1 << 20}}
	return &scanv1.ScanRequest{Tenant: tenant, Plan: &planv1.Plan{Start: start, End: end, Output: rows}}
}

func everything() *scanv1.ScanRequest { return request(math.MinInt64, math.MaxInt64, true) }

func (m *machine) lines(req *scanv1.ScanRequest) []string {
	return lines(must(scantest.Rows(m.ctx, m.scanner, req)))
}

// want checks all lines, in both directions and by count.
func (m *machine) want(want ...string) {
	m.Helper()
	forward, backward := m.lines(everything()), m.lines(request(math.MinInt64, math.MaxInt64, false))
	slices.Reverse(backward)
	count := must(scantest.Count(m.ctx, m.scanner, everything()))
	if !slices.Equal(forward, want) || !slices.Equal(backward, want) || count != int64(len(want)) {
		m.Fatalf("got %q forward, %q backward and a count of %d, want %q\n%s", forward, backward, count, want, &m.log)
	}
}

// atEachMoment runs check on fresh rows, replayed ones, committed ones, and after a restart.
func (m *machine) atEachMoment(check func()) {
	m.Helper()
	for _, next := range []func(){func() {}, func() { m.kill(); m.boot() }, m.flush, func() { m.stop(); m.boot() }} {
		next()
		check()
	}
}

func (m *machine) objects() (keys []string) {
	for info, err := range m.store.List(m.ctx) {
		keys = append(keys, must(info, err).Key)
	}
	return keys
}
