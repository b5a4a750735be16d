package agg

import (
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
)

// partialBytes is the encoded size at which a Partial is closed. The cell that
// crosses it may add a block of samples, and still leaves it under 4 MiB.
const partialBytes = 3 << 20

// Partials emits the table's cells in messages of under 4 MiB each, and none if
// it is empty. The table stays usable. Label sets and samples are shared with
// the messages, not copied.
func (t *Table) Partials(emit func(*scanv1.Partial) error) error {
	if t.err != nil || len(t.cells) == 0 {
		return t.err
	}
	for rest := t.order().cells; len(rest) > 0; {
		n := t.fit(rest)
		p := t.partial(rest[:n])
		rest = rest[n:]
		p.More = float32(len(rest)) / float32(n)
		if err := emit(p); err != nil {
			return err
		}
	}
	return nil
}

// fit returns how many of the ordered cells go in the next Partial.
func (t *Table) fit(cells []int32) int {
	const seriesOverhead = 6
	first := t.cells[cells[0]].series
	keyStart, size := t.keyStart(first), 0
	for n, c := range cells {
		id := t.cells[c].series
		if n > 0 && size+t.series[id].keyEnd-keyStart+int(id-first)*seriesOverhead > partialBytes {
			return n
		}
		size += t.encodedBytes(c)
	}
	return len(cells)
}

// encodedBytes bounds the size of a cell on the wire.
func (t *Table) encodedBytes(c int32) int {
	const plain, place = 18, 56
	switch {
	case t.has.squares:
		return plain + t.sums[c].encodedBytes() + t.squares[c].encodedBytes()
	case t.has.sums:
		return plain + t.sums[c].encodedBytes()
	case t.has.places:
		return plain + place + len(t.places[c].Stream) + len(t.places[c].Datacenter)
	case t.has.blocks:
		return plain + 8*len(t.blocks[c])
	}
	return plain
}

func (s *exactSum) encodedBytes() int {
	const pair, residue = 16, 48
	if s.residue == nil {
		return pair
	}
	return pair + residue + 8*(len(s.residue.terms)+len(s.residue.huge))
}

// partial encodes ordered cells.
func (t *Table) partial(cells []int32) *scanv1.Partial {
	first, last := t.cells[cells[0]].series, t.cells[cells[len(cells)-1]].series
	start := t.keyStart(first)
	p := &scanv1.Partial{
		Keys:       slices.Clip(t.keys[start:t.series[last].keyEnd]),
		KeyLengths: make([]uint32, last-first+1),
		CellCounts: make([]uint32, last-first+1),
		Buckets:    make([]int64, len(cells)),
	}
	for i, s := range t.series[first : last+1] {
		p.KeyLengths[i], start = uint32(s.keyEnd-start), s.keyEnd
	}
	for i, c := range cells {
		p.CellCounts[t.cells[c].series-first]++
		p.Buckets[i] = t.cells[c].bucket
	}
	t.encodeStates(p, cells)
	return p
}

func (t *Table) encodeStates(p *scanv1.Partial, cells []int32) {
	if t.has.counts {
		p.Counts = gather(cells, func(c int32) int64 { return t.cells[c].count })
	}
	if t.has.sums {
		p.Sums = encodeSums(t.sums, cells)
	}
	if t.has.squares {
		p.Squares = encodeSums(t.squares, cells)
	}
	if t.has.values {
		p.Values = gather(cells, func(c int32) float64 { return t.values[c] })
	}
	if t.has.places {
		p.Places = gather(cells, func(c int32) *planv1.Place { return t.places[c].Fill(new(planv1.Place)) })
	}
	if t.has.blocks {
		p.Blocks = gather(cells, func(c int32) *scanv1.Block { return &scanv1.Block{Values: slices.Clip(t.blocks[c])} })
	}
}

func gather[T any](cells []int32, state func(c int32) T) []T {
	column := make([]T, len(cells))
	for i, c := range cells {
		column[i] = state(c)
	}
	return column
}

func encodeSums(sums []exactSum, cells []int32) *scanv1.Sums {
	m := &scanv1.Sums{High: make([]float64, len(cells)), Low: make([]float64, len(cells))}
	for i, c := range cells {
		m.High[i], m.Low[i] = sums[c].high, sums[c].low
		if r := sums[c].residue; r != nil {
			m.Residues = append(m.Residues, &scanv1.Residue{
				Cell: uint32(i), Terms: slices.Clone(r.terms), HugeTerms: slices.Clone(r.huge),
				Nans: r.nans, PositiveInfinities: r.positive, NegativeInfinities: r.negative,
			})
		}
	}
	return m
}
