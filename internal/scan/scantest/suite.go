// Package scantest checks that a tier answers scans as a simple model does.
package scantest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
)

// A Row is an entry and where it belongs.
type Row struct {
	entry.Place
	Line string
}

// A Batch is the rows of one record. The suite's n-th batch has offset n of partition 0.
type Batch struct {
	Tenant string
	Rows   []Row
}

// Records returns the batch as the gateway would write it, under a request's key.
func (b Batch) Records(key batch.Key, router batch.Router) []journal.Record {
	var builder batch.Builder
	builder.Reset(b.Tenant, router)
	for _, row := range b.Rows {
		builder.Stream(row.Stream)
		builder.Add(entry.Entry{Time: row.Time, Line: row.Line})
	}
	return builder.Finish(key)
}

// Run runs the suite. load must return a scanner of all the batches' rows.
func Run(t *testing.T, load func(t *testing.T, batches []Batch) scan.Scanner) {
	rng := rand.New(rand.NewPCG(1, 2))
	s := &suite{batches: generate(rng), rng: rng}
	s.scanner = load(t, s.batches)
	t.Run("rows", s.testRows)
	t.Run("paging", s.testPaging)
	t.Run("streams", s.testStreams)
	t.Run("counts", s.testCounts)
	t.Run("errors", s.testErrors)
}

const (
	batchCount = 200
	lastTime   = 4 * batchCount
	queries    = 60
)

var (
	tenants = []string{"red", "blue"}
	apps    = []string{"api", "db", "web", ""}
)

// generate returns rows that mostly move on in time, with many ties and some stragglers.
func generate(rng *rand.Rand) []Batch {
	batches := make([]Batch, batchCount)
	for offset := range batches {
		b := &batches[offset]
		b.Tenant = tenants[min(rng.IntN(8), 1)^1]
		ranks := map[entry.Place]uint32{}
		for i := range 1 + rng.IntN(20) {
			p := entry.Place{Time: int64(4*offset + rng.IntN(6)), Stream: labels.FromStrings("pod", fmt.Sprint(rng.IntN(2)))}
			if app := apps[rng.IntN(len(apps))]; app != "" {
				p.Stream = p.Stream.Merge(labels.FromStrings(labels.App, app))
			}
			if rng.IntN(50) == 0 {
				p.Time = rng.Int64N(p.Time + 1)
			}
			ranks[p]++
			p.Arrival = entry.Arrival{Offset: int64(offset), Rank: ranks[p] - 1}
			b.Rows = append(b.Rows, Row{p, fmt.Sprintf("%s line %d of batch %d", []string{"odd", "even"}[i%2], i, offset)})
		}
	}
	return batches
}

type suite struct {
	batches []Batch
	scanner scan.Scanner
	rng     *rand.Rand
}

// random returns a request without an output, and the rows that it selects, in order.
func (s *suite) random(withStages bool) (*scanv1.ScanRequest, []Row) {
	rng, plan := s.rng, &planv1.Plan{Start: math.MinInt64, End: math.MaxInt64}
	req := &scanv1.ScanRequest{Tenant: tenants[rng.IntN(len(tenants))], Plan: plan}
	var tests []func(Row) bool
	if rng.IntN(2) == 0 {
		plan.Start = rng.Int64N(lastTime)
		plan.End = plan.Start + rng.Int64N(lastTime)
		tests = append(tests, func(r Row) bool { return r.Time >= plan.GetStart() && r.Time < plan.GetEnd() })
	}
	if op := planv1.Op(rng.IntN(3)); op != planv1.Op_OP_UNSPECIFIED {
		app := apps[rng.IntN(len(apps))]
		plan.Selector = []*planv1.Matcher{{Name: labels.App, Op: op, Value: []byte(app)}}
		tests = append(tests, func(r Row) bool { return (r.Stream.Get(labels.App) == app) == (op == planv1.Op_OP_EQUAL) })
	}
	if rng.IntN(4) == 0 {
		first, end := rng.Int64N(batchCount), rng.Int64N(2*batchCount)
		plan.Arrivals = []*planv1.ArrivalRange{{Start: first, End: end}}
		tests = append(tests, func(r Row) bool { return r.Offset >= first && r.Offset < end })
	}
	if withStages && rng.IntN(2) == 0 {
		filter := &planv1.LineFilter{Tests: []*planv1.LineTest{{Kind: &planv1.LineTest_Contains{Contains: []byte("even")}}}}
		plan.Stages = []*planv1.Stage{{Kind: &planv1.Stage_LineFilter{LineFilter: filter}}}
		tests = append(tests, func(r Row) bool { return strings.Contains(r.Line, "even") })
	}
	var rows []Row
	for _, b := range s.batches {
		for _, row := range b.Rows {
			if b.Tenant == req.GetTenant() && !slices.ContainsFunc(tests, func(test func(Row) bool) bool { return !test(row) }) {
				rows = append(rows, row)
			}
		}
	}
	slices.SortFunc(rows, func(a, b Row) int { return a.Compare(b.Place) })
	return req, rows
}

// Rows returns the rows of a scan.
func Rows(ctx context.Context, s scan.Scanner, req *scanv1.ScanRequest) (rows []Row, err error) {
	err = s.Scan(ctx, req, func(r *scanv1.ScanResponse) error {
		for _, row := range r.GetRows() {
			rows = append(rows, Row{entry.PlaceOf(row.GetPlace()), string(row.GetLine())})
		}
		return nil
	})
	return rows, err
}

// Count returns the number of rows that a request selects, by way of an aggregate, which it sets as the output.
func Count(ctx context.Context, s scan.Scanner, req *scanv1.ScanRequest) (n int64, err error) {
	req.Plan.Output = &planv1.Plan_Aggregate{Aggregate: &planv1.Aggregate{
		Grid: &planv1.Grid{Step: 100, Range: 100}, Reduction: planv1.Reduction_REDUCTION_COUNT,
	}}
	err = s.Scan(ctx, req, func(r *scanv1.ScanResponse) error {
		for _, count := range r.GetPartial().GetCounts() {
			n += count
		}
		return nil
	})
	return n, err
}

func (s *suite) testRows(t *testing.T) {
	for range queries {
		req, want := s.random(true)
		spec := &planv1.Rows{Forward: s.rng.IntN(2) == 0, Limit: s.rng.Int64N(2) * s.rng.Int64N(2000)}
		if req.Plan.Output = (&planv1.Plan_Rows{Rows: spec}); !spec.GetForward() {
			slices.Reverse(want)
		}
		if spec.GetLimit() > 0 {
			want = want[:min(len(want), int(spec.GetLimit()))]
		}
		for range 2 { // the second may come from a cache
			if got, err := Rows(t.Context(), s.scanner, req); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%v: got %d rows and %v, want %d others", req, len(got), err, len(want))
			}
		}
	}
}

func (s *suite) testPaging(t *testing.T) {
	for i := range 6 {
		req, want := s.random(true)
		spec := &planv1.Rows{Forward: i%2 == 0, Limit: 97}
		if req.Plan.Output = (&planv1.Plan_Rows{Rows: spec}); !spec.GetForward() {
			slices.Reverse(want)
		}
		for page := range slices.Chunk(want, int(spec.GetLimit())) {
			if got, err := Rows(t.Context(), s.scanner, req); err != nil || !slices.Equal(got, page) {
				t.Fatalf("%v: got %d rows and %v, want %d others", req, len(got), err, len(page))
			}
			spec.After = page[len(page)-1].Fill(&planv1.Place{})
		}
	}
}

func (s *suite) testStreams(t *testing.T) {
	for range queries {
		req, rows := s.random(false)
		req.Plan.Output = &planv1.Plan_Streams{Streams: &planv1.Streams{}}
		got, want := map[labels.Set]bool{}, map[labels.Set]bool{}
		for _, row := range rows {
			want[row.Stream] = true
		}
		err := s.scanner.Scan(t.Context(), req, func(r *scanv1.ScanResponse) error {
			for _, stream := range r.GetStreams() {
				got[labels.View(stream)] = true
			}
			return nil
		})
		if err != nil || !maps.Equal(got, want) {
			t.Fatalf("%v: got %v and %v, want %v", req, got, err, want)
		}
	}
}

func (s *suite) testCounts(t *testing.T) {
	for range queries {
		req, want := s.random(true)
		for range 2 {
			if got, err := Count(t.Context(), s.scanner, req); err != nil || got != int64(len(want)) {
				t.Fatalf("%v: got %d and %v, want %d", req, got, err, len(want))
			}
		}
	}
}

func (s *suite) testErrors(t *testing.T) {
	plan := &planv1.Plan{End: lastTime, Output: &planv1.Plan_Rows{Rows: &planv1.Rows{}}}
	req, refusal := &scanv1.ScanRequest{Tenant: tenants[0], Plan: plan}, errors.New("enough")
	if err := s.scanner.Scan(t.Context(), req, func(*scanv1.ScanResponse) error { return refusal }); !errors.Is(err, refusal) {
		t.Errorf("after the receiver failed: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Rows(ctx, s.scanner, req); fault.KindOf(err) != fault.Canceled {
		t.Errorf("after cancelling: %v", err)
	}
	req.Tenant = "a tenant without logs"
	if rows, err := Rows(t.Context(), s.scanner, req); err != nil || len(rows) > 0 {
		t.Errorf("another tenant got %d rows and %v", len(rows), err)
	}
	plan.Selector = []*planv1.Matcher{{Name: "pod", Op: planv1.Op_OP_MATCH, Value: []byte("(")}}
	if _, err := Rows(t.Context(), s.scanner, req); fault.KindOf(err) != fault.Invalid {
		t.Errorf("a faulty plan gave %v", err)
	}
}
