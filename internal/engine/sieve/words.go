package sieve

import (
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/automaton"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/engine/probe"
)

// A wordIndex rules forms out before anything is compiled for them. A line is
// never cut inside a word, so a word that a filter needs must lie wholly in the
// form's constant text or in one of its columns.
type wordIndex struct {
	filters []wordFilter
	// The last form asked about, since its pages come together.
	form    int
	barring *wordFilter
}

// A wordFilter passes only lines that hold every word of one of its alternatives.
type wordFilter struct {
	stage        int
	alternatives [][]*word
}

// A word has what has been found out about it in the current chunk.
type word struct {
	automaton.Word
	searcher  column.Searcher
	inText    knowledge
	inColumns []knowledge
}

type knowledge uint8

const (
	unknown knowledge = iota
	absent
	present
)

func known(isPresent bool) knowledge {
	if isPresent {
		return present
	}
	return absent
}

func newWordIndex(stages []*planv1.Stage) wordIndex {
	var index wordIndex
	for i, s := range stages {
		if s.GetLineFormat() != nil || s.GetUnpack() != nil || s.GetDecolorize() != nil {
			break
		}
		f := wordFilter{stage: i}
		for _, words := range probe.FilterWords(s.GetLineFilter()) {
			var all []*word
			for _, w := range words {
				all = append(all, &word{Word: w})
				all[len(all)-1].searcher.Reset(w.Text, w.Fold)
			}
			f.alternatives = append(f.alternatives, all)
		}
		if f.alternatives != nil {
			index.filters = append(index.filters, f)
		}
	}
	return index
}

func (index *wordIndex) enter(c *chunk.Chunk) {
	index.form = -1
	for _, f := range index.filters {
		for _, words := range f.alternatives {
			for _, w := range words {
				w.inText, w.inColumns = unknown, zeroed(w.inColumns, len(c.Columns))
			}
		}
	}
}

// MayPass reports whether any row of a page can have the words that the line filters need.
func (s *Sieve) MayPass(page *chunk.Page) (bool, error) {
	index := &s.words
	if index.form != page.Form {
		index.form, index.barring = page.Form, nil
		for i := 0; i < len(index.filters) && index.barring == nil; i++ {
			if passes, err := s.mayPassFilter(&index.filters[i], &s.chunk.Forms[page.Form]); err != nil {
				return false, err
			} else if !passes {
				index.barring = &index.filters[i]
			}
		}
	}
	if index.barring != nil {
		s.decided[index.barring.stage] += int64(page.Rows)
	}
	return index.barring == nil, nil
}

func (s *Sieve) mayPassFilter(f *wordFilter, form *chunk.Form) (bool, error) {
alternatives:
	for _, words := range f.alternatives {
		for _, w := range words {
			if held, err := s.mayHold(form, w); err != nil {
				return false, err
			} else if !held {
				continue alternatives
			}
		}
		return true, nil
	}
	return false, nil
}

func (s *Sieve) mayHold(form *chunk.Form, w *word) (bool, error) {
	if w.inText == unknown {
		w.inText = known(w.searcher.Holds(s.chunk.Text))
	}
	if w.inText == present && slices.ContainsFunc(form.Text, w.searcher.Holds) {
		return true, nil
	}
	for _, i := range form.Slots[:len(form.Text)-1] {
		if w.inColumns[i] == unknown {
			col := &s.chunk.Columns[i]
			held := w.searcher.Possible(&col.Bytes, col.MaxLen)
			if held && col.Kind == chunk.Text {
				values, err := s.reader.Values(i)
				if err == nil {
					held, err = values.MayContain(w.Text, w.Fold)
				}
				if err != nil {
					return false, err
				}
			}
			w.inColumns[i] = known(held)
		}
		if w.inColumns[i] == present {
			return true, nil
		}
	}
	return false, nil
}
