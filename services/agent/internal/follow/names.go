package follow

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

const (
	numberSyntax = `\.(\d{1,3})`
	dateSyntax   = `[._-]((?:\d{8}|\d{4}[._-]\d\d[._-]\d\d)[\dTZ:._-]*?)`
)

// The ways in which rotators rename web.log: web.log.1 and web.log-20240131,
// or web.1.log and web-2024-01-31.log. Either may end in .gz as well.
var (
	stampAfter  = regexp.MustCompile(`^(.+?)(?:` + numberSyntax + `|` + dateSyntax + `)$`)
	stampInside = regexp.MustCompile(`^(.+?)(?:` + dateSyntax + `|` + numberSyntax + `)(\.[A-Za-z]+)$`)
)

// A generation is what a file's name says of its place among rotated files.
type generation struct {
	base   string // the name before rotation
	origin string // if it has two stamps, the name with only the inner one
	number int
	date   string
}

func parseName(name string) generation {
	name = cmp.Or(strings.TrimSuffix(name, ".gz"), name)
	if !mayBeStamped(name) {
		return generation{base: name}
	}
	m := stampAfter.FindStringSubmatch(name)
	if m == nil {
		return parseInside(name)
	}
	// A log whose own name looks stamped, as 10.0.0.1.log does, is rotated like
	// any other. Its generations must join its family, or they would be read anew.
	g := parseInside(m[1])
	if g.base != m[1] {
		g.origin = m[1]
	}
	n, _ := strconv.Atoi(m[2]) // 0 where there is none
	g.number, g.date = g.number+n, cmp.Or(g.date, m[3])
	return g
}

func parseInside(name string) generation {
	m := stampInside.FindStringSubmatch(name)
	if m == nil {
		return generation{base: name}
	}
	n, _ := strconv.Atoi(m[3]) // 0 where there is none
	return generation{base: m[1] + m[4], number: n, date: m[2]}
}

// mayBeStamped spares most names the regexes: a stamp has a dot before a digit, or eight digits.
func mayBeStamped(name string) bool {
	digits := 0
	for i := range len(name) {
		if name[i] < '0' || name[i] > '9' {
			continue
		}
		if digits++; digits == 8 || i > 0 && name[i-1] == '.' {
			return true
		}
	}
	return false
}
