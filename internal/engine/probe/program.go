// Package probe works out what a pipeline does to all rows of a form at once.
//
// The rows of a form differ only in their slots. The compiler writes one probe
// line with a marker in each slot and runs the real stages on it, so there is
// no second JSON or logfmt parser to disagree with the first. A label that
// comes out as "took <marker 3> ms" is that text with slot 3 in it, for every
// row whose slot is inert: holds nothing that would make the stage act otherwise
// than it did on the marker. Where a column's summary cannot prove that, a guard
// checks the values. Rows that fail a guard, and stages that markers cannot
// describe, are compiled again with the slot fixed to each value that occurs.
// When the values are too many for that, the rows take the plain path.
package probe

import (
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/stage"
)

// A Ref names something that varies between the rows of a form: one of its
// slots or, past those, one of the stream's labels.
type Ref = int

// An Expr is the text Text[0] Refs[0] Text[1] ... Text[n].
type Expr struct {
	Text []string
	Refs []Ref
}

// IsRef reports whether the expression is one ref and nothing else.
func (e Expr) IsRef() bool { return len(e.Refs) == 1 && e.Text[0] == "" && e.Text[1] == "" }

// A Program is what is left of a pipeline for one form: steps that thin the rows out, then an end.
type Program struct {
	Steps []Step
	End   End
	// Stage is the stage at which the program ends.
	Stage int
	// Split lists the refs of a Split end.
	Split []Ref
	// Output describes the samples of a Keep end, in a metric query.
	Output *Output
}

// An End says what becomes of the rows that pass every step.
type End uint8

// The ends.
const (
	Keep  End = iota // they are in the result
	Drop             // they are not
	Split            // compile again for each combination of some refs' values
	Plain            // run the stages on each rebuilt line
)

// A Step keeps the rows for which Cond says yes.
type Step struct {
	Stage int
	Cond  *Cond
	// In a guard, whose Cond tests one ref, rows that get a no are split by that
	// ref's value. Otherwise they are dropped, and rows that fail take the plain path.
	Guard bool
}

// A Cond is a tree of predicates.
type Cond struct {
	Op          Op
	Left, Right *Cond
	// For a Leaf:
	Value Expr
	*Predicate
	// For a Constant:
	Verdict stage.Verdict
}

// An Op is the kind of a Cond.
type Op uint8

// The kinds. Right is evaluated only for the rows that Left leaves open.
const (
	Leaf Op = iota
	Constant
	And
	Or
	Not // of Left
)

// A Predicate judges a text. Its identity may be used to remember its verdicts.
type Predicate struct {
	Check func(value string) stage.Verdict
	// If Needle is set, a value that does not hold it gets Without. If Exact is set
	// too, one that does gets a yes; if not, any but the needle itself gets Without.
	Needle      string
	Fold, Exact bool
	Without     stage.Verdict
	// Number is set if Check is this comparison of a plain number.
	Number *planv1.NumberTest
}

// An Output is the series and value of each sample.
type Output struct {
	Labels []Label
	// Refs lists the distinct refs of Labels.
	Refs []Ref
	// Key is equal for outputs that build the same series from the same values of their Refs.
	Key string

	Sample SampleKind
	Number float64 // the constant
	Text   Expr    // what is converted or measured
}

// A Label is a name with a value that varies.
type Label struct {
	Name  string
	Value Expr
}

// A SampleKind says how a row's value is found.
type SampleKind uint8

// The kinds of sample.
const (
	Fixed     SampleKind = iota // Output.Number
	Converted                   // Output.Text, which a step has shown to convert
	Length                      // the length of Output.Text
)

var (
	yes   = &Cond{Op: Constant, Verdict: stage.Yes}
	no    = &Cond{Op: Constant, Verdict: stage.No}
	fails = &Cond{Op: Constant, Verdict: stage.Fails}
)

func verdict(ok bool) stage.Verdict {
	if ok {
		return stage.Yes
	}
	return stage.No
}

func either(left, right *Cond) *Cond {
	switch {
	case left == yes || left == fails || right == no:
		return left
	case left == no:
		return right
	}
	return &Cond{Op: Or, Left: left, Right: right}
}

func both(left, right *Cond) *Cond {
	switch {
	case left == no || left == fails || right == yes:
		return left
	case left == yes:
		return right
	}
	return &Cond{Op: And, Left: left, Right: right}
}

func not(c *Cond) *Cond {
	switch c {
	case yes:
		return no
	case no:
		return yes
	}
	return &Cond{Op: Not, Left: c}
}

func constant(v stage.Verdict) *Cond {
	switch v {
	case stage.Yes:
		return yes
	case stage.No:
		return no
	default:
		return fails
	}
}
