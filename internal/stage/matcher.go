package stage

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
)

// A Matcher tests a label's value as text.
type Matcher struct {
	name    string
	test    func(string) bool
	negated bool
}

// CompileMatcher compiles a matcher of a selector, drop or keep: its regex is
// anchored and "." matches a newline. It is safe for concurrent use.
func CompileMatcher(m *planv1.Matcher) (*Matcher, error) {
	return compileMatcher(m, func(expr string) (func(string) bool, error) {
		re, err := regexp.Compile(Anchored(expr, "s"))
		return re.MatchString, err
	})
}

// compileMatcher leaves to compileWhole the valid regexes that have no shortcut.
func compileMatcher(m *planv1.Matcher, compileWhole func(expr string) (func(string) bool, error)) (*Matcher, error) {
	op, value := m.GetOp(), string(m.GetValue())
	matcher := &Matcher{name: m.GetName(), negated: op == planv1.Op_OP_NOT_EQUAL || op == planv1.Op_OP_NOT_MATCH}
	var err error
	switch op {
	case planv1.Op_OP_EQUAL, planv1.Op_OP_NOT_EQUAL:
		matcher.test = func(s string) bool { return s == value }
	case planv1.Op_OP_MATCH, planv1.Op_OP_NOT_MATCH:
		if _, err = RegexpSize(value); err != nil {
			break
		}
		if matcher.test = shortcut(value); matcher.test == nil {
			matcher.test, err = compileWhole(value)
		}
	default:
		err = fmt.Errorf("text cannot be compared with %s", op)
	}
	if err != nil {
		return nil, fault.Invalid.Wrap(err)
	}
	return matcher, nil
}

// shortcut returns a test for the regexes that dashboards' variables expand
// to, "anything" and a list of words, and nil for any other.
func shortcut(expr string) func(string) bool {
	switch {
	case expr == ".*":
		return func(string) bool { return true }
	case expr == ".+":
		return func(s string) bool { return s != "" }
	case strings.ContainsAny(expr, `\.+*?()[]{}^$`+string(utf8.RuneError)):
		return nil
	}
	words := map[string]bool{}
	for word := range strings.SplitSeq(expr, "|") {
		words[word] = true
	}
	return func(s string) bool { return words[s] }
}

// Name returns the label that the matcher tests.
func (m *Matcher) Name() string { return m.name }

// Matches tests a value. That of a missing label is "".
func (m *Matcher) Matches(value string) bool { return m.test(value) != m.negated }

// A Selector picks the streams that pass all its matchers. It is safe for concurrent use.
type Selector []*Matcher

// CompileSelector compiles a stream selector.
func CompileSelector(matchers []*planv1.Matcher) (Selector, error) {
	selector := make(Selector, len(matchers))
	for i, m := range matchers {
		var err error
		if selector[i], err = CompileMatcher(m); err != nil {
			return nil, err
		}
	}
	return selector, nil
}

// Matches reports whether the selector picks a stream.
func (s Selector) Matches(stream labels.Set) bool {
	for _, m := range s {
		if !m.Matches(stream.Get(m.name)) {
			return false
		}
	}
	return true
}
