package probe

import (
	"slices"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/stage"
)

// logfmtSpace is the bytes that end an unquoted key or value.
const logfmtSpace = "\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f" +
	"\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1b\x1c\x1d\x1e\x1f "

var (
	noPair    = avoiding("=")
	inWord    = avoiding(`="` + logfmtSpace)
	bareWords = avoiding(`="\`)
)

// A logfmtGuard finds where in a logfmt line each ref stands, and guards it accordingly.
type logfmtGuard struct {
	scanner           stage.LogfmtScanner
	strict, keepEmpty bool
	seen              []Ref
}

func logfmtRule(apply stage.Stage, m *planv1.LogfmtParser) rule {
	g := &logfmtGuard{strict: m.GetStrict(), keepEmpty: m.GetKeepEmpty()}
	return func(r *run) {
		if g.guard(r); !r.ended {
			apply.Apply(&r.row)
		}
	}
}

// lenient reports whether only pairs with a value have any effect.
func (g *logfmtGuard) lenient() bool { return !g.strict && !g.keepEmpty }

func (g *logfmtGuard) guard(r *run) {
	if g.lenient() && noPair.has(r.row.Line) {
		for _, ref := range r.line.Refs {
			r.require(ref, noPair)
		}
		return
	}
	s := &g.scanner
	g.seen = g.seen[:0]
	for s.Reset(r.row.Line); s.Next(); {
		pair := s.Raw()
		if value := pair[len(s.Key()):]; value != "" || g.keepEmpty {
			r.split(parse(s.Key()).Refs)
			g.guardValue(r, parse(value))
		}
	}
	// The others stand in bare words and malformed pairs, and must keep them so.
	others := r.unseen(g.seen)
	for i, ref := range r.line.Refs {
		if !slices.Contains(others, ref) {
			continue
		}
		if endsInEscape(r.line.Text[i]) {
			r.split([]Ref{ref})
		}
		if r.require(ref, bareWords); !g.lenient() || wordHasEquals(r.line, i) {
			r.require(ref, inWord)
			r.require(ref, nonEmpty)
		}
	}
}

// guardValue takes the rest of a pair, from its "=".
func (g *logfmtGuard) guardValue(r *run, value Expr) {
	g.seen = append(g.seen, value.Refs...)
	for i, ref := range value.Refs {
		r.requireOnUse(ref, nonEmpty)
		if !strings.HasPrefix(value.Text[0], `="`) {
			r.require(ref, inWord)
			continue
		}
		if r.inString(value.Text[i], ref); g.strict {
			r.require(ref, unescaped) // a lone surrogate is an error
		}
	}
}

// wordHasEquals reports whether the run of non-space bytes around a line's ref number i holds an "=".
func wordHasEquals(line Expr, i int) bool {
	for _, text := range slices.Backward(line.Text[:i+1]) {
		space := strings.LastIndexAny(text, logfmtSpace)
		if strings.Contains(text[space+1:], "=") {
			return true
		} else if space >= 0 {
			break
		}
	}
	for _, text := range line.Text[i+1:] {
		if at := strings.IndexAny(text, "="+logfmtSpace); at >= 0 {
			return text[at] == '='
		}
	}
	return false
}
