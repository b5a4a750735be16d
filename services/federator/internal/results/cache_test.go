package results

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel/metric/noop"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/scan"
)

// A backend counts its runs, each of which waits for the gate.
type backend struct {
	cache *Cache
	runs  atomic.Int64
	gate  chan struct{}
	rows  int
	err   error
}

func newBackend(t *testing.T, rows int) *backend {
	cache, err := New(1<<20, noop.Meter{})
	if err != nil {
		t.Fatal(err)
	}
	return &backend{cache: cache, gate: make(chan struct{}), rows: rows}
}

func (b *backend) run(ctx context.Context, emit scan.Emit) error {
	b.runs.Add(1)
	select {
	case <-b.gate:
	case <-ctx.Done():
		return ctx.Err()
	}
	for range b.rows {
		if err := emit(&scanv1.ScanResponse{Rows: []*scanv1.Row{{Line: make([]byte, 1000)}}}); err != nil {
			return err
		}
	}
	return b.err
}

// scan returns the number of rows, and spoils them, as their owner may.
func (b *backend) scan(ctx context.Context, tenant string, end int64, data string) (rows int, err error) {
	req := &scanv1.ScanRequest{Tenant: tenant, Plan: &planv1.Plan{End: end}}
	err = b.cache.Do(ctx, req, []byte(data), b.run, func(r *scanv1.ScanResponse) error {
		if line := r.GetRows()[0].GetLine(); line[0] == 0 {
			rows, line[0] = rows+1, 1
		}
		return nil
	})
	return rows, err
}

func TestOnlyEqualScansShareAResult(t *testing.T) {
	b := newBackend(t, 3)
	close(b.gate)
	for i, step := range []struct {
		tenant string
		end    int64
		data   string
		runs   int64
	}{{"a", 1, "x", 1}, {"a", 1, "x", 1}, {"b", 1, "x", 2}, {"a", 2, "x", 3}, {"a", 1, "y", 4}, {"a", 1, "x", 4}} {
		if rows, err := b.scan(t.Context(), step.tenant, step.end, step.data); err != nil || rows != 3 || b.runs.Load() != step.runs {
			t.Fatalf("step %d: got %d rows and %v after %d runs, want %d runs", i, rows, err, b.runs.Load(), step.runs)
		}
	}
}

func TestScansInFlight(t *testing.T) {
	for name, test := range map[string]struct {
		rows         int
		err          error
		leaderLeaves bool
		runs         int64
	}{
		"run once":                       {rows: 3, runs: 1},
		"share a failure":                {err: errors.New("a failure"), runs: 1},
		"outlive their leader":           {rows: 3, leaderLeaves: true, runs: 2},
		"run apart if too large to keep": {rows: 300, runs: 5},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBackend(t, test.rows)
				b.err = test.err
				ctx, leave := context.WithCancel(t.Context())
				defer leave()
				var scans sync.WaitGroup
				scans.Go(func() { _, _ = b.scan(ctx, "a", 1, "x") })
				synctest.Wait()
				for range 4 {
					scans.Go(func() {
						if rows, err := b.scan(t.Context(), "a", 1, "x"); rows != test.rows || !errors.Is(err, test.err) {
							t.Errorf("a follower got %d rows and %v", rows, err)
						}
					})
				}
				if synctest.Wait(); test.leaderLeaves {
					leave()
					synctest.Wait()
				}
				close(b.gate)
				if scans.Wait(); b.runs.Load() != test.runs {
					t.Errorf("%d runs, want %d", b.runs.Load(), test.runs)
				}
			})
		})
	}
}

func TestCacheable(t *testing.T) {
	rows := func(limit int64) *planv1.Plan {
		return &planv1.Plan{Output: &planv1.Plan_Rows{Rows: &planv1.Rows{Limit: limit}}}
	}
	clock := &planv1.Stage{Kind: &planv1.Stage_LineFormat{LineFormat: &planv1.LineFormat{Template: []byte("{{ now }}")}}}
	if !Cacheable(&scanv1.ScanRequest{Plan: rows(100)}) {
		t.Error("a page of rows is not cacheable")
	}
	for _, req := range []*scanv1.ScanRequest{
		{Plan: rows(100), NoCache: true},
		{Plan: rows(100), Explain: true},
		{Plan: rows(0)},
		{Plan: &planv1.Plan{Arrivals: []*planv1.ArrivalRange{{End: 1}}}},
		{Plan: &planv1.Plan{Stages: []*planv1.Stage{clock}}},
	} {
		if Cacheable(req) {
			t.Errorf("%v is cacheable", req)
		}
	}
}
