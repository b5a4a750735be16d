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
	number int
	date   string
}

func parseName(name string) generation {
	name = cmp.Or(strings.TrimSuffix(name, ".gz"), name)
	if !mayBeStamped(name) {
		return generation{base: name}
	}
	var base, number, date string
	if m := stampAfter.FindStringSubmatch(name); m != nil {
		base, number, date = m[1], m[2], m[3]
	} else if m := stampInside.FindStringSubmatch(name); m != nil {
		base, date, number = m[1]+m[4], m[2], m[3]
	}
	n, _ := strconv.Atoi(number) // 0 where there is none
	return generation{cmp.Or(base, name), n, date}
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
