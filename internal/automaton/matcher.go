// Package automaton matches regular expressions quickly, and reasons about
// which lines they can match.
//
// [Matcher.Match] agrees with package regexp on every input. It runs the same
// compiled program, but as a DFA whose states are built when first reached and
// kept in a bounded cache, so a byte costs one table lookup.
//
// The other two calls let a query avoid lines altogether. [Matcher.Words] gives
// words that a matching line must hold, to look up in dictionaries.
// [Matcher.Analyze] runs the program over a template, whose slots are known only
// by the bytes and lengths of their values, and says whether its lines match and
// which slots have a say in that.
package automaton

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kerflog/kerf/internal/fault"
)

// A Matcher looks for a pattern anywhere in a text. It belongs to one goroutine.
type Matcher struct {
	// A literal pattern is matched by strings.Contains, and gets a DFA only to be analysed.
	literal   string
	isLiteral bool

	outlines []outline
	needles  []string // unless empty, every match holds one of these
	prefix   string   // every match starts with it
	dfa      *dfa
	tracer   *tracer
}

// Compile returns the matcher of a regex in the syntax of package regexp.
func Compile(expr string) (*Matcher, error) {
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	tree = tree.Simplify()
	prog, err := syntax.Compile(tree)
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	prefix, whole := prog.Prefix()
	if whole && !strings.ContainsRune(prefix, utf8.RuneError) {
		return Literal(prefix), nil
	}
	m := &Matcher{dfa: newDFA(newProgram(prog, false))}
	if !strings.ContainsRune(prefix, utf8.RuneError) {
		m.prefix = prefix
	}
	if len(prog.Inst) <= maxOutlinedInsts {
		m.outlines = outlinesOf(tree)
		m.needles = needlesOf(m.outlines)
	}
	if slices.Contains(m.needles, m.prefix) && len(m.needles) == 1 {
		m.needles = nil
	}
	return m, nil
}

// Literal returns the matcher of a text, which may be any bytes.
func Literal(text string) *Matcher { return &Matcher{literal: text, isLiteral: true} }

// Match reports whether s holds a match.
func (m *Matcher) Match(s string) bool {
	if m.isLiteral {
		return strings.Contains(s, m.literal)
	}
	if len(m.needles) > 0 && !slices.ContainsFunc(m.needles, func(needle string) bool { return strings.Contains(s, needle) }) {
		return false
	}
	if m.prefix != "" {
		// No assertion precedes a prefix, so the text before it has no bearing.
		at := strings.Index(s, m.prefix)
		if at < 0 {
			return false
		}
		s = s[at:]
	}
	end, _ := m.dfa.run(initial, s)
	return m.dfa.accepts(end)
}
