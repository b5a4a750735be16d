// Package readtest is a naive in-memory log store, for testing the read APIs
// without the tiers beneath them.
package readtest

import (
	"context"
	"slices"
	"sync"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/stage"
)

const partitions = 2

// A Store is a scanner and a tail's feed. Every tenant sees the same entries. Of
// aggregates it knows counts and line bytes, grouped by labels.
type Store struct {
	mu      sync.Mutex
	rows    []stored
	ends    [partitions]int64
	changed chan struct{}
}

type stored struct {
	entry.Entry
	place entry.Place
}

// New returns an empty store.
func New() *Store { return &Store{changed: make(chan struct{})} }

// Push adds entries of one stream as one journal record.
func (s *Store) Push(stream labels.Set, entries ...entry.Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	partition, ranks := uint32(len(stream)%partitions), map[int64]uint32{}
	for _, e := range entries {
		arrival := entry.Arrival{Offset: s.ends[partition], Partition: partition, Rank: ranks[e.Time]}
		s.rows = append(s.rows, stored{e, entry.Place{Time: e.Time, Stream: stream, Arrival: arrival}})
		ranks[e.Time]++
	}
	s.ends[partition]++
	close(s.changed)
	s.changed = make(chan struct{})
}

// Positions returns the next offset of each partition.
func (s *Store) Positions(ctx context.Context) ([]int64, error) { return s.Wait(ctx, nil) }

// Wait returns the positions once they differ from past.
func (s *Store) Wait(ctx context.Context, past []int64) ([]int64, error) {
	for {
		s.mu.Lock()
		ends, changed := s.ends, s.changed
		s.mu.Unlock()
		if !slices.Equal(ends[:], past) {
			return ends[:], nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Scan runs a plan.
func (s *Store) Scan(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	plan := req.GetPlan()
	rows, err := s.matching(plan)
	if err != nil {
		return err
	}
	resp := &scanv1.ScanResponse{Stats: &scanv1.Stats{RowsMatched: int64(len(rows))}}
	switch output := plan.GetOutput().(type) {
	case *planv1.Plan_Rows:
		resp.Rows = page(rows, output.Rows)
	case *planv1.Plan_Streams:
		for _, row := range rows {
			resp.Streams = append(resp.Streams, row.GetStream())
		}
	case *planv1.Plan_Patterns:
		for _, row := range rows {
			t := row.GetPlace().GetTime()
			resp.Patterns = append(resp.Patterns, &scanv1.Pattern{Text: row.GetLine(), Times: []int64{t - t%output.Patterns.GetStep()}, Counts: []int64{1}})
		}
	case *planv1.Plan_Aggregate:
		if err := aggregate(ctx, rows, output.Aggregate, emit); err != nil {
			return err
		}
	}
	return emit(resp)
}

// matching returns the rows that pass the plan's selection and stages, in no order.
func (s *Store) matching(plan *planv1.Plan) ([]*scanv1.Row, error) {
	selector, err := stage.CompileSelector(plan.GetSelector())
	if err != nil {
		return nil, err
	}
	stages, err := stage.CompileAll(plan.GetStages(), stage.Needs{All: true, Line: true})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var rows []*scanv1.Row
	var r stage.Row
	for _, row := range s.rows {
		at := row.place
		at.Stream = at.Stream.Merge(labels.View(plan.GetExtraLabels()))
		arrived := len(plan.GetArrivals()) == 0 || slices.ContainsFunc(plan.GetArrivals(), func(a *planv1.ArrivalRange) bool {
			return a.GetPartition() == at.Partition && a.GetStart() <= at.Offset && at.Offset < a.GetEnd()
		})
		if !arrived || at.Time < plan.GetStart() || at.Time >= plan.GetEnd() || !selector.Matches(at.Stream) {
			continue
		}
		if r.Reset(at.Stream, row.Entry); stage.ApplyAll(stages, &r) {
			rows = append(rows, &scanv1.Row{
				Place: at.Fill(new(planv1.Place)), Line: []byte(r.Line),
				Stream: r.AppendGroup(nil, stage.Stream), Metadata: r.AppendGroup(nil, stage.Metadata), Parsed: r.AppendGroup(nil, stage.Parsed),
			})
		}
	}
	return rows, nil
}

func page(rows []*scanv1.Row, want *planv1.Rows) []*scanv1.Row {
	compare := func(a, b *planv1.Place) int {
		if !want.GetForward() {
			a, b = b, a
		}
		return entry.PlaceOf(a).Compare(entry.PlaceOf(b))
	}
	if after := want.GetAfter(); after != nil {
		rows = slices.DeleteFunc(rows, func(row *scanv1.Row) bool { return compare(row.GetPlace(), after) <= 0 })
	}
	slices.SortFunc(rows, func(a, b *scanv1.Row) int { return compare(a.GetPlace(), b.GetPlace()) })
	if want.GetLimit() > 0 {
		return rows[:min(int64(len(rows)), want.GetLimit())]
	}
	return rows
}

func aggregate(ctx context.Context, rows []*scanv1.Row, a *planv1.Aggregate, emit scan.Emit) error {
	table, grid := agg.NewTable(ctx, a), agg.NewGrid(a.GetGrid())
	defer table.Release()
	for _, row := range rows {
		all := labels.View(row.GetStream()).Merge(labels.View(row.GetMetadata())).Merge(labels.View(row.GetParsed()))
		kept := slices.DeleteFunc(all.AppendLabels(nil), func(l labels.Label) bool {
			return a.GetGrouping() != nil && slices.Contains(a.GetGrouping().GetLabels(), l.Name) == a.GetGrouping().GetWithout()
		})
		if bucket, covered := grid.Bucket(row.GetPlace().GetTime()); covered && a.GetSample() == nil {
			table.Count(table.Series(labels.New(kept...)), bucket, 1)
		} else if covered {
			table.AddTotal(table.Series(labels.New(kept...)), bucket, 1, int64(len(row.GetLine())))
		}
	}
	return table.Partials(func(p *scanv1.Partial) error { return emit(&scanv1.ScanResponse{Partial: p}) })
}
