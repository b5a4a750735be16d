package sieve

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine/probe"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

// maxProgramBytes bounds, roughly, the programs that a sieve keeps. Past it, it starts afresh.
const (
	maxProgramBytes = 16 << 20
	programOverhead = 512
)

// programs compiles each form once for all the chunks that it occurs in.
type programs struct {
	compiler *probe.Compiler
	known    map[programKey]*program
	bytes    int
	key      []byte

	// The last program asked for, since a form's pages come together.
	last       *program
	lastForm   *chunk.Form
	lastSchema string
}

type programKey struct {
	form   [2]uint64
	schema string
}

type program struct {
	*probe.Program
	subject probe.Subject
	fixed   map[string]*program
}

var alwaysPlain = &program{Program: &probe.Program{End: probe.Plain}}

func (ps *programs) of(c *chunk.Chunk, form *chunk.Form, schema *schema, plainOnly bool) *program {
	if plainOnly {
		return alwaysPlain
	}
	if ps.lastForm != form || ps.lastSchema != schema.key || ps.bytes > maxProgramBytes {
		ps.last, ps.lastForm, ps.lastSchema = ps.find(c, form, schema), form, schema.key
	}
	return ps.last
}

func (ps *programs) find(c *chunk.Chunk, form *chunk.Form, schema *schema) *program {
	if ps.known == nil || ps.bytes > maxProgramBytes {
		ps.known, ps.bytes = map[programKey]*program{}, 0
	}
	key := programKey{form.Hash, schema.key}
	p := ps.known[key]
	var slots []probe.Slot
	if p == nil {
		slots = make([]probe.Slot, len(form.Slots))
		for i, col := range form.Slots {
			slots[i] = probe.SlotOf(&c.Columns[col])
		}
	} else {
		// A program holds for any chunk whose values lie within the bounds that it was compiled for.
		widened := false
		slots = p.subject.Slots
		for i, col := range form.Slots {
			widened = slots[i].Widen(probe.SlotOf(&c.Columns[col])) || widened
		}
		if !widened {
			return p
		}
	}
	p = ps.compile(probe.Subject{Form: form, Slots: slots, StreamNames: schema.names})
	ps.known[key] = p
	return p
}

func (ps *programs) compile(subject probe.Subject) *program {
	p := &program{Program: ps.compiler.Compile(subject), subject: subject}
	ps.bytes += programOverhead + 64*len(subject.Slots)
	for _, text := range subject.Form.Text {
		ps.bytes += len(text)
	}
	return p
}

// fixing returns p for the rows in which some refs have the given values.
func (ps *programs) fixing(p *program, refs []probe.Ref, values []string) *program {
	ps.key = ps.key[:0]
	for i, ref := range refs {
		ps.key = labels.Append(ps.key, strconv.Itoa(ref), values[i])
	}
	if child := p.fixed[string(ps.key)]; child != nil {
		return child
	}
	subject := p.subject
	subject.Fixed = make(map[probe.Ref]string, len(p.subject.Fixed)+len(refs))
	maps.Copy(subject.Fixed, p.subject.Fixed)
	for i, ref := range refs {
		subject.Fixed[ref] = strings.Clone(values[i])
	}
	if p.fixed == nil {
		p.fixed = map[string]*program{}
	}
	child := ps.compile(subject)
	p.fixed[string(ps.key)], ps.bytes = child, ps.bytes+2*len(ps.key)
	return child
}

// A schema is the label names that some of a chunk's selected streams share. A
// program is for one schema, because names decide where a parser's labels go.
type schema struct {
	names []string
	key   string
	// member says, by stream code, whether a stream is selected and has these names.
	member []stage.Verdict
	// mixed marks the schema that takes in the streams of all others past maxSchemas. It has no programs.
	mixed bool
}

const maxSchemas = 32

type schemas struct {
	known bool
	list  []*schema
	// The streams that the list is for. An app's chunks mostly have the same.
	streams  []labels.Set
	selected []bool
	key      []byte
}

func (all *schemas) find(streams []labels.Set, selected []bool) {
	if all.known {
		return
	}
	if all.known = true; slices.Equal(all.streams, streams) && slices.Equal(all.selected, selected) {
		return
	}
	all.list, all.streams, all.selected = all.list[:0], append(all.streams[:0], streams...), append(all.selected[:0], selected...)
	for code, stream := range streams {
		if !selected[code] {
			continue
		}
		all.key = all.key[:0]
		for name := range stream.All() {
			all.key = labels.Append(all.key, name, "")
		}
		at := slices.IndexFunc(all.list, func(s *schema) bool { return s.key == string(all.key) })
		if at < 0 && len(all.list) > maxSchemas {
			at = maxSchemas
		} else if at < 0 {
			s := &schema{key: string(all.key), member: make([]stage.Verdict, len(streams)), mixed: len(all.list) == maxSchemas}
			for name := range labels.Set(s.key).All() {
				s.names = append(s.names, name)
			}
			at, all.list = len(all.list), append(all.list, s)
		}
		all.list[at].member[code] = stage.Yes
	}
}

// inSchema returns those of the rows whose stream is in the schema.
func (s *Sieve) inSchema(schema *schema, rows []uint16) ([]uint16, error) {
	run := &s.page.Streams
	verdicts, err := s.lookUp(len(s.form.Slots), schema.member[run.Min:run.Max+1], rows)
	if err != nil {
		return nil, err
	}
	return s.pick(rows, verdicts, stage.Yes), nil
}
