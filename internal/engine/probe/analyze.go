package probe

import (
	"slices"
	"unicode/utf8"

	"github.com/kerflog/kerf/internal/automaton"
	"github.com/kerflog/kerf/internal/chunk"
)

// An analyzer finds which of a line's refs a regex can care about.
type analyzer struct {
	matcher *automaton.Matcher
	slots   []automaton.Slot
}

func newAnalyzer(expr string) (*analyzer, error) {
	m, err := automaton.Compile(expr)
	return &analyzer{matcher: m}, err
}

// reduce returns yes or no if every row agrees on whether it matches, else nil;
// and the line with a fixed text in place of each ref that cannot affect the match.
func (a *analyzer) reduce(r *run) (*Cond, Expr) {
	if !r.stored && !r.cutAtCharacters() {
		return nil, r.line
	}
	a.slots = a.slots[:0]
	for _, ref := range r.line.Refs {
		s := r.slot(ref)
		a.slots = append(a.slots, automaton.Slot{Bytes: s.Bytes, MinLen: s.MinLen, MaxLen: s.MaxLen})
	}
	outcome, touched := a.matcher.Analyze(r.line.Text, a.slots)
	if outcome == automaton.No {
		return no, Expr{}
	}
	reduced := Expr{Text: []string{r.line.Text[0]}}
	for i, ref := range r.line.Refs {
		s := r.slot(ref)
		if sample, ok := s.sample(); ok && !touched[i] {
			reduced.Text[len(reduced.Refs)] += sample + r.line.Text[i+1]
		} else {
			reduced.Refs, reduced.Text = append(reduced.Refs, ref), append(reduced.Text, r.line.Text[i+1])
		}
	}
	if outcome == automaton.Yes {
		return yes, reduced
	}
	return nil, reduced
}

// cutAtCharacters reports whether every piece of the line is valid UTF-8.
func (r *run) cutAtCharacters() bool {
	return !slices.ContainsFunc(r.line.Text, func(text string) bool { return !utf8.ValidString(text) }) &&
		!slices.ContainsFunc(r.line.Refs, func(ref Ref) bool {
			s := r.slot(ref)
			return !s.isASCII() && s.Flags&chunk.StringBody == 0
		})
}
