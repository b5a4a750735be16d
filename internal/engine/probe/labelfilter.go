package probe

import (
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

// A condition makes the Cond of a label filter for the labels that a run has reached.
type condition func(r *run) *Cond

func labelFilterRule(f *planv1.LabelFilter) (rule, error) {
	cond, err := newCondition(f)
	return func(r *run) { r.filterEach(cond(r)) }, err
}

// filterEach makes a step of each operand of "and", so that the second sees fewer rows.
func (r *run) filterEach(c *Cond) {
	if c.Op == And {
		r.filterEach(c.Left)
		r.filterEach(c.Right)
	} else {
		r.filter(c)
	}
}

func newCondition(f *planv1.LabelFilter) (condition, error) {
	pair, join := f.GetAnd(), both
	if f.GetOr() != nil {
		pair, join = f.GetOr(), either
	}
	if pair == nil {
		return newLabelTest(f)
	}
	left, err := newCondition(pair.GetLeft())
	if err != nil {
		return nil, err
	}
	right, err := newCondition(pair.GetRight())
	return func(r *run) *Cond { return join(left(r), right(r)) }, err
}

func newLabelTest(f *planv1.LabelFilter) (condition, error) {
	test, err := stage.CompileTest(f)
	if err != nil {
		return nil, err
	}
	general := &Predicate{Check: func(value string) stage.Verdict { return test.Check(value, true) }}
	// A test that says no to a number is one of the labels that hold no data.
	if n := f.GetNumber(); n != nil && n.GetConversion() == planv1.Conversion_CONVERSION_UNSPECIFIED && general.Check("x") == stage.Fails {
		general.Number = n
	}
	op, wanted := f.GetText().GetOp(), string(f.GetText().GetValue())
	equality, otherwise := op == planv1.Op_OP_EQUAL || op == planv1.Op_OP_NOT_EQUAL, verdict(op == planv1.Op_OP_NOT_EQUAL)
	searching := &Predicate{Check: general.Check, Needle: wanted, Without: otherwise}

	return func(r *run) *Cond {
		if f.GetIp() != nil && r.row.Get(labels.Error) != "" {
			return yes
		}
		text, present := r.row.Lookup(test.Name())
		switch value := r.read(text); {
		case len(value.Refs) == 0:
			return constant(test.Check(text, present))
		case equality && !r.maySpell(value, wanted):
			return constant(otherwise)
		case equality && value.IsRef():
			return leaf(value, searching)
		default:
			return leaf(value, general)
		}
	}, nil
}

// maySpell reports whether an expression with refs could be the given text.
func (r *run) maySpell(e Expr, text string) bool {
	rest, starts := strings.CutPrefix(text, e.Text[0])
	rest, ends := strings.CutSuffix(rest, e.Text[len(e.Refs)])
	if s := r.slot(e.Refs[0]); len(e.Refs) == 1 && (len(rest) < s.MinLen || !s.mayHold(rest)) {
		return false
	}
	return starts && ends && (rest != "" || r.slot(e.Refs[0]).MinLen == 0)
}
