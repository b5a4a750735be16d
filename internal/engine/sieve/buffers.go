package sieve

import (
	"slices"

	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

// Buffers is a sieve's scratch space, worth keeping between queries. The zero value is ready.
type Buffers struct {
	// Valid for one call of Sift.
	lists lists

	// Valid for one page.
	vectors  []vector
	segments []segment

	// Valid for one chunk.
	verdictMemos memos[stage.Verdict]
	numberMemos  memos[float64]
	finds        map[findKey]*find
	groupings    map[string]*grouping
	spare        []*grouping

	// Valid until the next use.
	searcher         column.Searcher
	speller          speller
	ints, decoded    []int64
	ids, touched     []uint32
	counts           []int32 // all zero between uses
	numbers, ordered []float64
	bounds           []int
	text, key        []byte
	keys             []labels.Set // in key
	named            []int32      // their series
}

// lists hands out the row lists and verdicts of one call of Sift, which may nest to any depth.
type lists struct {
	rows     arena[uint16]
	verdicts arena[stage.Verdict]
}

func (l *lists) reset() { l.rows.reset(); l.verdicts.reset() }

type arena[T any] struct{ buf []T }

func (a *arena[T]) reset() { a.buf = a.buf[:0] }

// take returns n items of no particular value.
func (a *arena[T]) take(n int) []T {
	if n > cap(a.buf)-len(a.buf) {
		// Earlier items stay where they are. The size is capped, since a query of many steps should not leave a large buffer behind.
		a.buf = make([]T, 0, max(n, 16*chunk.MaxPageRows))
	}
	a.buf = a.buf[:len(a.buf)+n]
	return a.buf[len(a.buf)-n:]
}

// giveBack returns the last n items taken.
func (a *arena[T]) giveBack(n int) { a.buf = a.buf[:len(a.buf)-n] }

// sized returns buf with length n and no particular content.
func sized[T any](buf []T, n int) []T { return slices.Grow(buf[:0], n)[:n] }

// zeroed returns buf as n zeros.
func zeroed[T any](buf []T, n int) []T {
	buf = sized(buf, n)
	clear(buf)
	return buf
}

func (b *Buffers) forgetPage(runs int) {
	b.vectors = sized(b.vectors, runs)
	for i := range b.vectors {
		v := &b.vectors[i]
		v.hasSmall, v.hasInts, v.gathered = false, false, false
	}
	b.segments = b.segments[:0]
}

func (b *Buffers) forgetChunk() {
	b.verdictMemos.reset()
	b.numberMemos.reset()
	clear(b.finds)
	for _, g := range b.groupings {
		b.spare = append(b.spare, g)
	}
	clear(b.groupings)
}

var everyRow = func() (rows [chunk.MaxPageRows]uint16) {
	for i := range rows {
		rows[i] = uint16(i)
	}
	return rows
}()

// Span returns the rows from lo up to hi. The caller must not change them.
func Span(lo, hi int) []uint16 { return everyRow[lo:hi:hi] }
