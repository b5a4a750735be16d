package agg

import (
	"errors"
	"iter"
	"math"
	"slices"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
)

// ErrMalformed reports a Partial whose columns do not fit each other or the table's reduction.
var ErrMalformed = errors.New("malformed partial aggregate")

// Merge adds a Partial of the same grid and reduction. It does not change p,
// but may keep its blocks of samples. A nil p is empty.
func (t *Table) Merge(p *scanv1.Partial) error { return t.MergeSince(p, math.MinInt64) }

// MergeSince is Merge for the buckets that end at or after first.
func (t *Table) MergeSince(p *scanv1.Partial, first int64) error {
	if !t.has.fits(p) {
		return ErrMalformed
	}
	if len(p.GetBuckets()) == 0 || t.err != nil {
		return t.err
	}
	t.reserveFor(p)
	var cells []int32 // where each of p's cells went, if residues must follow them
	if len(p.Sums.GetResidues())+len(p.Squares.GetResidues()) > 0 {
		cells = slices.Repeat([]int32{-1}, len(p.Buckets))
	}
	i := 0
	for id, count := range t.seriesOf(p) {
		for end := i + count; i < end; i++ {
			if p.Buckets[i] < first {
				continue
			}
			if t.mergeCell(id, p, i); cells != nil {
				cells[i] = t.series[id].recent
			}
		}
	}
	mergeResidues(t.sums, p.Sums, cells)
	mergeResidues(t.squares, p.Squares, cells)
	return t.err
}

// seriesOf yields the id in t, and the number of cells, of each of p's series.
func (t *Table) seriesOf(p *scanv1.Partial) iter.Seq2[int32, int] {
	return func(yield func(int32, int) bool) {
		var (
			keys [lookupBatch]labels.Set
			ids  [lookupBatch]int32
		)
		rest, counts := p.Keys, p.CellCounts
		for lengths := range slices.Chunk(p.KeyLengths, lookupBatch) {
			for i, length := range lengths {
				keys[i], rest = labels.View(rest[:length]), rest[length:]
			}
			for i, id := range t.AppendSeries(ids[:0], keys[:len(lengths)]) {
				if !yield(id, int(counts[i])) {
					return
				}
			}
			counts = counts[len(lengths):]
		}
	}
}

// reserveFor grows the table at once to the size of p's sender, which it must
// reach whatever the two have in common.
func (t *Table) reserveFor(p *scanv1.Partial) {
	const maxMore, spare = 4, 1.25
	scale := spare
	if p.More > 0 {
		scale *= 1 + min(float64(p.More), maxMore)
	}
	missing := func(have, sent int) int { return max(int(scale*float64(sent))-have, 0) }
	if len(t.series) < len(p.KeyLengths) {
		t.keys = withRoom(t.keys, missing(len(t.keys), len(p.Keys)))
		t.seriesIndex.reserve(missing(len(t.series), len(p.KeyLengths)))
		t.series = withRoom(t.series, missing(len(t.series), len(p.KeyLengths)))
	}
	if len(t.cells) < len(p.Buckets) {
		t.reserveCells(missing(len(t.cells), len(p.Buckets)))
	}
}

func (t *Table) mergeCell(id int32, p *scanv1.Partial, i int) {
	switch bucket := p.Buckets[i]; {
	case t.has.counts:
		c := t.cell(id, bucket)
		t.cells[c].count += p.Counts[i]
		if t.has.sums {
			t.sums[c].add(p.Sums.High[i], p.Sums.Low[i])
		}
		if t.has.squares {
			t.squares[c].add(p.Squares.High[i], p.Squares.Low[i])
		}
	case t.has.places:
		t.AddAt(id, bucket, p.Values[i], entry.PlaceOf(p.Places[i]))
	case t.has.values:
		t.Add(id, bucket, p.Values[i])
	case len(p.Blocks[i].GetValues()) < smallBlockValues:
		t.Add(id, bucket, p.Blocks[i].GetValues()...)
	default:
		// Clipped, the block counts as full, so nothing is ever written to it.
		c := t.newCell(id, bucket)
		t.blocks[c] = slices.Clip(p.Blocks[i].Values)
		t.charge(8 * len(t.blocks[c]))
	}
}

func mergeResidues(sums []exactSum, m *scanv1.Sums, cells []int32) {
	for _, r := range m.GetResidues() {
		c := cells[r.GetCell()]
		if c < 0 {
			continue
		}
		sums[c].mergeResidue(&residue{
			terms: r.GetTerms(), huge: r.GetHugeTerms(),
			nans: r.GetNans(), positive: r.GetPositiveInfinities(), negative: r.GetNegativeInfinities(),
		}, 1)
	}
}

// fits reports whether p is well formed and has exactly the layout's columns.
func (l layout) fits(p *scanv1.Partial) bool {
	cells := len(p.GetBuckets())
	sized := func(used bool) int {
		if used {
			return cells
		}
		return 0
	}
	return (l.cellBytes > 0 || cells == 0) && len(p.GetKeyLengths()) == len(p.GetCellCounts()) &&
		total(p.GetKeyLengths()) == len(p.GetKeys()) && total(p.GetCellCounts()) == cells &&
		len(p.GetCounts()) == sized(l.counts) && len(p.GetValues()) == sized(l.values) &&
		len(p.GetPlaces()) == sized(l.places) && len(p.GetBlocks()) == sized(l.blocks) &&
		sumsFit(p.GetSums(), sized(l.sums)) && sumsFit(p.GetSquares(), sized(l.squares)) &&
		!slices.ContainsFunc(p.GetCounts(), func(n int64) bool { return n <= 0 || n > maxCount })
}

// maxCount is far above any real count, and far enough from overflow that counts can be added.
const maxCount = math.MaxInt64 >> 12

func sumsFit(m *scanv1.Sums, cells int) bool {
	return len(m.GetHigh()) == cells && len(m.GetLow()) == cells &&
		!slices.ContainsFunc(m.GetResidues(), func(r *scanv1.Residue) bool { return int(r.GetCell()) >= cells })
}

func total(sizes []uint32) (sum int) {
	for _, n := range sizes {
		sum += int(n)
	}
	return sum
}

// Absorb moves the cells of other, a table of the same aggregate, into t and
// leaves it released. The ids of t's series stay valid.
func (t *Table) Absorb(other *Table) error {
	if len(t.series) == 0 && t.err == nil {
		*t, *other = *other, *t
		return t.err
	}
	defer other.Release()
	return other.Partials(t.Merge)
}
