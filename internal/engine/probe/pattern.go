package probe

import (
	"strings"

	"github.com/kerflog/kerf/internal/stage"
)

// patternRule lets the markers through a pattern if each of its literals is
// first found at the same place in the constant text, whatever the slots hold.
func patternRule(apply stage.Stage, pattern []byte) (rule, error) {
	parts, err := stage.PatternParts(pattern)
	if err != nil {
		return nil, err
	}
	var prefix string
	var literals []string // after the prefix, up to the one that ends the last named capture
	needed := 0
	for i, part := range parts {
		switch {
		case part.Literal != "" && i == 0:
			prefix = part.Literal
		case part.Literal != "":
			literals = append(literals, part.Literal)
		case part.Capture != "":
			needed = len(literals) + 1
		}
	}
	literals = literals[:min(needed, len(literals))]
	return func(r *run) {
		r.requireLine()
		if guardPattern(r, prefix, literals); !r.ended {
			apply.Apply(&r.row)
		}
	}, nil
}

func guardPattern(r *run, prefix string, literals []string) {
	// The search has reached offset at of the constant text before ref number i.
	i, at, line := 0, len(prefix), r.line
	if !strings.HasPrefix(line.Text[0], prefix) {
		if len(line.Refs) > 0 && strings.HasPrefix(prefix, line.Text[0]) {
			r.split(line.Refs[:1])
		}
		return
	}
	for _, literal := range literals {
		for {
			if found := strings.Index(line.Text[i][at:], literal); found >= 0 {
				at += found + len(literal)
				break
			}
			if i == len(line.Refs) {
				return // not found: the open capture takes the rest
			}
			ref, where := line.Refs[i], r.site(i)
			where.before, where.openBefore = where.before[at:], where.openBefore && at == 0
			if where.holds(literal, r.spell(ref)) {
				r.split([]Ref{ref}) // the literal has digits, and would be found in the marker
				return
			}
			r.require(ref, apartFrom(literal, where))
			i, at = i+1, 0
		}
	}
}

func (s *site) holds(needle, value string) bool {
	return strings.Contains(value, needle) || s.crosses(needle, value)
}

// apartFrom is the property of having no part in an occurrence of a literal.
func apartFrom(literal string, where site) *property {
	return newProperty(
		func(s Slot) bool { return !s.mayHold(literal) && !where.mayCross(literal, &s) },
		func(value string) bool { return !where.holds(literal, value) })
}
