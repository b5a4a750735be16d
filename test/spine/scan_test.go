package spine

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/scan/scantest"
)

func TestFederatorScanSuite(t *testing.T) {
	for name, flushEvery := range map[string]int{"tail": 1000, "stripes": 50, "both": 70} {
		t.Run(name, func(t *testing.T) {
			scantest.Run(t, func(t *testing.T, batches []scantest.Batch) scan.Scanner {
				m := newMachine(t)
				m.cfg.ChunkRows = 60
				m.boot()
				for i, b := range batches {
					if must(m.journal.Append(m.ctx, b.Records(batch.RandomKey(), batch.Router{}))); (i+1)%flushEvery == 0 {
						m.flush()
					}
				}
				return m.scanner
			})
		})
	}
}

// busy pushes numbered lines, one a request, while seals and commits follow each other closely.
func busy(t *testing.T, total int) (m *machine, acked *atomic.Int64, wait func()) {
	m, acked = newMachine(t), &atomic.Int64{}
	m.cfg.ChunkRows, m.cfg.StripeBytes, m.opts.Partitions = 3, 200, 2
	m.boot()
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := 1; n <= total; n++ {
			m.push(numbered(n, n)...)
			if acked.Add(1); n%10 == 0 {
				m.flush()
			}
		}
	})
	return m, acked, writer.Wait
}

func TestScansAreExactWhileCommitsGoOn(t *testing.T) {
	const total = 600
	m, acked, wait := busy(t, total)
	defer wait()
	for before := 0; before < total; {
		before = int(acked.Load())
		got := m.lines(everything())
		if len(got) < before || !slices.Equal(got[:before], lines(numbered(1, before))) || len(slices.Compact(slices.Clone(got))) < len(got) {
			t.Fatalf("with %d lines acknowledged, got %q", before, got)
		}
	}
}

func TestATailSeesEachLineOnce(t *testing.T) {
	const total = 300
	m, _, wait := busy(t, total)
	defer wait()
	var rows []scantest.Row
	for past := make([]int64, len(must(m.scanner.Positions(m.ctx)))); len(rows) < total; {
		next, req := must(m.scanner.Wait(m.ctx, past)), everything()
		for p := range next {
			req.Plan.Arrivals = append(req.Plan.Arrivals, &planv1.ArrivalRange{Partition: uint32(p), Start: past[p], End: next[p]})
		}
		rows, past = append(rows, must(scantest.Rows(m.ctx, m.scanner, req))...), next
	}
	slices.SortFunc(rows, func(a, b scantest.Row) int { return a.Compare(b.Place) })
	if got := lines(rows); !slices.Equal(got, lines(numbered(1, total))) {
		t.Errorf("the tail saw %q", got)
	}
}

func ofApp(app string) *scanv1.ScanRequest {
	req := everything()
	req.Plan.Selector = []*planv1.Matcher{{Name: labels.App, Op: planv1.Op_OP_EQUAL, Value: []byte(app)}}
	return req
}

func TestAResultStaysCachedUntilItsRowsChange(t *testing.T) {
	m := newMachine(t).boot()
	wantRun := func(req *scanv1.ScanRequest, want bool) {
		t.Helper()
		ran := false
		must(0, m.scanner.Scan(m.ctx, req, func(r *scanv1.ScanResponse) error {
			ran = ran || r.GetStats() != nil
			return nil
		}))
		if ran != want {
			t.Fatalf("the scan ran: %v, want %v", ran, want)
		}
	}
	m.push(row("a", 1, "first"))
	wantRun(ofApp("a"), true)
	m.push(row("b", 1, "another app"))
	wantRun(ofApp("a"), false)
	m.push(row("a", 2, "second"))
	wantRun(ofApp("a"), true)
	m.flush()
	wantRun(ofApp("a"), true)
	m.push(row("b", 2, "another app"))
	m.flush()
	req := ofApp("a")
	wantRun(req, false)
	req.NoCache = true
	wantRun(req, true)
}

// BenchmarkFixedCost scans one row of one app among many, so that little but the overhead is left.
func BenchmarkFixedCost(b *testing.B) {
	m := newMachine(b).boot()
	var rows []scantest.Row
	for i := range 5000 {
		rows = append(rows, row(fmt.Sprint("app", i), 1, "a line"))
	}
	run := func(name string, noCache bool) {
		b.Run(name, func(b *testing.B) {
			req := ofApp("app7")
			req.NoCache = noCache
			b.ReportAllocs()
			for b.Loop() {
				m.lines(req)
			}
		})
	}
	m.push(rows...)
	m.flush()
	run("stripe", true)
	m.push(rows[1:]...)
	run("stripe and tail", true)
	run("cached", false)
}
