package query

import (
	"context"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
)

// combiners are the vector aggregations that make one series of each group.
// The others pick and order series.
var combiners = map[logql.VectorOp]agg.Function{
	logql.Sum:    agg.Sum,
	logql.Avg:    agg.Mean,
	logql.Min:    agg.Min,
	logql.Max:    agg.Max,
	logql.Count:  agg.Count,
	logql.Stddev: agg.Deviation,
	logql.Stdvar: agg.Variance,
}

func (e *evaluator) evalAggregation(ctx context.Context, a *logql.VectorAggregation, out sink) error {
	if l := pushDown(a); l != nil {
		return e.evalLeaf(ctx, l, out)
	}
	if f, ok := combiners[a.Op]; ok {
		return e.combine(ctx, a, f, out)
	}
	if a.Op == logql.Sort || a.Op == logql.SortDesc {
		return e.sort(ctx, a, out)
	}
	return e.pick(ctx, a, out)
}

// combine aggregates across series with the table that aggregates across time:
// the points are its samples, and each step is a bucket and a window.
func (e *evaluator) combine(ctx context.Context, a *logql.VectorAggregation, f agg.Function, out sink) error {
	table := agg.NewTable(ctx, &planv1.Aggregate{Grid: &planv1.Grid{Step: 1, Range: 1}, Reduction: f.Reduction()})
	defer table.Release()
	groups := groupsOf(a.Grouping)
	err := e.eval(ctx, a.Arg, func(set labels.Set, points []agg.Point) error {
		id := table.Series(groups.apply(set))
		for _, p := range points {
			table.Add(id, int64(p.Step), p.Value)
		}
		return table.Err()
	})
	if err != nil {
		return err
	}
	return table.Windows(ctx, agg.Readout{Steps: e.steps.count, Function: f}, out)
}
