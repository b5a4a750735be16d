package probe

import (
	"slices"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/automaton"
	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/stage"
)

// A lineTest is one alternative of a line filter.
type lineTest struct {
	whole    *Predicate // the real test
	analyzer *analyzer  // nil for ip()
	// For a plain text: the predicate that a single value holds it.
	literal *Predicate
	words   [][]*wordTest // as requiredWords gives them
}

// A wordTest looks for a word that a match may need. Its predicate has no
// Check: a value that cannot be searched quickly is left to the real test.
type wordTest struct {
	Predicate
	searcher column.Searcher
}

func lineFilterRule(f *planv1.LineFilter) (rule, error) {
	var tests []*lineTest
	for _, t := range f.GetTests() {
		test, err := newLineTest(t)
		if err != nil {
			return nil, err
		}
		tests = append(tests, test)
	}
	return func(r *run) {
		c := no
		for _, test := range tests {
			c = either(c, test.cond(r))
		}
		if f.GetNegated() {
			c = not(c)
		}
		r.filter(c)
	}, nil
}

func newLineTest(t *planv1.LineTest) (*lineTest, error) {
	apply, err := stage.Compile(&planv1.Stage{Kind: &planv1.Stage_LineFilter{LineFilter: &planv1.LineFilter{Tests: []*planv1.LineTest{t}}}})
	if err != nil {
		return nil, err
	}
	var row stage.Row
	test := &lineTest{whole: &Predicate{Check: func(line string) stage.Verdict {
		row.Line = line
		return verdict(apply.Apply(&row))
	}}}
	matcher, err := matcherOf(t)
	if matcher == nil {
		return test, err
	}
	test.analyzer = &analyzer{matcher: matcher}
	if needle := string(t.GetContains()); needle != "" {
		test.literal = &Predicate{Check: test.whole.Check, Needle: needle, Exact: true}
	}
	for _, words := range requiredWords(matcher) {
		var all []*wordTest
		for _, word := range words {
			w := &wordTest{Predicate: Predicate{Needle: word.Text, Fold: word.Fold, Exact: true}}
			w.searcher.Reset(word.Text, word.Fold)
			all = append(all, w)
		}
		test.words = append(test.words, all)
	}
	return test, nil
}

// matcherOf returns the automaton that is equal to a test, or nil if there is none.
func matcherOf(t *planv1.LineTest) (*automaton.Matcher, error) {
	if kind, ok := t.GetKind().(*planv1.LineTest_Contains); ok {
		return automaton.Literal(string(kind.Contains)), nil
	}
	if expr, ok := stage.LineRegexp(t); ok {
		return automaton.Compile(expr)
	}
	return nil, nil //nolint:nilnil // having none is not a failure
}

// wordsPerAlternative is how many of the words that a match needs are looked for. The longest say the most.
const wordsPerAlternative = 2

// requiredWords is FilterWords for one test.
func requiredWords(m *automaton.Matcher) [][]automaton.Word {
	var alternatives [][]automaton.Word
	for _, words := range m.Words() {
		words = slices.SortedStableFunc(slices.Values(words), func(a, b automaton.Word) int { return len(b.Text) - len(a.Text) })
		alternatives = append(alternatives, words[:min(len(words), wordsPerAlternative)])
	}
	return alternatives
}

// FilterWords returns alternatives, of one of which each line that passes a filter holds every word, or nil.
func FilterWords(f *planv1.LineFilter) [][]automaton.Word {
	var alternatives [][]automaton.Word
	for _, t := range f.GetTests() {
		m, _ := matcherOf(t) // compiling the stage reports a bad regex
		if m == nil || f.GetNegated() || m.Words() == nil {
			return nil
		}
		alternatives = append(alternatives, requiredWords(m)...)
	}
	return alternatives
}

func (t *lineTest) cond(r *run) *Cond {
	if len(r.line.Refs) == 0 || t.analyzer == nil {
		return leaf(r.line, t.whole)
	}
	if t.literal != nil {
		if c := t.withinPieces(r); c != nil {
			return c
		}
	}
	outcome, reduced := t.analyzer.reduce(r)
	if outcome != nil {
		return outcome
	}
	return both(t.narrowing(r), leaf(reduced, t.whole))
}

func leaf(value Expr, p *Predicate) *Cond {
	if len(value.Refs) == 0 {
		return constant(p.Check(value.Text[0]))
	}
	return &Cond{Value: value, Predicate: p}
}

// withinPieces returns the condition for a text that cannot run across the end of a slot, or nil if it can.
func (t *lineTest) withinPieces(r *run) *Cond {
	needle := t.literal.Needle
	if slices.ContainsFunc(r.line.Text, func(text string) bool { return strings.Contains(text, needle) }) {
		return yes
	}
	c := no
	for i, ref := range r.line.Refs {
		where, s := r.site(i), r.slot(ref)
		if where.mayCross(needle, &s) {
			return nil
		}
		if s.mayHold(needle) {
			c = either(c, leaf(exprOf(ref), t.literal))
		}
	}
	return c
}

// narrowing returns a cheap condition that every matching row meets: it holds the words that a match needs.
func (t *lineTest) narrowing(r *run) *Cond {
	if !r.stored || len(t.words) == 0 {
		return yes
	}
	c := no
	for _, words := range t.words {
		all := yes
		for _, word := range words {
			all = both(all, word.cond(r))
		}
		c = either(c, all)
	}
	return c
}

func (w *wordTest) cond(r *run) *Cond {
	if slices.ContainsFunc(r.line.Text, w.searcher.Holds) {
		return yes
	}
	c := no
	for _, ref := range r.line.Refs {
		if s := r.slot(ref); w.searcher.Possible(&s.Bytes, s.MaxLen) {
			c = either(c, &Cond{Value: exprOf(ref), Predicate: &w.Predicate})
		}
	}
	return c
}
