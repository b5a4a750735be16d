package sieve

import (
	"slices"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/engine/probe"
	"github.com/kerflog/kerf/internal/stage"
)

// A find is the entries of a dictionary that hold a needle.
type find struct {
	codes []uint32
	// table gives a predicate's verdict by code.
	table     []stage.Verdict
	predicate *probe.Predicate
}

type findKey struct {
	column int
	needle string
	fold   bool
}

func (s *Sieve) find(index int, needle string, fold bool) (*find, error) {
	key := findKey{index, needle, fold}
	if f := s.finds[key]; f != nil {
		return f, nil
	}
	if s.columns != nil {
		s.columns[s.chunk.Columns[index].Name] = true
	}
	values, err := s.reader.Values(index)
	if err != nil {
		return nil, err
	}
	codes, err := values.Containing(needle, fold, nil)
	f := nothingFound
	if len(codes) > 0 {
		f = &find{codes: codes}
	}
	s.finds[key] = f
	return f, err
}

var nothingFound = &find{}

// search judges rows by looking for a predicate's needle in their dictionary, and reports whether it could.
func (s *Sieve) search(ref probe.Ref, p *probe.Predicate, rows []uint16) (_ verdicts, searched bool, _ error) {
	col := s.columnOf(ref)
	// A word is only a hint, and not worth a pass over numbers or ids.
	if col == nil || p.Check == nil && col.Kind != chunk.Text {
		return verdicts{}, false, nil
	}
	if col.Kind.IsInteger() && !p.Exact {
		v, err := s.equal(ref, p, rows)
		return v, true, err
	}
	if run, _ := s.runOf(ref); !col.Dict && isSmall(run) {
		return verdicts{}, false, nil
	} else if !col.Dict {
		v, err := s.searchInts(ref, p, rows)
		return v, true, err
	}
	f, err := s.find(s.form.Slots[ref], p.Needle, p.Fold)
	if err != nil {
		return verdicts{}, false, err
	}
	run, _ := s.runOf(ref)
	if at, _ := slices.BinarySearch(f.codes, uint32(run.Min)); at == len(f.codes) || int64(f.codes[at]) > run.Max {
		return verdicts{all: p.Without}, true, nil
	}
	if f.predicate != p {
		if err := s.fillTable(f, ref, p); err != nil {
			return verdicts{}, false, err
		}
	}
	v, err := s.lookUp(ref, f.table[run.Min:run.Max+1], rows)
	return v, true, err
}

// equal judges integers by a predicate that sets just its needle apart.
func (s *Sieve) equal(ref probe.Ref, p *probe.Predicate, rows []uint16) (verdicts, error) {
	printer, err := s.printerOf(ref)
	if err != nil {
		return verdicts{}, err
	}
	key, ok := (&column.Parser{Format: &printer.column.Format}).Parse(p.Needle)
	if ok && printer.values != nil {
		key = int64(slices.Index(printer.values.Ints(), key))
	}
	if run, _ := s.runOf(ref); !ok || key < run.Min || key > run.Max {
		return verdicts{all: p.Without}, nil
	}
	keys, err := s.keysOf(ref, rows)
	if err != nil || !slices.Contains(keys, key) {
		return verdicts{all: p.Without}, err
	}
	each, with := s.lists.verdicts.take(len(rows)), p.Check(p.Needle)
	for i := range keys {
		if each[i] = p.Without; keys[i] == key {
			each[i] = with
		}
	}
	return verdicts{each: each}, nil
}

// searchInts judges integers that have no dictionary by whether they hold a needle.
func (s *Sieve) searchInts(ref probe.Ref, p *probe.Predicate, rows []uint16) (verdicts, error) {
	keys, err := s.keysOf(ref, rows)
	if err != nil {
		return verdicts{}, err
	}
	s.searcher.Reset(p.Needle, p.Fold)
	if s.touched = s.searcher.AppendInts(s.touched[:0], &s.columnOf(ref).Format, keys, 0); len(s.touched) == 0 {
		return verdicts{all: stage.No}, nil
	}
	each := s.lists.verdicts.take(len(rows))
	clear(each)
	for _, i := range s.touched {
		each[i] = stage.Yes
	}
	return verdicts{each: each}, nil
}

func (s *Sieve) fillTable(f *find, ref probe.Ref, p *probe.Predicate) error {
	printer, err := s.printerOf(ref)
	if err != nil {
		return err
	}
	f.predicate, f.table = p, slices.Repeat([]stage.Verdict{p.Without}, printer.column.Count)
	for _, code := range f.codes {
		if f.table[code] = stage.Yes; !p.Exact {
			if s.text, err = printer.append(s.text[:0], int64(code)); err != nil {
				return err
			}
			f.table[code] = p.Check(alias.String(s.text))
		}
	}
	return nil
}
