package query

import (
	"context"
	"time"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
)

// MetricParams says when to evaluate a metric query. Times are nanoseconds since the Unix epoch.
type MetricParams struct {
	// A range query is evaluated at each multiple of Step from Start, rounded
	// down, to End, rounded up. With a Step of 0 it is an instant query, at End.
	Start, End int64
	Step       time.Duration
	Options    Options
}

// A Result is the answer to a metric query.
type Result struct {
	// Series have distinct labels and at least one point. They are ordered by
	// labels, unless an instant query sorts them or picks its top or bottom ones.
	Series []Series
	// Scalar marks an instant query of numbers alone, whose value is the one
	// point of the one series.
	Scalar bool
}

// A Series is a label set and its points, oldest first.
type Series struct {
	Labels labels.Set
	Points []Point
}

// A Point is a series' value at one step.
type Point struct {
	Time  int64
	Value float64
}

// Metric evaluates a metric query.
func (r *Runner) Metric(ctx context.Context, expr logql.Expr, p MetricParams) (Result, Stats, error) {
	e := &evaluator{runner: r, options: p.Options, scans: make(chan struct{}, maxScans), stats: new(scanv1.Stats)}
	var err error
	if e.steps, err = alignSteps(p); err != nil {
		return Result{}, e.stats, err
	}
	if err := e.check(expr); err != nil {
		return Result{}, e.stats, err
	}
	v := newVector(ctx)
	defer v.release()
	if err := e.eval(ctx, expr, v.add); err != nil {
		return Result{}, e.stats, err
	}
	if err := v.join(!e.ordered(expr), "combine them with an aggregation such as sum"); err != nil {
		return Result{}, e.stats, err
	}
	// The caller holds the result until it closes the account.
	if err := budget.From(ctx).Grow(v.bytes); err != nil {
		return Result{}, e.stats, err
	}
	return Result{Series: e.timed(v), Scalar: e.steps.instant() && logql.IsScalar(expr)}, e.stats, nil
}

// check refuses, before anything is scanned, what only the kind of request makes wrong.
func (e *evaluator) check(expr logql.Expr) (err error) {
	if _, ok := expr.(*logql.LogQuery); ok {
		return fault.Invalid.Errorf("this is a log query, and a metric query is needed: send it as a range query, or wrap it in a function such as count_over_time")
	}
	logql.Walk(expr, func(expr logql.Expr) {
		if a, ok := expr.(*logql.VectorAggregation); ok && a.Op == logql.ApproxTopK && !e.steps.instant() {
			err = fault.Invalid.Errorf("approx_topk is for instant queries: use topk in a range query")
		}
	})
	return err
}

// timed turns step numbers into times.
func (e *evaluator) timed(v *vector) []Series {
	out, points := make([]Series, len(v.series)), make([]Point, 0, v.points)
	for i, s := range v.series {
		start := len(points)
		for _, p := range s.points {
			points = append(points, Point{e.steps.time(p.Step), p.Value})
		}
		out[i] = Series{s.labels, points[start:len(points):len(points)]}
	}
	return out
}
