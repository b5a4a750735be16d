package sieve

import (
	"slices"
	"strings"

	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine/probe"
	"github.com/kerflog/kerf/internal/stage"
)

// unicodeEscape starts the only escape that can stand for a letter or digit.
const unicodeEscape = `\u`

// An ID is a rare word that every row in the result has in its line or
// metadata, perhaps behind escapes. Looking for it first spares the pages
// without it from being compiled for, or rebuilt.
type ID struct {
	Word  string
	Stage int // the filter that needs it
}

func holding(word string) *probe.Predicate {
	return &probe.Predicate{Needle: word, Exact: true, Check: func(value string) stage.Verdict {
		if strings.Contains(value, word) {
			return stage.Yes
		}
		return stage.No
	}}
}

// mayHoldID reports whether any of the rows can have the sieve's id.
func (s *Sieve) mayHoldID(rows []uint16) (bool, error) {
	for _, p := range s.idTests {
		inText := func(text string) bool { return strings.Contains(text, p.Needle) }
		if slices.ContainsFunc(s.form.Text, inText) || slices.ContainsFunc(s.form.Metadata, func(item chunk.Item) bool { return inText(item.Value) }) {
			return true, nil
		}
		for ref := range s.form.Slots {
			if col := s.columnOf(ref); len(p.Needle) > col.MaxLen || !col.Bytes.HasAll(p.Needle) {
				continue
			}
			v, err := s.judgeLeaf(&probe.Cond{Value: probe.Expr{Text: bare, Refs: []probe.Ref{ref}}, Predicate: p}, rows)
			if err != nil || v.all == stage.Yes || slices.Contains(v.each, stage.Yes) {
				return true, err
			}
		}
	}
	return false, nil
}
