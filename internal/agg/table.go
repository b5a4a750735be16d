package agg

import (
	"context"
	"math"
	"math/bits"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
)

const (
	// seriesBytes is the memory of a series apart from its key.
	seriesBytes = 24 + indexBytes
	// chargeBytes is how much a table takes from its account at a time.
	chargeBytes = 16 << 10

	// A block of samples is copied to grow only while it is below
	// smallBlockValues. After that a full one stays where it is and a new one
	// starts, with room for up to spareBlockValues more than are at hand.
	smallBlockValues = 128
	spareBlockValues = 2048
	maxBlockValues   = 1 << 16
)

// A layout says which columns hold a reduction's state.
type layout struct {
	counts, sums, squares, values, places, blocks bool
	// The memory of one cell, with the slack of slices that double.
	cellBytes int
}

var layouts = map[planv1.Reduction]layout{
	planv1.Reduction_REDUCTION_COUNT:    {counts: true, cellBytes: 40},
	planv1.Reduction_REDUCTION_SUM:      {counts: true, sums: true, cellBytes: 80},
	planv1.Reduction_REDUCTION_VARIANCE: {counts: true, sums: true, squares: true, cellBytes: 200},
	planv1.Reduction_REDUCTION_MIN:      {values: true, cellBytes: 56},
	planv1.Reduction_REDUCTION_MAX:      {values: true, cellBytes: 56},
	planv1.Reduction_REDUCTION_FIRST:    {values: true, places: true, cellBytes: 144},
	planv1.Reduction_REDUCTION_LAST:     {values: true, places: true, cellBytes: 144},
	planv1.Reduction_REDUCTION_POINTS:   {values: true, places: true, cellBytes: 144},
	planv1.Reduction_REDUCTION_VALUES:   {blocks: true, cellBytes: 80},
}

// A Table holds one state per series and bucket. Its memory follows the cells
// in use and is charged to the context's budget account. It belongs to one
// goroutine.
//
// The reductions that keep every sample spread a bucket over several cells: a
// cell per block for VALUES, and a cell per sample for POINTS.
type Table struct {
	grid      Grid
	reduction planv1.Reduction
	has       layout

	keys        []byte // only ever appended to, so Partials and results can share it
	series      []series
	seriesIndex index
	fetched     int // takes what fetch reads, or the compiler would drop the reads

	cells []cell
	// The index covers cells[:indexed]. It catches up only when a series goes
	// back in time, so a table that is filled in order never builds it.
	cellIndex index
	indexed   int

	// Columns of state beside cells; those that the layout lacks stay empty.
	sums, squares []exactSum
	values        []float64
	places        []entry.Place
	blocks        [][]float64
	names         map[string]string // one copy of each string in places

	account         *budget.Account
	charged, credit int
	err             error
}

type series struct {
	keyEnd int
	newest int32 // the cell of the latest bucket
	recent int32 // the cell used last, or -1
}

type cell struct {
	bucket int64
	count  int64
	series int32
}

// NewTable returns an empty table for a's grid and reduction.
func NewTable(ctx context.Context, a *planv1.Aggregate) *Table {
	return &Table{grid: NewGrid(a.GetGrid()), reduction: a.GetReduction(), has: layouts[a.GetReduction()], account: budget.From(ctx)}
}

// Err returns the budget's refusal, if there was one. The table still takes
// samples after it, so check it between batches.
func (t *Table) Err() error { return t.err }

// Release empties the table and gives its memory back to the account. Partials
// and label sets that came from it stay valid.
func (t *Table) Release() {
	t.account.Shrink(int64(t.charged))
	*t = Table{grid: t.grid, reduction: t.reduction, has: t.has, account: t.account, err: t.err}
}

func (t *Table) charge(bytes int) {
	if t.credit -= bytes; t.credit < 0 {
		t.borrow()
	}
}

func (t *Table) borrow() {
	bytes := chargeBytes - t.credit
	t.charged, t.credit = t.charged+bytes, chargeBytes
	if err := t.account.Grow(int64(bytes)); t.err == nil {
		t.err = err
	}
}

// cell returns a series' cell for a bucket, making it if need be.
func (t *Table) cell(id int32, bucket int64) int32 {
	s := &t.series[id]
	switch next := s.recent + 1; {
	case s.recent >= 0 && t.cells[s.recent].bucket == bucket:
	case s.recent < 0 || bucket > t.cells[s.newest].bucket:
		return t.newCell(id, bucket)
	case int(next) < len(t.cells) && t.cells[next].bucket == bucket && t.cells[next].series == id:
		s.recent = next
	default:
		s.recent = t.seekCell(id, bucket)
	}
	return s.recent
}

func (t *Table) seekCell(id int32, bucket int64) int32 {
	t.cellIndex.reserve(len(t.cells) - t.indexed)
	t.charge((len(t.cells) - t.indexed) * indexBytes)
	for ; t.indexed < len(t.cells); t.indexed++ {
		c := &t.cells[t.indexed]
		if s, hash := t.cellSlot(c.series, c.bucket); s.next == 0 {
			t.cellIndex.fill(s, hash, int32(t.indexed))
		}
	}
	if s, _ := t.cellSlot(id, bucket); s.next != 0 {
		return s.next - 1
	}
	return t.newCell(id, bucket)
}

func (t *Table) cellSlot(id int32, bucket int64) (*slot, uint32) {
	high, low := bits.Mul64(uint64(bucket)^uint64(id)*0x9e3779b97f4a7c15, 0xd6e8feb86659fd93)
	hash := uint32(high ^ low ^ low>>32)
	return t.cellIndex.find(hash, func(c int32) bool { return t.cells[c].bucket == bucket && t.cells[c].series == id }), hash
}

func (t *Table) newCell(id int32, bucket int64) int32 {
	c := len(t.cells)
	if c == cap(t.cells) {
		t.reserveCells(1)
	}
	t.cells = append(t.cells, cell{bucket: bucket, series: id})
	t.charge(t.has.cellBytes)
	s := &t.series[id]
	if s.recent < 0 || bucket > t.cells[s.newest].bucket {
		s.newest = int32(c)
	}
	s.recent = int32(c)
	return s.recent
}

// reserveCells makes room for n more cells. The state columns are kept as long
// as the capacity of cells, so a new cell finds a zero state waiting.
func (t *Table) reserveCells(n int) {
	t.cells = withRoom(t.cells, n)
	size := cap(t.cells)
	extend(&t.sums, t.has.sums, size)
	extend(&t.squares, t.has.squares, size)
	extend(&t.values, t.has.values, size)
	extend(&t.places, t.has.places, size)
	extend(&t.blocks, t.has.blocks, size)
}

func extend[T any](column *[]T, used bool, size int) {
	if used && len(*column) < size {
		*column = append(make([]T, 0, size), *column...)[:size]
	}
}

// Count adds n samples under COUNT.
func (t *Table) Count(series int32, bucket, n int64) {
	if n > 0 {
		c := t.cell(series, bucket)
		t.cells[c].count += n
	}
}

// AddTotal adds, under SUM, n whole numbers that come to sum.
func (t *Table) AddTotal(series int32, bucket, n, sum int64) {
	if n > 0 {
		c := t.cell(series, bucket)
		t.cells[c].count += n
		t.sums[c].add(float64(sum&^math.MaxUint32), float64(sum&math.MaxUint32)) // each half fits a float
	}
}

// Add adds samples under COUNT, SUM, VARIANCE, MIN, MAX or VALUES. It does not keep the slice.
func (t *Table) Add(series int32, bucket int64, values ...float64) {
	if len(values) == 0 {
		return
	}
	c := t.cell(series, bucket)
	switch {
	case t.has.sums:
		t.sums[c].add(values...)
		if t.has.squares {
			t.squares[c].addSquares(values)
		}
	case t.has.blocks:
		t.keep(c, values)
	case t.has.values:
		best := t.values[c]
		if t.cells[c].count == 0 {
			best = math.NaN()
		}
		greatest := t.reduction == planv1.Reduction_REDUCTION_MAX
		for _, x := range values {
			if beats(x, best, greatest) {
				best = x
			}
		}
		t.values[c] = best
	}
	t.cells[c].count += int64(len(values))
}

// beats reports whether x replaces best as the greatest or least sample. NaN
// loses to every number, and -0 is less than 0, so that order cannot matter.
func beats(x, best float64, greatest bool) bool {
	switch {
	case x > best:
		return greatest
	case x < best:
		return !greatest
	case x == best:
		return math.Signbit(x) != greatest
	}
	return !math.IsNaN(x)
}

// keep appends samples to a cell's block.
func (t *Table) keep(c int32, values []float64) {
	for len(values) > 0 {
		block := t.blocks[c]
		if len(block) == cap(block) {
			size := min(max(len(values), min(2*len(block), spareBlockValues)), maxBlockValues)
			if len(block) < smallBlockValues {
				block = append(make([]float64, 0, len(block)+size), block...)
			} else {
				id := t.cells[c].series
				full := t.newCell(id, t.cells[c].bucket)
				t.blocks[full], t.series[id].recent = block, c
				block = make([]float64, 0, size)
			}
			t.charge(8 * size)
		}
		n := min(cap(block)-len(block), len(values))
		t.blocks[c], values = append(block, values[:n]...), values[n:]
	}
}

// AddAt adds a sample under FIRST, LAST or POINTS. It does not keep at's strings.
func (t *Table) AddAt(series int32, bucket int64, value float64, at entry.Place) {
	var c int32
	if t.reduction == planv1.Reduction_REDUCTION_POINTS {
		c = t.newCell(series, bucket)
	} else if c = t.cell(series, bucket); t.cells[c].count > 0 {
		if later := at.Compare(t.places[c]) > 0; later != (t.reduction == planv1.Reduction_REDUCTION_LAST) {
			return
		}
	}
	held := &t.places[c]
	at.Stream = labels.Set(t.intern(string(at.Stream), string(held.Stream)))
	at.Datacenter = t.intern(at.Datacenter, held.Datacenter)
	t.cells[c].count, t.values[c], *held = 1, value, at
}

// intern returns the table's own copy of s, which is often likely.
func (t *Table) intern(s, likely string) string {
	if s == likely {
		return likely
	}
	own, ok := t.names[s]
	if !ok {
		if t.names == nil {
			t.names = map[string]string{}
		}
		own = strings.Clone(s)
		t.names[own] = own
		t.charge(seriesBytes + len(s))
	}
	return own
}
