package stage

import (
	"errors"
	"fmt"
	"regexp"
)

// regexpParser is "| regexp": the named groups of the first match become labels.
type regexpParser struct {
	// Capturing is slow, so lines that do not match are turned away first.
	matches func(string) bool
	re      *regexp.Regexp
	groups  []regexpGroup // the wanted ones
}

type regexpGroup struct {
	name  string
	index int
}

func newRegexpParser(expr string, w *wanted) (Stage, error) {
	matches, err := compileSearch(expr)
	if err != nil {
		return nil, err
	}
	re, err := regexp.Compile(expr)
	if err != nil {
		return nil, err
	}
	p, seen := &regexpParser{matches: matches, re: re}, map[string]bool{}
	for i, name := range re.SubexpNames() {
		if name = LabelName(name); name == "" {
			continue
		}
		if seen[name] {
			return nil, fmt.Errorf("the regex has two groups named %s", name)
		}
		if seen[name] = true; w.has(name) {
			p.groups = append(p.groups, regexpGroup{name, i})
		}
	}
	if len(seen) == 0 {
		return nil, errors.New("the regex needs a named group such as (?P<status>\\d+); to filter lines by a regex, use |~")
	}
	return p, nil
}

func (p *regexpParser) Apply(r *Row) bool {
	if len(p.groups) == 0 || !p.matches(r.Line) {
		return true
	}
	bounds := p.re.FindStringSubmatchIndex(r.Line)
	for _, g := range p.groups {
		value := ""
		if at := 2 * g.index; at < len(bounds) && bounds[at] >= 0 {
			value = r.Line[bounds[at]:bounds[at+1]]
		}
		r.extract(g.name, value)
	}
	return true
}
