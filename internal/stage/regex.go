package stage

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/kerflog/kerf/internal/automaton"
	"github.com/kerflog/kerf/internal/fault"
)

// MaxRegexpSize limits a regex by its RegexpSize. Counted repeats multiply,
// and Go's own limit lets a few kilobytes compile to over a hundred megabytes.
const MaxRegexpSize = 500_000

// RegexpSize checks a regex and returns about how many instructions it compiles to.
func RegexpSize(expr string) (int, error) {
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return 0, fault.Invalid.Wrap(explainRegexpError(err))
	}
	size := treeSize(tree)
	if size > MaxRegexpSize {
		return 0, fault.Invalid.Errorf("the regex is too large: with its repeats written out it has over %d parts", MaxRegexpSize)
	}
	return size, nil
}

func treeSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += treeSize(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}

var perlOnlySyntax = regexp.MustCompile(`^(\(\?<?[=!]|\\[1-9])`)

func explainRegexpError(err error) error {
	e, ok := errors.AsType[*syntax.Error](err)
	switch {
	case !ok:
		return err
	case perlOnlySyntax.MatchString(e.Expr):
		return errors.New("bad regex: RE2 has no lookahead, lookbehind or backreferences; chain several filters instead")
	}
	return fmt.Errorf("bad regex: %s: %#.60q", e.Code, e.Expr)
}

// compileSearch returns a test for a match anywhere in a text. It belongs to one goroutine.
func compileSearch(expr string) (func(string) bool, error) {
	if _, err := RegexpSize(expr); err != nil {
		return nil, err
	}
	m, err := automaton.Compile(expr)
	return m.Match, err
}

// Anchored returns a regex that matches the whole of a text, under the given flags. expr must be valid.
func Anchored(expr, flags string) string {
	// A \Q that is never closed would quote the anchor too.
	if strings.Contains(expr, `\Q`) {
		if _, err := syntax.Parse(expr+`\E`, syntax.Perl); err == nil {
			expr += `\E`
		}
	}
	return "^(?" + flags + ":" + expr + ")$"
}
