// Package logql parses, checks and formats LogQL.
//
// [Parse] turns a query into a tree of [Expr]. A log query is one [LogQuery];
// everything else is a metric expression, whose leaves are [RangeAggregation],
// [Number] and [Vector]. Selectors and stages are kept as the planv1 messages
// that the engine runs, so a plan is made by copying pointers.
//
// A tree that Parse returns is valid: every regex, pattern and template in it
// compiles, and every operator has operands and modifiers that it accepts.
// Parentheses leave no node, and arithmetic on two numbers is not folded.
package logql

import (
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
)

// An Expr is one of *LogQuery, *RangeAggregation, *VectorAggregation, *Binary,
// *LabelReplace, *Number and *Vector. A *LogQuery is only ever the root.
type Expr interface{ expr() }

// A LogQuery selects streams and passes their lines through stages.
type LogQuery struct {
	Selector []*planv1.Matcher
	Stages   []*planv1.Stage
}

// A RangeAggregation reduces the samples of each window (t-Offset-Range, t-Offset].
type RangeAggregation struct {
	Op  RangeOp
	Log *LogQuery
	// Unwrap is nil if the samples are lines or their lengths.
	Unwrap *planv1.Unwrap
	// Range is above zero. Offset may be negative.
	Range, Offset time.Duration
	// Quantile is the parameter of quantile_over_time.
	Quantile float64
	// Grouping is nil if none was written; "by ()" has no labels.
	Grouping *planv1.Grouping
}

// A VectorAggregation combines or picks the series of Arg at each step.
type VectorAggregation struct {
	Op  VectorOp
	Arg Expr
	// K is the parameter of topk, bottomk and approx_topk, and is above zero.
	K int
	// Grouping is nil if none was written; "by ()" has no labels.
	Grouping *planv1.Grouping
}

// A Binary applies an operator to two metric expressions.
type Binary struct {
	Op          BinaryOp
	Left, Right Expr
	// Bool makes a comparison give 0 or 1 instead of filtering.
	Bool bool
	// Matching is nil if neither "on" nor "ignoring" was written.
	Matching *Matching
}

// A Matching says which series of a Binary's operands belong together.
type Matching struct {
	// On matches by Labels alone; otherwise by all labels but those.
	On     bool
	Labels []string
	Group  GroupSide
	// Include names the labels that the "one" side gives to the result.
	Include []string
}

// GroupSide names the side of a Binary that may have many series per match.
type GroupSide uint8

// The sides.
const (
	OneToOne GroupSide = iota
	GroupLeft
	GroupRight
)

// A LabelReplace sets Destination to Replacement, with $1 and the like
// expanded, in each series whose Source label matches all of Regexp.
type LabelReplace struct {
	Arg         Expr
	Destination string
	Replacement string
	Source      string
	// Regexp is as written, without anchors.
	Regexp string
}

// A Number is a scalar.
type Number struct{ Value float64 }

// A Vector is one series without labels that has Value at every step.
type Vector struct{ Value float64 }

func (*LogQuery) expr()          {}
func (*RangeAggregation) expr()  {}
func (*VectorAggregation) expr() {}
func (*Binary) expr()            {}
func (*LabelReplace) expr()      {}
func (*Number) expr()            {}
func (*Vector) expr()            {}

// IsScalar reports whether e is made of numbers alone.
func IsScalar(e Expr) bool {
	switch e := e.(type) {
	case *Number:
		return true
	case *Binary:
		// Chains lean left, so the right operand is the quick one to refute.
		return IsScalar(e.Right) && IsScalar(e.Left)
	}
	return false
}

// Walk calls visit for e and then for each expression within it, left to
// right. The LogQuery of a RangeAggregation is visited too.
func Walk(e Expr, visit func(Expr)) {
	visit(e)
	switch e := e.(type) {
	case *RangeAggregation:
		visit(e.Log)
	case *VectorAggregation:
		Walk(e.Arg, visit)
	case *LabelReplace:
		Walk(e.Arg, visit)
	case *Binary:
		Walk(e.Left, visit)
		Walk(e.Right, visit)
	}
}
