// Package pipeline turns the lines that a source reads into the entries that are shipped.
//
// The model is Promtail's. A record has a line, a time, stream labels, metadata
// and a map of extracted values, which starts as the labels. Parsing stages
// fill the map, and the others change the record from it. The parsers,
// templates and selectors are LogQL's own, from package stage.
//
// Three stages join lines: cri, docker and multiline. What they hold back lives
// in a Flow, one for each source, and is saved with the source's position. A
// record that spans a rotation or a restart therefore still comes out whole.
package pipeline

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
)

// A Sink takes a pipeline's entries, which are valid during the call.
type Sink interface {
	Add(stream labels.Set, e entry.Entry)
	// Now returns the time of a line that has none.
	Now() int64
}

// A Pipeline is compiled stages and their scratch space. Only one of its flows may be in use at a time.
type Pipeline struct {
	// Trace, if set, is called after each stage.
	Trace func(stage string, outcome Outcome, r *Record)

	steps  []step
	log    *slog.Logger
	record Record
	arena  []byte // strings made for the current line
	spare  []*held
}

// A step is a stage in its place. Nested stages follow their match stage in the same list.
type step struct {
	kind string
	action
	end      int           // where a match stage's nested stages end
	patience time.Duration // how long a joining stage waits for the next part
}

// An action is one stage's work on a record. at is its place among the steps.
type action func(f *Flow, at int, r *Record) Outcome

// An Outcome is what a stage did with a record.
type Outcome int

// The outcomes.
const (
	Passed   Outcome = iota
	Dropped          // it is not shipped
	Held             // it waits to be joined with later lines
	Skipped          // it goes on past a match stage's nested stages
	Released         // a record that was held goes on
)

// A Record is a line on its way through the stages.
type Record struct {
	entry.Entry
	Stream    labels.Set
	Extracted []labels.Label
	initial   labels.Set // the labels that it came with, which count as extracted
}

func (r *Record) lookup(name string) (string, bool) {
	for _, l := range r.Extracted {
		if l.Name == name {
			return l.Value, true
		}
	}
	return r.initial.Lookup(name)
}

// input returns an extracted value or, for the empty name, the line.
func (r *Record) input(source string) (string, bool) {
	if source == "" {
		return r.Line, true
	}
	return r.lookup(source)
}

func (r *Record) extract(name, value string) {
	for i := range r.Extracted {
		if r.Extracted[i].Name == name {
			r.Extracted[i].Value = value
			return
		}
	}
	r.Extracted = append(r.Extracted, labels.Label{Name: name, Value: value})
}

// Compile checks and compiles stages.
func Compile(stages []Stage, log *slog.Logger) (*Pipeline, error) {
	p := &Pipeline{log: log}
	return p, p.compile(stages)
}

func (p *Pipeline) compile(stages []Stage) error {
	for i, s := range stages {
		kind, config, err := s.only()
		if err != nil {
			return fmt.Errorf("stage %d: %w", i+1, err)
		}
		at := len(p.steps)
		p.steps = append(p.steps, step{kind: kind})
		act, err := config.compile(p)
		if err != nil {
			return fmt.Errorf("stage %d (%s): %w", i+1, kind, err)
		}
		p.steps[at].action, p.steps[at].end = act, len(p.steps)
	}
	return nil
}

// keep returns what was appended to the arena since it had length start.
func (p *Pipeline) keep(start int) string { return alias.String(p.arena[start:]) }

// with returns a set with one label added or replaced.
func (p *Pipeline) with(set labels.Set, name, value string) labels.Set {
	rest, after := set, set
	for {
		n, _, next, ok := rest.Cut()
		if after = rest; !ok || n > name {
			break
		} else if n == name {
			after = next
			break
		}
		rest = next
	}
	start := len(p.arena)
	p.arena = append(labels.Append(append(p.arena, set[:len(set)-len(rest)]...), name, value), after...)
	return labels.Set(p.keep(start))
}

var errNoSource = errors.New("it needs a source")
