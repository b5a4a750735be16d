package realtime

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/catalog/sqlite"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/journal/local"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/scan/scantest"
	"github.com/kerflog/kerf/internal/stripe"
	"github.com/kerflog/kerf/internal/vfs/memfs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A rig is what nodes share.
type rig struct {
	*testing.T
	cfg     Config
	journal *local.Journal
	catalog *catalog.Catalog
	store   *blob.Dir
}

func newRig(t *testing.T) *rig {
	fsys := memfs.New()
	r := &rig{
		T: t, journal: must(local.Open(fsys, "/journal", local.Options{})), store: must(blob.OpenDir(fsys, "/store")),
		catalog: must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "catalog.db"), catalog.Options{})),
		cfg: Config{
			HeadMemoryMiB: 64, ChunkRows: 1 << 16, IdleSeal: time.Hour, StripeBytes: 64 << 20, CommitAge: time.Hour,
			DedupeWindow: time.Hour, DedupeBatches: 1000, CatchUpTimeout: time.Minute,
		},
	}
	t.Cleanup(func() { _ = r.catalog.Close() })
	return r
}

// untrimmed is a journal that several owners can read, like Kafka.
type untrimmed struct{ *local.Journal }

func (untrimmed) Trim(context.Context, uint32, journal.Position) error { return nil }

func (r *rig) start() *Node {
	n := must(New(r.cfg, Deps{
		Journal: untrimmed{r.journal}, Catalog: r.catalog, Store: r.store,
		Cache: stripe.NewCache(8 << 20), Engine: engine.New(engine.Config{}),
	}))
	done := make(chan error)
	go func() { done <- n.Run(r.Context()) }()
	r.Cleanup(func() { must(0, <-done) })
	r.eventually("the first commit", func() bool { return r.snapshot().Position(0).Topic != "" })
	return n
}

func (r *rig) eventually(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("%s never came", what)
		}
	}
}

func (r *rig) snapshot() *catalog.Snapshot { return must(r.catalog.Snapshot(r.Context())) }

func (r *rig) push(b scantest.Batch) {
	must(r.journal.Append(r.Context(), b.Records(batch.RandomKey(), batch.Router{})))
}

func (r *rig) pushLines(app string, at time.Time, count, bytes int) {
	b := scantest.Batch{Tenant: "t"}
	for i := range count {
		place := entry.Place{Time: at.UnixNano(), Stream: labels.FromStrings(labels.App, app)}
		b.Rows = append(b.Rows, scantest.Row{Place: place, Line: fmt.Sprint(i, strings.Repeat(".", bytes))})
	}
	r.push(b)
}

// tail returns the request for what the catalog lacks.
func (r *rig) tail(req *scanv1.ScanRequest) *scanv1.ScanRequest {
	req = scan.Forward(req)
	req.Tails = []*scanv1.TailRequest{{
		Start: scan.PositionMessage(r.snapshot().Position(0)), WaitFor: scan.PositionMessage(must(r.journal.Ends(r.Context()))[0]),
	}}
	return req
}

func (r *rig) everything() *scanv1.ScanRequest {
	return r.tail(&scanv1.ScanRequest{Tenant: "t", Plan: &planv1.Plan{End: math.MaxInt64, Output: &planv1.Plan_Rows{Rows: &planv1.Rows{}}}})
}

func (r *rig) pin(n *Node, req *scanv1.ScanRequest) *pinned {
	return must(n.Pin(r.Context(), req)).(*pinned)
}

func TestScanSuite(t *testing.T) {
	for _, chunkRows := range []int{50, 1 << 16} {
		t.Run(fmt.Sprint("chunks of ", chunkRows), func(t *testing.T) {
			scantest.Run(t, func(t *testing.T, batches []scantest.Batch) scan.Scanner {
				r := newRig(t)
				r.cfg.ChunkRows = chunkRows
				n := r.start()
				for _, b := range batches {
					r.push(b)
				}
				return scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
					return n.Scan(ctx, r.tail(req), emit)
				})
			})
		})
	}
}

func TestACommitLeavesAGapAndPinnedRowsReadable(t *testing.T) {
	r := newRig(t)
	r.cfg.ChunkRows = 10
	n := r.start()
	r.pushLines("a", time.Now(), 10, 0)
	req := r.everything()
	r.eventually("a chunk", func() bool { return len(r.pin(n, req).input.Sections) == 1 })
	before := r.pin(n, req)
	must(0, n.Flush(t.Context()))
	if !scan.HasGap(r.pin(n, req).Tails()) {
		t.Error("a tail from before the commit has no gap")
	}
	run := scan.Func(func(ctx context.Context, _ *scanv1.ScanRequest, emit scan.Emit) error { return before.Run(ctx, emit) })
	if rows := must(scantest.Rows(t.Context(), run, nil)); len(rows) != 10 {
		t.Errorf("a scan that was pinned before the commit has %d rows", len(rows))
	}
}

func TestLateRowsAreSealedApart(t *testing.T) {
	r := newRig(t)
	n, now := r.start(), time.Now()
	r.pushLines("a", now, 5, 0)
	r.pushLines("a", now.Add(-72*time.Hour), 1, 0)
	r.pushLines("a", now, 5, 0)
	must(0, n.Flush(t.Context()))
	row := r.snapshot().Sections("t", scan.Everything())[0]
	section := must(stripe.OpenSection(t.Context(), stripe.NewCache(1<<20), blob.At(r.store, row.GetKey()), catalog.SectionInfo(row)))
	if c := section.Chunks; len(c) != 2 || c[0].MinTime != c[0].MaxTime || c[1].MinTime != c[1].MaxTime {
		t.Errorf("got chunks %+v, want one for each time", c)
	}
}

func TestSizeableIdleHeadsAreSealed(t *testing.T) {
	r := newRig(t)
	r.cfg.IdleSeal = 5 * time.Millisecond
	n := r.start()
	r.pushLines("small", time.Now(), 10, 0)
	r.pushLines("large", time.Now(), 5000, 0)
	r.eventually("the seal", func() bool { return len(r.pin(n, r.everything()).input.Sections) > 0 })
	if in := r.pin(n, r.everything()).input; len(in.Heads) != 1 || in.Heads[0].Len() != 10 {
		t.Errorf("%d heads are left, want the small one", len(in.Heads))
	}
}

func TestHeadsStayWithinTheirBudget(t *testing.T) {
	r := newRig(t)
	r.cfg.HeadMemoryMiB = 1
	n := r.start()
	const batchBytes = 100 << 10
	for i := range 60 {
		r.pushLines(fmt.Sprint(i%20), time.Now(), 100, batchBytes/100)
		r.pin(n, r.everything())
		if held := n.partitions()[0].Status().HeadBytes; held > 1<<20+2*batchBytes {
			t.Fatalf("heads hold %d bytes", held)
		}
	}
	if got := must(scantest.Count(t.Context(), n, r.everything())); got != 6000 {
		t.Errorf("counted %d rows, want 6000", got)
	}
}

func TestCommitsComeBySizeAndByAge(t *testing.T) {
	for name, limit := range map[string]func(*Config){
		"size": func(c *Config) { c.StripeBytes = 1 },
		"age":  func(c *Config) { c.CommitAge = 5 * time.Millisecond },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			limit(&r.cfg)
			r.start()
			r.pushLines("a", time.Now(), 3, 0)
			r.eventually("a commit", func() bool { return r.snapshot().Position(0).Offset == 1 })
		})
	}
}

func TestAnUndecodableRecordDoesNotStopThePartition(t *testing.T) {
	r := newRig(t)
	n := r.start()
	must(r.journal.Append(t.Context(), []journal.Record{{Value: []byte("not a batch")}}))
	r.pushLines("a", time.Now(), 3, 0)
	if rows := must(scantest.Rows(t.Context(), n, r.everything())); len(rows) != 3 {
		t.Errorf("got %d rows, want 3", len(rows))
	}
}

func TestTheLoserOfACommitStartsOver(t *testing.T) {
	r := newRig(t)
	winner, loser := r.start(), r.start()
	r.pushLines("a", time.Now(), 3, 0)
	r.pin(loser, r.everything())
	must(0, winner.Flush(t.Context()))
	r.pushLines("a", time.Now(), 2, 0)
	r.eventually("the loser's tail", func() bool { return !scan.HasGap(r.pin(loser, r.everything()).Tails()) })
	if rows := must(scantest.Rows(t.Context(), loser, r.everything())); len(rows) != 2 {
		t.Errorf("the loser's tail has %d rows, want 2", len(rows))
	}
	if sections := r.snapshot().Sections("t", scan.Everything()); len(sections) != 1 {
		t.Errorf("the catalog has %d sections, want the winner's", len(sections))
	}
}
