package sieve

import (
	"math/bits"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/engine/probe"
)

const (
	// A memo has a place for every code of a dictionary up to this size.
	maxMemoBits = 15
	// Numbers cluster, so a small memo catches most repeats.
	numberMemoBits = 11
)

// A memo remembers a function's results by key, in a direct-mapped table.
type memo[T any] struct {
	bits   int
	tags   []uint64 // the key's upper bits plus one, or 0
	values []T
}

// A memoKey names a function of one column, or stream label, with constant text around it.
type memoKey struct {
	function             any
	column               int
	label, before, after string
}

// memos holds the memos of one chunk, which its forms share.
type memos[T any] struct {
	byKey map[memoKey]*memo[T]
	spare []*memo[T]
}

func (ms *memos[T]) reset() {
	for _, m := range ms.byKey {
		ms.spare = append(ms.spare, m)
	}
	clear(ms.byKey)
}

func (ms *memos[T]) get(s *Sieve, function any, e probe.Expr, p *printer) *memo[T] {
	key, size := memoKey{function, -1, p.label, e.Text[0], e.Text[1]}, bits.Len(uint(len(s.streams)))
	if p.column != nil {
		if key.column, size = s.form.Slots[e.Refs[0]], numberMemoBits; p.column.Dict {
			size = bits.Len(uint(p.column.Count))
		}
	}
	if m := ms.byKey[key]; m != nil {
		return m
	}
	if ms.byKey == nil {
		ms.byKey = map[memoKey]*memo[T]{}
	}
	m := pop(&ms.spare)
	m.bits = min(max(size, 1), maxMemoBits)
	m.tags, m.values = zeroed(m.tags, 1<<m.bits), sized(m.values, 1<<m.bits)
	ms.byKey[key] = m
	return m
}

// pop takes the last item of a list, or makes one.
func pop[T any](list *[]*T) *T {
	if len(*list) == 0 {
		return new(T)
	}
	last := (*list)[len(*list)-1]
	*list = (*list)[:len(*list)-1]
	return last
}

// A function is something to compute of an expression's text. Its id is equal for equal functions.
type function[T any] struct {
	id    any
	apply func(string) T
	memos *memos[T]
}

// ofKeys fills dst with the function of an expression of one ref, for each of some keys.
func (f function[T]) ofKeys(s *Sieve, e probe.Expr, keys []int64, dst []T) error {
	p, err := s.printerOf(e.Refs[0])
	if err != nil {
		return err
	}
	m := f.memos.get(s, f.id, e, &p)
	mask := uint64(len(m.tags) - 1)
	for i, key := range keys {
		at, tag := uint64(key)&mask, uint64(key)>>(m.bits&63)+1
		if m.tags[at] != tag {
			if s.text, err = p.append(append(s.text[:0], e.Text[0]...), key); err != nil {
				return err
			}
			s.text = append(s.text, e.Text[1]...)
			m.tags[at], m.values[at] = tag, f.apply(alias.String(s.text))
		}
		dst[i] = m.values[at]
	}
	return nil
}

// ofRows fills dst with the function of any expression, for each of the rows.
func (f function[T]) ofRows(s *Sieve, e probe.Expr, rows []uint16, dst []T) error {
	if len(e.Refs) == 1 {
		keys, err := s.keysOf(e.Refs[0], rows)
		if err != nil {
			return err
		}
		return f.ofKeys(s, e, keys, dst)
	}
	if err := s.spell(e.Refs, rows); err != nil {
		return err
	}
	for i := range rows {
		text, err := s.speller.join(e.Text, i)
		if err != nil {
			return err
		}
		dst[i] = f.apply(text)
	}
	return nil
}
