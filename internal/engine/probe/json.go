package probe

import (
	"slices"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/stage"
)

const jsonSpace = " \t\r\n"

var (
	bracketless = avoiding("{[")
	// A value that is notOpening shows by its first visible byte that the line is not JSON.
	notOpening = newProperty(func(s Slot) bool { return s.Typed && bracketless.holds(s) }, func(value string) bool { return !isBlank(value) && !opens(value) })
	// One that isQuiet leaves that to the text after it.
	isQuiet = newProperty(bracketless.holds, func(value string) bool { return !opens(value) })
	inToken = avoiding(`,"[]{}` + jsonSpace)
	inArray = avoiding(`"[]{}`).orFlagged(chunk.Balanced)
	// Inside an array's string a value may also close it, go on with whole items, and open the last.
	inArrayString = newProperty(quotable.holds, func(value string) bool { return inArray.has(`"` + value + `"`) })

	startsNumber = newProperty(isNumeric, func(value string) bool { return value != "" && (value[0] == '-' || value[0]-'0' < 10) })
	isToken      = newProperty(isNumeric, func(value string) bool {
		return startsNumber.has(value) || value == "true" || value == "false" || value == "null"
	})
	notNull = newProperty(func(s Slot) bool { return !s.mayHold("null") }, func(value string) bool { return value != "null" })
)

func isBlank(text string) bool { return strings.TrimLeft(text, jsonSpace) == "" }

func opens(text string) bool {
	text = strings.TrimLeft(text, jsonSpace)
	return text != "" && !bracketless.has(text[:1])
}

func isNumeric(s Slot) bool { return s.Numeric }

// A jsonGuard finds where in a JSON line each ref stands, and guards it accordingly.
type jsonGuard struct {
	scanner stage.JSONScanner
	// paths holds the sources of a json stage's extractions, which can reach into arrays.
	paths []string
	// skips is set if the stage passes over objects, by their strings and brackets alone.
	skips bool
	seen  []Ref
}

func jsonRule(apply stage.Stage, extractions []*planv1.Extraction) rule {
	g := &jsonGuard{skips: len(extractions) > 0}
	for _, e := range extractions {
		g.paths = append(g.paths, string(e.GetSource()))
	}
	return func(r *run) {
		if g.guard(r); !r.ended {
			apply.Apply(&r.row)
		}
	}
}

func unpackRule(apply stage.Stage) rule {
	g := &jsonGuard{skips: true}
	return func(r *run) {
		if g.guard(r); !r.ended {
			apply.Apply(&r.row)
			r.rewritten()
		}
	}
}

func (g *jsonGuard) guard(r *run) {
	if len(r.line.Refs) == 0 {
		return
	}
	switch start := strings.TrimLeft(r.line.Text[0], jsonSpace); {
	case start == "":
		if next := r.line.Text[1]; opens(next) || isBlank(next) && len(r.line.Refs) > 1 {
			r.require(r.line.Refs[0], notOpening)
		} else {
			r.require(r.line.Refs[0], isQuiet)
			r.requireLine()
		}
		return
	case start[0] == '[' && len(g.paths) > 0:
		r.split(r.line.Refs)
		return
	case start[0] != '{':
		return
	}

	s := &g.scanner
	g.seen = g.seen[:0]
	for s.Reset(r.row.Line); s.Next(); {
		if g.skips && s.Kind() == stage.JSONNumber && !inToken.has(s.Raw()) {
			r.split(r.line.Refs) // a stray quote or bracket, which changes what is skipped
			return
		}
		if len(s.Raw()) >= markerBytes() && strings.Contains(s.Raw(), magic) {
			g.guardValue(r, parse(s.Raw()))
		}
	}
	// What follows a whole object is ignored. What is left then stands in a key, or where the JSON is broken.
	if s.Err() == nil {
		g.seen = append(g.seen, parse(s.Rest()).Refs...)
	}
	r.split(r.unseen(g.seen))
}

func (g *jsonGuard) guardValue(r *run, value Expr) {
	g.seen = append(g.seen, value.Refs...)
	switch g.scanner.Kind() {
	case stage.JSONString:
		// A bad escape empties the string, so no label would show that it depends on a ref, which may mend the escape.
		emptied := g.scanner.Value() == ""
		for i, ref := range value.Refs {
			if r.inString(value.Text[i], ref); emptied {
				r.require(ref, unescaped)
			}
		}
	case stage.JSONArray:
		g.guardArray(r, value)
	default:
		for _, ref := range value.Refs {
			r.require(ref, inToken)
		}
		if first := value.Refs[0]; value.IsRef() {
			r.require(first, isToken)
			r.requireOnUse(first, notNull)
		} else if value.Text[0] == "" {
			r.require(first, startsNumber)
		}
	}
}

// guardArray guards the refs of an array, which the stages pass over by its strings and brackets alone.
func (g *jsonGuard) guardArray(r *run, array Expr) {
	key := g.scanner.Key()
	if slices.ContainsFunc(g.paths, func(path string) bool {
		return strings.ContainsAny(path, ".[") && (strings.Contains(path, key) || strings.Contains(path, `\`))
	}) {
		r.split(array.Refs)
		return
	}
	quoted := false
	for i, ref := range array.Refs {
		text := array.Text[i]
		for at := 0; at < len(text); at++ {
			if text[at] == '"' {
				quoted = !quoted
			} else if text[at] == '\\' && quoted {
				at++
			}
		}
		switch {
		case !quoted:
			r.require(ref, inArray)
		case endsInEscape(text):
			r.split([]Ref{ref})
		default:
			r.require(ref, inArrayString)
		}
	}
}
