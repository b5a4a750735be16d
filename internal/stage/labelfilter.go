package stage

import (
	"errors"
	"fmt"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/fault"
)

// A Verdict is a Test's answer.
type Verdict uint8

// The verdicts.
const (
	No Verdict = iota
	Yes
	// Fails means that the value does not convert. The test passes, and the
	// row gets LabelFilterErr unless it has an error already.
	Fails
)

// A Test is one comparison of a label filter. It belongs to one goroutine.
//
// In a pipeline, an ip test also passes every row that has an error, which
// Check cannot see.
type Test interface {
	// Name returns the label that the test reads.
	Name() string
	// Check tests that label's value, which is "" if it is not present.
	Check(value string, present bool) Verdict
}

// A leaf is a Test that is a stage as well.
type leaf interface {
	Test
	Stage
}

// CompileTest compiles a label filter that is neither "and" nor "or".
func CompileTest(f *planv1.LabelFilter) (Test, error) {
	test, err := compileLeaf(f)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	return test, nil
}

func compileLeaf(f *planv1.LabelFilter) (leaf, error) {
	switch kind := f.GetKind().(type) {
	case *planv1.LabelFilter_Text:
		// Unlike in a selector, "." does not match a newline here.
		m, err := compileMatcher(kind.Text, func(expr string) (func(string) bool, error) { return compileSearch(Anchored(expr, "")) })
		return textTest{m}, err
	case *planv1.LabelFilter_Number:
		return newNumberTest(kind.Number)
	case *planv1.LabelFilter_Ip:
		addresses, err := parseAddressRange(kind.Ip.GetAddresses())
		return &ipTest{kind.Ip.GetName(), addresses, kind.Ip.GetNegated()}, err
	}
	return nil, errors.New("unknown kind of label test")
}

func newLabelFilter(f *planv1.LabelFilter) (Stage, error) {
	pair, either := f.GetAnd(), false
	if f.GetOr() != nil {
		pair, either = f.GetOr(), true
	}
	if pair == nil {
		return compileLeaf(f)
	}
	left, err := newLabelFilter(pair.GetLeft())
	if err != nil {
		return nil, err
	}
	right, err := newLabelFilter(pair.GetRight())
	return &filterPair{left, right, either}, err
}

// A filterPair is "and" or "or". Both stop as soon as the answer is known, so
// a test that is not reached sets no error.
type filterPair struct {
	left, right Stage
	either      bool
}

func (p *filterPair) Apply(r *Row) bool {
	if p.left.Apply(r) == p.either {
		return p.either
	}
	return p.right.Apply(r)
}

func verdictOf(passes bool) Verdict {
	if passes {
		return Yes
	}
	return No
}

type textTest struct{ *Matcher }

func (t textTest) Check(value string, _ bool) Verdict { return verdictOf(t.Matches(value)) }

func (t textTest) Apply(r *Row) bool { return t.Matches(r.Get(t.name)) }

type numberTest struct {
	name       string
	op         planv1.Op
	value      float64
	conversion planv1.Conversion
	failure    string
}

func newNumberTest(m *planv1.NumberTest) (leaf, error) {
	op := m.GetOp()
	if op == planv1.Op_OP_UNSPECIFIED || op == planv1.Op_OP_MATCH || op == planv1.Op_OP_NOT_MATCH {
		return nil, fmt.Errorf("numbers cannot be compared with %s", op)
	}
	return &numberTest{m.GetName(), op, m.GetValue(), m.GetConversion(), conversionFailure(m.GetName(), m.GetConversion())}, nil
}

func (t *numberTest) Name() string { return t.name }

func (t *numberTest) Check(value string, present bool) Verdict {
	// The error labels hold no data, so to this test they are always missing.
	if !present || isErrorLabel(t.name) {
		return No
	}
	n, ok := Convert(t.conversion, value)
	if !ok {
		return Fails
	}
	return verdictOf(Compare(t.op, n, t.value))
}

func (t *numberTest) Apply(r *Row) bool {
	verdict := t.Check(r.Lookup(t.name))
	if verdict == Fails && !r.failed() {
		r.fail(LabelFilterErr, t.failure)
	}
	return verdict != No
}

type ipTest struct {
	name      string
	addresses addressRange
	negated   bool
}

func (t *ipTest) Name() string { return t.name }

func (t *ipTest) Check(value string, present bool) Verdict {
	return verdictOf(present && t.addresses.foundIn(value) != t.negated)
}

func (t *ipTest) Apply(r *Row) bool { return r.failed() || t.Check(r.Lookup(t.name)) == Yes }
