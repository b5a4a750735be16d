package query

import (
	"context"
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/scan"
)

// A leaf is a range aggregation, as the planner has shaped it.
type leaf struct {
	*logql.RangeAggregation
	function    agg.Function
	stages      []*planv1.Stage
	grouping    *planv1.Grouping // nil keeps every label
	allowErrors bool
}

var rangeFunctions = map[logql.RangeOp]agg.Function{
	logql.CountOverTime:    agg.Count,
	logql.Rate:             agg.Count,
	logql.AbsentOverTime:   agg.Count,
	logql.BytesOverTime:    agg.Sum,
	logql.BytesRate:        agg.Sum,
	logql.SumOverTime:      agg.Sum,
	logql.AvgOverTime:      agg.Mean,
	logql.MinOverTime:      agg.Min,
	logql.MaxOverTime:      agg.Max,
	logql.FirstOverTime:    agg.First,
	logql.LastOverTime:     agg.Last,
	logql.StddevOverTime:   agg.Deviation,
	logql.StdvarOverTime:   agg.Variance,
	logql.QuantileOverTime: agg.Quantile,
	logql.RateCounter:      agg.CounterRate,
}

func newLeaf(r *logql.RangeAggregation) *leaf {
	l := &leaf{RangeAggregation: r, function: rangeFunctions[r.Op], stages: r.Log.Stages}
	if l.function == agg.Count && r.Unwrap != nil {
		l.function = agg.Sum
	}
	if r.Grouping != nil {
		l.groupBy(r.Grouping)
	}
	if r.Op == logql.AbsentOverTime {
		l.pool(nil)
	}
	return l
}

// groupBy sets the grouping, spelled one way so that equal plans share a cache entry.
func (l *leaf) groupBy(g *planv1.Grouping) {
	l.grouping = nil
	if !g.GetWithout() || len(g.GetLabels()) > 0 {
		names := slices.Compact(slices.Sorted(slices.Values(g.GetLabels())))
		l.grouping = &planv1.Grouping{Labels: names, Without: g.GetWithout()}
	}
}

func (l *leaf) sample() *planv1.Sample {
	switch {
	case l.Unwrap != nil:
		return &planv1.Sample{Kind: &planv1.Sample_Unwrap{Unwrap: l.Unwrap}}
	case l.Op == logql.BytesOverTime || l.Op == logql.BytesRate:
		return &planv1.Sample{Kind: &planv1.Sample_LineBytes{LineBytes: true}}
	}
	return nil
}

func (e *evaluator) evalLeaf(ctx context.Context, l *leaf, out sink) error {
	firstEnd, start, end, err := e.steps.windows(l.Range, l.Offset)
	if err != nil {
		return err
	}
	step := e.steps.step
	if e.steps.count == 1 {
		step = int64(l.Range) // one window, so one bucket
	}
	aggregate := &planv1.Aggregate{
		Grid:   &planv1.Grid{Origin: agg.Phase(firstEnd, step), Step: step, Range: int64(l.Range)},
		Sample: l.sample(), Reduction: l.function.Reduction(), Grouping: l.grouping, AllowErrors: l.allowErrors,
	}
	plan := &planv1.Plan{Selector: l.Log.Selector, Stages: l.stages, Start: start, End: end, Output: &planv1.Plan_Aggregate{Aggregate: aggregate}}
	table := agg.NewTable(ctx, aggregate)
	defer table.Release()
	if err := e.fill(ctx, table, plan); err != nil {
		return err
	}
	readout := agg.Readout{FirstEnd: firstEnd, Steps: e.steps.count, Function: l.function, Quantile: l.Quantile, Threads: int(e.options.Threads)}
	switch l.Op {
	case logql.Rate, logql.BytesRate:
		out = perSecond(l.Range.Seconds(), out)
	case logql.AbsentOverTime:
		return e.absent(ctx, l, table, readout, out)
	}
	return table.Windows(ctx, readout, out)
}

// fill scans a plan into a table.
func (e *evaluator) fill(ctx context.Context, table *agg.Table, plan *planv1.Plan) error {
	select {
	case e.scans <- struct{}{}:
		defer func() { <-e.scans }()
	case <-ctx.Done():
		return ctx.Err()
	}
	stats, err := e.runner.Scan(ctx, plan, e.options, func(resp *scanv1.ScanResponse) error { return table.Merge(resp.GetPartial()) })
	e.mu.Lock()
	defer e.mu.Unlock()
	scan.AddStats(e.stats, stats)
	return err
}

func perSecond(seconds float64, out sink) sink {
	return func(set labels.Set, points []agg.Point) error {
		for i := range points {
			points[i].Value /= seconds
		}
		return out(set, points)
	}
}

// absent gives 1 at each step where the table, which has one series at most, has no sample.
func (e *evaluator) absent(ctx context.Context, l *leaf, table *agg.Table, r agg.Readout, out sink) error {
	var present []agg.Point
	err := table.Windows(ctx, r, func(_ labels.Set, points []agg.Point) error {
		present = slices.Clone(points)
		return nil
	})
	if err != nil {
		return err
	}
	return e.constant(ctx, absentLabels(l.Log.Selector), 1, present, out)
}

// absentLabels returns the labels that a selector pins with "=" and names only once.
func absentLabels(selector []*planv1.Matcher) labels.Set {
	mentions := map[string]int{}
	for _, m := range selector {
		mentions[m.GetName()]++
	}
	var list []labels.Label
	for _, m := range selector {
		if m.GetOp() == planv1.Op_OP_EQUAL && len(m.GetValue()) > 0 && mentions[m.GetName()] == 1 {
			list = append(list, labels.Label{Name: m.GetName(), Value: string(m.GetValue())})
		}
	}
	return labels.New(list...)
}
