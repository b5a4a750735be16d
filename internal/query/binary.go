package query

import (
	"context"
	"math"

	"golang.org/x/sync/errgroup"

	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
)

var arithmetic = map[logql.BinaryOp]func(a, b float64) float64{
	logql.Add:      func(a, b float64) float64 { return a + b },
	logql.Subtract: func(a, b float64) float64 { return a - b },
	logql.Multiply: func(a, b float64) float64 { return a * b },
	logql.Divide:   divide,
	logql.Modulo:   math.Mod,
	logql.Power:    math.Pow,
}

var comparisons = map[logql.BinaryOp]func(a, b float64) bool{
	logql.Equal:          func(a, b float64) bool { return a == b },
	logql.NotEqual:       func(a, b float64) bool { return a != b },
	logql.Less:           func(a, b float64) bool { return a < b },
	logql.LessOrEqual:    func(a, b float64) bool { return a <= b },
	logql.Greater:        func(a, b float64) bool { return a > b },
	logql.GreaterOrEqual: func(a, b float64) bool { return a >= b },
}

// divide gives NaN, not infinity, for a divisor of zero, as LogQL does.
func divide(a, b float64) float64 {
	if b == 0 {
		return math.NaN()
	}
	return a / b
}

// An operator combines two values, or drops the point.
type operator func(left, right float64) (value float64, keep bool)

// operatorOf returns op. A comparison gives 0 or 1 if asBool is set, and
// otherwise keeps the left value where it holds.
func operatorOf(op logql.BinaryOp, asBool bool) operator {
	if f, ok := arithmetic[op]; ok {
		return func(left, right float64) (float64, bool) { return f(left, right), true }
	}
	holds := comparisons[op]
	if !asBool {
		return func(left, right float64) (float64, bool) { return left, holds(left, right) }
	}
	return func(left, right float64) (float64, bool) {
		if holds(left, right) {
			return 1, true
		}
		return 0, true
	}
}

// scalar returns the value of an expression made of numbers alone.
func scalar(expr logql.Expr) float64 {
	if b, ok := expr.(*logql.Binary); ok {
		value, _ := operatorOf(b.Op, true)(scalar(b.Left), scalar(b.Right))
		return value
	}
	return expr.(*logql.Number).Value
}

func (e *evaluator) evalBinary(ctx context.Context, b *logql.Binary, out sink) error {
	switch left, right := logql.IsScalar(b.Left), logql.IsScalar(b.Right); {
	case left && right:
		return e.constant(ctx, "", scalar(b), nil, out)
	case left:
		op, number, filters := operatorOf(b.Op, b.Bool), scalar(b.Left), b.Op.IsComparison() && !b.Bool
		return e.eval(ctx, b.Right, mapValues(out, func(x float64) (float64, bool) {
			value, keep := op(number, x)
			if filters {
				value = x // a filter keeps the series' value, whichever side that is on
			}
			return value, keep
		}))
	case right:
		op, number := operatorOf(b.Op, b.Bool), scalar(b.Right)
		return e.eval(ctx, b.Left, mapValues(out, func(x float64) (float64, bool) { return op(x, number) }))
	}
	return e.evalVectors(ctx, b, out)
}

func mapValues(out sink, f func(float64) (float64, bool)) sink {
	return func(set labels.Set, points []agg.Point) error {
		kept := points[:0]
		for _, p := range points {
			if value, keep := f(p.Value); keep {
				kept = append(kept, agg.Point{Step: p.Step, Value: value})
			}
		}
		return out(set, kept)
	}
}

// evalVectors evaluates both operands at once, and then matches their series.
func (e *evaluator) evalVectors(ctx context.Context, b *logql.Binary, out sink) error {
	left, right := newVector(ctx), newVector(ctx)
	defer left.release()
	defer right.release()
	g, operandCtx := errgroup.WithContext(ctx)
	g.Go(func() error { return e.evalOperand(operandCtx, b.Left, left) })
	g.Go(func() error { return e.evalOperand(operandCtx, b.Right, right) })
	if err := g.Wait(); err != nil {
		return err
	}
	m := newMatcher(ctx, b)
	defer m.release()
	switch b.Op {
	case logql.And, logql.Unless:
		return m.filter(left, right, b.Op == logql.And, out)
	case logql.Or:
		if e.ordered(b.Left) && !e.ordered(b.Right) {
			right.sortByLabels()
		}
		return m.union(left, right, out)
	}
	result := newVector(ctx)
	defer result.release()
	if err := m.combine(left, right, result); err != nil {
		return err
	}
	return result.drain(out)
}

// evalOperand runs on a goroutine of its own, where a panic would end the process.
func (e *evaluator) evalOperand(ctx context.Context, expr logql.Expr, into *vector) (err error) {
	defer fault.Recover(&err)
	return e.eval(ctx, expr, into.add)
}
