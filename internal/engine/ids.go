package engine

import (
	"context"
	"slices"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine/sieve"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stripe"
)

// An idTest is a filter that passes only rows that hold one of some ids, so
// that a chunk's id filter can rule the chunk out.
type idTest struct {
	needles []*stripe.Needle
	// values holds the ids of a label filter, which a stream's labels could supply too.
	values []string
	stage  int
}

// idTests finds such filters among the stages that see only stored text.
func idTests(stages []*planv1.Stage) []idTest {
	var tests []idTest
	whole := true // every label so far is a complete stored value
	for i, s := range stages {
		switch kind := s.GetKind().(type) {
		case *planv1.Stage_LineFilter:
			if test, ok := lineIDs(kind.LineFilter); ok {
				tests = append(tests, test)
			}
		case *planv1.Stage_LabelFilter:
			if test, ok := labelIDs(kind.LabelFilter, whole); ok {
				test.stage = i
				tests = append(tests, test)
			}
		case *planv1.Stage_Pattern, *planv1.Stage_Regexp:
			whole = false
		case *planv1.Stage_Json, *planv1.Stage_Logfmt, *planv1.Stage_Drop, *planv1.Stage_Keep:
		default:
			return tests
		}
	}
	return tests
}

func lineIDs(f *planv1.LineFilter) (idTest, bool) {
	var test idTest
	for _, t := range f.GetTests() {
		test.needles = append(test.needles, stripe.NewNeedle(string(t.GetContains()), false))
	}
	return test, !f.GetNegated() && len(test.needles) > 0 && !slices.Contains(test.needles, nil)
}

func labelIDs(f *planv1.LabelFilter, whole bool) (idTest, bool) {
	switch kind := f.GetKind().(type) {
	case *planv1.LabelFilter_And:
		if test, ok := labelIDs(kind.And.GetLeft(), whole); ok {
			return test, true
		}
		return labelIDs(kind.And.GetRight(), whole)
	case *planv1.LabelFilter_Or:
		left, leftOK := labelIDs(kind.Or.GetLeft(), whole)
		right, rightOK := labelIDs(kind.Or.GetRight(), whole)
		return idTest{needles: append(left.needles, right.needles...), values: append(left.values, right.values...)}, leftOK && rightOK
	case *planv1.LabelFilter_Text:
		value := string(kind.Text.GetValue())
		if kind.Text.GetOp() != planv1.Op_OP_EQUAL || strings.HasPrefix(kind.Text.GetName(), "__") || !spelledAsStored(value) {
			break
		}
		if needle := stripe.NewNeedle(value, whole); needle != nil {
			return idTest{needles: []*stripe.Needle{needle}, values: []string{value}}, true
		}
	}
	return idTest{}, false
}

// spelledAsStored reports whether a parsed value has no byte that lines write as an escape.
func spelledAsStored(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return r >= 0x80 || r != '-' && !chunk.IsWordByte(byte(r)) })
}

// neededID returns the longest word of an id that a label must equal, if there is one.
func neededID(tests []idTest) sieve.ID {
	for _, t := range tests {
		if len(t.values) == 1 {
			return sieve.ID{Word: slices.MaxFunc(strings.Split(t.values[0], "-"), func(a, b string) int { return len(a) - len(b) }), Stage: t.stage}
		}
	}
	return sieve.ID{}
}

// namesID reports whether a stream's labels could satisfy a test.
func namesID(tests []idTest, stream labels.Set) bool {
	return slices.ContainsFunc(tests, func(t idTest) bool {
		return slices.ContainsFunc(t.values, func(value string) bool { return strings.Contains(string(stream), value) })
	})
}

// mayHoldIDs reports whether a chunk may have rows that pass every id test.
func (j *job) mayHoldIDs(ctx context.Context, p *piece) (bool, error) {
tests:
	for _, test := range j.ids {
		if p.named && len(test.values) > 0 {
			continue
		}
		for _, needle := range test.needles {
			if held, err := p.section.MayHold(ctx, p.chunk, needle); err != nil {
				return false, err
			} else if held {
				continue tests
			}
		}
		return false, nil
	}
	return true, nil
}
