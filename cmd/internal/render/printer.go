package render

import (
	"encoding/base64"
	"io"
	"slices"
	"time"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/internal/alias"
)

// A Format is a way to print results.
type Format string

// The formats.
const (
	Text  Format = "text"  // for people
	Raw   Format = "raw"   // lines alone; metrics as tab-separated values
	JSONL Format = "jsonl" // a JSON object for each entry or series
)

// A Printer writes results to Out, in one write for each call.
type Printer struct {
	Out    io.Writer
	Format Format
	// Terminal says that Out is one, so that even raw lines must be made harmless.
	Terminal bool
	Color    bool
	// Labels adds all of an entry's labels to the text format.
	Labels bool
	// Zone is the time zone of the text format. The others use UTC.
	Zone *time.Location

	buf   []byte
	names []string
}

// A Role is an entry's part in a result with context lines.
type Role int

// The roles.
const (
	Alone     Role = iota // the result has no context lines
	Match                 // the query found it
	Neighbour             // it is near a match
)

// Entries prints entries.
func (p *Printer) Entries(entries []*queryv1.Entry) error {
	for _, e := range entries {
		p.entry(e, Alone)
	}
	return p.flush()
}

// Group prints a run of neighbouring entries. Set gap if lines lie between it and the previous run.
func (p *Printer) Group(entries []*queryv1.Entry, role func(*queryv1.Entry) Role, gap bool) error {
	if gap && p.Format != JSONL {
		p.paint(dim, "--")
		p.buf = append(p.buf, '\n')
	}
	for _, e := range entries {
		p.entry(e, role(e))
	}
	return p.flush()
}

func (p *Printer) flush() error {
	_, err := p.Out.Write(p.buf)
	p.buf = p.buf[:0]
	return err
}

func (p *Printer) entry(e *queryv1.Entry, role Role) {
	switch {
	case p.Format == JSONL:
		p.jsonEntry(e, role)
	case p.Format == Text:
		p.textEntry(e, role)
	case p.Terminal:
		p.buf = AppendSafe(p.buf, exactLine(e), "\n")
	default:
		p.buf = append(p.buf, exactLine(e)...)
	}
	p.buf = append(p.buf, '\n')
}

func exactLine(e *queryv1.Entry) string {
	if len(e.GetLineBytes()) > 0 {
		return alias.String(e.GetLineBytes())
	}
	return e.GetLine()
}

// jsonEntry uses the field names of the API's own JSON.
func (p *Printer) jsonEntry(e *queryv1.Entry, role Role) {
	p.buf = e.GetTime().AsTime().AppendFormat(append(p.buf, `{"time":"`...), time.RFC3339Nano)
	p.buf = appendJSONString(append(p.buf, `","line":`...), e.GetLine())
	if exact := e.GetLineBytes(); len(exact) > 0 {
		p.buf = append(base64.StdEncoding.AppendEncode(append(p.buf, `,"lineBytes":"`...), exact), '"')
	}
	p.jsonObject(`,"labels":`, e.GetLabels())
	if len(e.GetMetadata()) > 0 {
		p.jsonObject(`,"metadata":`, e.GetMetadata())
	}
	if len(e.GetParsed()) > 0 {
		p.jsonObject(`,"parsed":`, e.GetParsed())
	}
	if role == Match {
		p.buf = append(p.buf, `,"match":true`...)
	}
	p.buf = append(p.buf, '}')
}

func (p *Printer) jsonObject(prefix string, m map[string]string) {
	p.buf = append(append(p.buf, prefix...), '{')
	for i, name := range p.sortedNames(m) {
		if i > 0 {
			p.buf = append(p.buf, ',')
		}
		p.buf = appendJSONString(append(appendJSONString(p.buf, name), ':'), m[name])
	}
	p.buf = append(p.buf, '}')
}

// sortedNames returns m's keys in a slice that the next call reuses.
func (p *Printer) sortedNames(m map[string]string) []string {
	p.names = p.names[:0]
	for name := range m {
		p.names = append(p.names, name)
	}
	slices.Sort(p.names)
	return p.names
}
