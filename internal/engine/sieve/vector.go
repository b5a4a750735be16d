package sieve

import (
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine/probe"
)

// sparseShare is the share of a page below which its rows are read one by one.
const sparseShare = 16

// A vector is a run of the current page, decoded on demand. Each ref has a key
// for every row: a dictionary code, an integer value or a stream code.
type vector struct {
	small                       []uint8 // key - Min
	ints, picked                []int64
	hasSmall, hasInts, gathered bool
}

// runOf returns where a ref's keys are stored and decoded. All stream labels share one run.
func (s *Sieve) runOf(ref probe.Ref) (*chunk.Run, *vector) {
	if ref >= len(s.page.Slots) {
		return &s.page.Streams, &s.vectors[len(s.page.Slots)]
	}
	return &s.page.Slots[ref], &s.vectors[ref]
}

// columnOf returns nil for a stream label.
func (s *Sieve) columnOf(ref probe.Ref) *chunk.Column {
	if ref >= len(s.form.Slots) {
		return nil
	}
	return &s.chunk.Columns[s.form.Slots[ref]]
}

func (s *Sieve) noteRead(ref probe.Ref) {
	if col := s.columnOf(ref); col != nil && s.columns != nil {
		s.columns[col.Name] = true
	}
}

// width returns how far a run's keys lie apart.
func width(run *chunk.Run) uint64 { return uint64(run.Max - run.Min) }

func isSmall(run *chunk.Run) bool { return width(run) < 256 }

// smallKeys returns key - Min for every row of the page, if the run isSmall.
func (s *Sieve) smallKeys(ref probe.Ref) (_ []uint8, err error) {
	run, v := s.runOf(ref)
	if !v.hasSmall {
		s.noteRead(ref)
		v.small, err = s.reader.Small(s.page, run, v.small)
		v.hasSmall = err == nil
	}
	return v.small, err
}

// keysOf returns the key of each of the rows. They are valid until the next call for the same run.
func (s *Sieve) keysOf(ref probe.Ref, rows []uint16) (_ []int64, err error) {
	run, v := s.runOf(ref)
	v.picked = sized(v.picked, len(rows))
	if isSmall(run) {
		small, err := s.smallKeys(ref)
		if err != nil {
			return nil, err
		}
		for i, row := range rows {
			v.picked[i] = run.Min + int64(small[row])
		}
		return v.picked, nil
	}
	if !v.hasInts {
		// A run that is asked for twice is likely to be asked for again.
		if s.noteRead(ref); !v.gathered && len(rows)*sparseShare < s.page.Rows {
			v.picked, err = s.reader.Gather(s.page, run, rows, v.picked)
			v.gathered = true
			return v.picked, err
		}
		if v.ints, err = s.reader.Ints(s.page, run, v.ints); err != nil {
			return nil, err
		}
		v.hasInts = true
	}
	if isSpan(rows) {
		return v.ints[rows[0]:][:len(rows)], nil
	}
	for i, row := range rows {
		v.picked[i] = v.ints[row]
	}
	return v.picked, nil
}

// isSpan reports whether rising rows have no gaps.
func isSpan(rows []uint16) bool {
	return len(rows) > 0 && int(rows[len(rows)-1]-rows[0]) == len(rows)-1
}

// A printer turns a ref's keys into its values.
type printer struct {
	sieve  *Sieve
	column *chunk.Column
	values *chunk.Values
	label  string
}

func (s *Sieve) printerOf(ref probe.Ref) (p printer, err error) {
	p = printer{sieve: s, column: s.columnOf(ref)}
	if p.column == nil {
		p.label = s.names[ref-len(s.form.Slots)]
	} else if p.column.Dict {
		p.values, err = s.reader.Values(s.form.Slots[ref])
	}
	return p, err
}

func (p *printer) append(dst []byte, key int64) ([]byte, error) {
	switch {
	case p.values != nil:
		return p.values.Append(dst, int(key))
	case p.column != nil:
		return p.column.AppendText(dst, key), nil
	}
	return append(dst, p.sieve.streams[key].Get(p.label)...), nil
}

// A speller gives the values of some refs, row by row.
type speller struct {
	printers []printer
	keys     [][]int64
	values   []string
	text     []byte
}

// spell readies s.speller for some rows, until the next use of their runs.
func (s *Sieve) spell(refs []probe.Ref, rows []uint16) (err error) {
	sp := &s.speller
	sp.printers, sp.keys, sp.values = sized(sp.printers, len(refs)), sized(sp.keys, len(refs)), sized(sp.values, len(refs))
	for i, ref := range refs {
		if sp.printers[i], err = s.printerOf(ref); err != nil {
			return err
		}
		if sp.keys[i], err = s.keysOf(ref, rows); err != nil {
			return err
		}
	}
	return nil
}

// at returns the values in the row with index i. They are valid until the next call.
func (sp *speller) at(i int) (_ []string, err error) {
	sp.text = sp.text[:0]
	for n := range sp.printers {
		start := len(sp.text)
		if sp.text, err = sp.printers[n].append(sp.text, sp.keys[n][i]); err != nil {
			return nil, err
		}
		sp.values[n] = alias.String(sp.text[start:])
	}
	return sp.values, nil
}

// join returns the text of the expression whose refs the speller is on. It is valid until the next call.
func (sp *speller) join(text []string, i int) (_ string, err error) {
	sp.text = append(sp.text[:0], text[0]...)
	for n := range sp.printers {
		if sp.text, err = sp.printers[n].append(sp.text, sp.keys[n][i]); err != nil {
			return "", err
		}
		sp.text = append(sp.text, text[n+1]...)
	}
	return alias.String(sp.text), nil
}
