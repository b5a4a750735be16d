package query_test

import (
	"context"
	"errors"
	"slices"
	"sync"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/stage"
)

// A record is a stored entry.
type record struct {
	tenant   string // "" is every tenant's
	place    entry.Place
	line     string
	metadata labels.Set
}

// A store scans shards of records one line at a time, and remembers its plans.
type store struct {
	shards [][]record

	mu    sync.Mutex
	plans []*planv1.Plan
}

func (s *store) Scan(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	s.mu.Lock()
	s.plans = append(s.plans, req.GetPlan())
	s.mu.Unlock()
	if req.GetPlan().GetRows() != nil {
		return scanRows(req, slices.Concat(s.shards...), emit)
	}
	for _, shard := range s.shards {
		if err := scanSamples(ctx, req, shard, emit); err != nil {
			return err
		}
	}
	return nil
}

// each visits the records that a plan selects and its stages keep.
func each(req *scanv1.ScanRequest, records []record, visit func(entry.Place, *stage.Row) error) error {
	plan := req.GetPlan()
	selector, selectorErr := stage.CompileSelector(plan.GetSelector())
	stages, stagesErr := stage.CompileAll(plan.GetStages(), stage.Needs{All: true, Line: true})
	if err := errors.Join(selectorErr, stagesErr); err != nil {
		return err
	}
	var row stage.Row
	for _, r := range records {
		at := r.place
		at.Stream = at.Stream.Merge(labels.View(plan.GetExtraLabels()))
		if r.tenant != "" && r.tenant != req.GetTenant() || at.Time < plan.GetStart() || at.Time >= plan.GetEnd() || !selector.Matches(at.Stream) {
			continue
		}
		row.Reset(at.Stream, entry.Entry{Time: at.Time, Line: r.line, Metadata: r.metadata})
		if slices.ContainsFunc(stages, func(s stage.Stage) bool { return !s.Apply(&row) }) {
			continue
		}
		if err := visit(at, &row); err != nil {
			return err
		}
	}
	return nil
}

func scanRows(req *scanv1.ScanRequest, records []record, emit scan.Emit) error {
	want := req.GetPlan().GetRows()
	slices.SortFunc(records, func(a, b record) int { return a.place.Compare(b.place) })
	if !want.GetForward() {
		slices.Reverse(records)
	}
	var rows []*scanv1.Row
	err := each(req, records, func(at entry.Place, row *stage.Row) error {
		if want.GetLimit() == 0 || len(rows) < int(want.GetLimit()) {
			rows = append(rows, &scanv1.Row{Place: at.Fill(new(planv1.Place)), Line: []byte(row.Line)})
		}
		return nil
	})
	for batch := range slices.Chunk(rows, 2) {
		if err == nil {
			err = emit(&scanv1.ScanResponse{Rows: batch, Stats: &scanv1.Stats{Rows: int64(len(batch))}})
		}
	}
	return err
}

func scanSamples(ctx context.Context, req *scanv1.ScanRequest, records []record, emit scan.Emit) error {
	a := req.GetPlan().GetAggregate()
	value, err := sampler(a.GetSample())
	if err != nil {
		return err
	}
	grid, table := agg.NewGrid(a.GetGrid()), agg.NewTable(ctx, a)
	defer table.Release()
	err = each(req, records, func(at entry.Place, row *stage.Row) error {
		bucket, covered := grid.Bucket(at.Time)
		x, ok := value(row)
		if !ok || !covered {
			return nil
		}
		key, err := seriesOf(a, row)
		switch a.GetReduction() {
		case planv1.Reduction_REDUCTION_FIRST, planv1.Reduction_REDUCTION_LAST, planv1.Reduction_REDUCTION_POINTS:
			table.AddAt(table.Series(key), bucket, x, at)
		default:
			table.Add(table.Series(key), bucket, x)
		}
		return errors.Join(err, table.Err())
	})
	if err != nil {
		return err
	}
	return table.Partials(func(p *scanv1.Partial) error { return emit(&scanv1.ScanResponse{Partial: p}) })
}

func sampler(s *planv1.Sample) (func(*stage.Row) (float64, bool), error) {
	if s.GetUnwrap() == nil {
		return func(row *stage.Row) (float64, bool) { return float64(len(row.Line)), true }, nil
	}
	u, err := stage.CompileUnwrap(s.GetUnwrap())
	return u.Sample, err
}

func seriesOf(a *planv1.Aggregate, row *stage.Row) (labels.Set, error) {
	g := a.GetGrouping()
	by := g != nil && !g.GetWithout()
	var kept []labels.Label
	for name, value := range row.All() {
		named := slices.Contains(g.GetLabels(), name)
		if name == labels.Error && !a.GetAllowErrors() && (!by || !named) {
			return "", fault.Invalid.Errorf("pipeline error %s", value)
		}
		if by && named || !by && !named && name != a.GetSample().GetUnwrap().GetLabel() {
			kept = append(kept, labels.Label{Name: name, Value: value})
		}
	}
	return labels.New(kept...), nil
}
