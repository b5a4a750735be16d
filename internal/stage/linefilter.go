package stage

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
)

// lineFilter is |=, |~, |> and their negations.
type lineFilter struct {
	tests   []func(line string) bool
	negated bool
}

func newLineFilter(m *planv1.LineFilter) (Stage, error) {
	f := &lineFilter{negated: m.GetNegated()}
	for _, t := range m.GetTests() {
		test, err := compileLineTest(t)
		if err != nil {
			return nil, err
		}
		f.tests = append(f.tests, test)
	}
	return f, nil
}

func (f *lineFilter) Apply(r *Row) bool {
	for _, test := range f.tests {
		if test(r.Line) {
			return !f.negated
		}
	}
	return f.negated
}

func compileLineTest(t *planv1.LineTest) (func(string) bool, error) {
	switch kind := t.GetKind().(type) {
	case *planv1.LineTest_Contains:
		text := string(kind.Contains)
		return func(line string) bool { return strings.Contains(line, text) }, nil
	case *planv1.LineTest_Regexp:
		return compileSearch(string(kind.Regexp))
	case *planv1.LineTest_Pattern:
		pattern, err := parseLinePattern(kind.Pattern)
		return pattern.matches, err
	case *planv1.LineTest_Ip:
		addresses, err := parseAddressRange(kind.Ip)
		return addresses.foundIn, err
	}
	return nil, errors.New("unknown kind of line test")
}

// LineRegexp returns a regex that finds a match in just the lines that pass a
// regexp or pattern test. It reports false if there is none.
func LineRegexp(t *planv1.LineTest) (string, bool) {
	switch kind := t.GetKind().(type) {
	case *planv1.LineTest_Regexp:
		return string(kind.Regexp), true
	case *planv1.LineTest_Pattern:
		pattern, err := parseLinePattern(kind.Pattern)
		// A regex cannot tell U+FFFD from a byte that is not UTF-8.
		if err != nil || strings.ContainsRune(string(kind.Pattern), utf8.RuneError) {
			return "", false
		}
		for i, literal := range pattern {
			pattern[i] = regexp.QuoteMeta(literal)
		}
		return "(?s)^" + strings.Join(pattern, ".+") + "$", true
	}
	return "", false
}

// A linePattern is the literals of a |> pattern, with a <_> between each two.
// The first and the last may be empty.
type linePattern []string

func parseLinePattern(text []byte) (linePattern, error) {
	parts, err := PatternParts(text)
	if err != nil {
		return nil, err
	}
	pattern := linePattern{""}
	for _, part := range parts {
		switch {
		case part.Capture != "":
			return nil, fmt.Errorf("a pattern filter cannot capture <%s>: write <_>, or extract it with | pattern", part.Capture)
		case part.Literal == "":
			pattern = append(pattern, "")
		default:
			pattern[len(pattern)-1] = part.Literal
		}
	}
	return pattern, nil
}

// matches takes each literal at its earliest place, which leaves the most room for the rest.
func (p linePattern) matches(line string) bool {
	rest, ok := strings.CutPrefix(line, p[0])
	if !ok || len(p) == 1 {
		return ok && rest == ""
	}
	rest, ok = strings.CutSuffix(rest, p[len(p)-1])
	for _, literal := range p[1 : len(p)-1] {
		if !ok || rest == "" {
			return false
		}
		_, rest, ok = strings.Cut(rest[1:], literal)
	}
	return ok && rest != ""
}
