package query

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/stage"
)

// maxScans is how many range aggregations of one query are scanned at a time.
const maxScans = 8

// A sink receives the series of an expression. The points rise by step, may be
// none, and are the sink's to change until it returns. A label set may come
// more than once, as after "or" or label_replace.
type sink func(set labels.Set, points []agg.Point) error

// An evaluator runs one metric query.
type evaluator struct {
	runner  *Runner
	options Options
	steps   steps
	scans   chan struct{} // holds a token per running scan

	mu    sync.Mutex
	stats Stats
}

func (e *evaluator) eval(ctx context.Context, expr logql.Expr, out sink) error {
	switch expr := expr.(type) {
	case *logql.RangeAggregation:
		return e.evalLeaf(ctx, newLeaf(expr), out)
	case *logql.VectorAggregation:
		return e.evalAggregation(ctx, expr, out)
	case *logql.Binary:
		return e.evalBinary(ctx, expr, out)
	case *logql.LabelReplace:
		return e.evalLabelReplace(ctx, expr, out)
	case *logql.Vector:
		return e.constant(ctx, "", expr.Value, nil, out)
	case *logql.Number:
		return e.constant(ctx, "", expr.Value, nil, out)
	}
	return fmt.Errorf("%T is not a metric expression", expr)
}

// constant gives a series that has one value at every step but those of except.
func (e *evaluator) constant(ctx context.Context, set labels.Set, value float64, except []agg.Point, out sink) error {
	account, bytes := budget.From(ctx), int64(e.steps.count)*pointBytes
	defer account.Shrink(bytes)
	if err := account.Grow(bytes); err != nil {
		return err
	}
	points := make([]agg.Point, 0, e.steps.count)
	for step := range e.steps.count {
		if len(except) > 0 && except[0].Step == step {
			except = except[1:]
		} else {
			points = append(points, agg.Point{Step: step, Value: value})
		}
	}
	return out(set, points)
}

func (e *evaluator) evalLabelReplace(ctx context.Context, r *logql.LabelReplace, out sink) error {
	re, err := regexp.Compile(stage.Anchored(r.Regexp, "s"))
	if err != nil {
		return fault.Invalid.Errorf("label_replace: %w", err)
	}
	// A replacement can repeat its source, so nested calls can multiply a label's length.
	const maxValueBytes = 1 << 20
	copies := int64(strings.Count(r.Replacement, "$"))
	return e.eval(ctx, r.Arg, func(set labels.Set, points []agg.Point) error {
		source := set.Get(r.Source)
		if groups := re.FindStringSubmatchIndex(source); groups != nil {
			if copies > 1 && copies*int64(len(source)) > maxValueBytes {
				return fault.TooLarge.Errorf("label_replace would take the label %s past the limit of %d MiB", r.Destination, maxValueBytes>>20)
			}
			set = withLabel(set, r.Destination, string(re.ExpandString(nil, r.Replacement, source, groups)))
		}
		return out(set, points)
	})
}

// ordered reports whether the order of an expression's series means something.
func (e *evaluator) ordered(expr logql.Expr) bool {
	if !e.steps.instant() {
		return false
	}
	switch expr := expr.(type) {
	case *logql.VectorAggregation:
		_, combines := combiners[expr.Op]
		return !combines
	case *logql.LabelReplace:
		return e.ordered(expr.Arg)
	case *logql.Binary:
		if logql.IsScalar(expr.Left) || groupsRight(expr) {
			return e.ordered(expr.Right)
		}
		return e.ordered(expr.Left)
	}
	return false
}
