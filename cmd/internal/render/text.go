package render

import (
	"cmp"
	"strconv"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
)

// A style is an ANSI escape sequence.
type style string

const (
	reset  style = "\x1b[0m"
	bold   style = "\x1b[1m"
	dim    style = "\x1b[2m"
	red    style = "\x1b[31m"
	green  style = "\x1b[32m"
	yellow style = "\x1b[33m"
	cyan   style = "\x1b[36m"
)

const (
	timeLayout = "2006-01-02 15:04:05.000"
	// Indented, so that one entry cannot pass for two.
	continuation = "\n    "
)

var levels = map[string]struct {
	tag   string
	style style
}{
	"trace": {"TRC", dim}, "debug": {"DBG", dim}, "info": {"INF", green}, "warn": {"WRN", yellow},
	"error": {"ERR", red}, "critical": {"CRT", bold + red}, "fatal": {"FTL", bold + red},
}

func (p *Printer) textEntry(e *queryv1.Entry, role Role) {
	lineStyle := style("")
	switch role {
	case Match:
		p.buf, lineStyle = append(p.buf, "> "...), bold
	case Neighbour:
		p.buf = append(p.buf, "  "...)
	}
	var stamp [len(timeLayout)]byte
	p.column(dim, string(e.GetTime().AsTime().In(p.Zone).AppendFormat(stamp[:0], timeLayout)))
	level := levels[lookup(e, "detected_level")]
	p.column(level.style, cmp.Or(level.tag, " - "))
	p.column(cyan, cmp.Or(lookup(e, "service_name"), "-"))
	p.paint(lineStyle, exactLine(e))
	if p.Labels {
		for _, group := range []map[string]string{e.GetLabels(), e.GetMetadata(), e.GetParsed()} {
			for _, name := range p.sortedNames(group) {
				p.paint(dim, " "+name+"="+strconv.Quote(group[name]))
			}
		}
	}
}

func lookup(e *queryv1.Entry, name string) string {
	return cmp.Or(e.GetLabels()[name], e.GetMetadata()[name], e.GetParsed()[name])
}

func (p *Printer) column(s style, text string) {
	p.paint(s, text)
	p.buf = append(p.buf, ' ')
}

// paint appends text, made harmless, in a style.
func (p *Printer) paint(s style, text string) {
	if !p.Color || s == "" {
		p.buf = AppendSafe(p.buf, text, continuation)
		return
	}
	p.buf = append(AppendSafe(append(p.buf, s...), text, continuation), reset...)
}
