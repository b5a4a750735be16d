package agg

import (
	"cmp"
	"iter"
	"slices"

	"github.com/kerflog/kerf/internal/labels"
)

// An ordering lists a table's cells by series and then time.
type ordering struct {
	cells []int32
	ends  []int32 // where each series' cells end
}

func (o *ordering) of(id int32) []int32 {
	if id == 0 {
		return o.cells[:o.ends[0]]
	}
	return o.cells[o.ends[id-1]:o.ends[id]]
}

// order sorts the cells by series with a counting sort. Within a series they
// are usually in order already.
func (t *Table) order() ordering {
	o := ordering{cells: make([]int32, len(t.cells)), ends: make([]int32, len(t.series))}
	for i := range t.cells {
		o.ends[t.cells[i].series]++
	}
	var start int32
	for id, n := range o.ends {
		o.ends[id], start = start, start+n
	}
	for i := range t.cells {
		end := &o.ends[t.cells[i].series]
		o.cells[*end] = int32(i)
		*end++
	}
	for id := range o.ends {
		if cells := o.of(int32(id)); len(cells) > 1 {
			t.sortByTime(cells)
		}
	}
	return o
}

func (t *Table) sortByTime(cells []int32) {
	if t.has.places {
		slices.SortFunc(cells, func(a, b int32) int { return t.places[a].Compare(t.places[b]) })
		return
	}
	for i := 1; i < len(cells); i++ {
		if t.cells[cells[i-1]].bucket > t.cells[cells[i]].bucket {
			slices.SortFunc(cells, func(a, b int32) int { return cmp.Compare(t.cells[a].bucket, t.cells[b].bucket) })
			return
		}
	}
}

// A Cell is one series' totals in one bucket.
type Cell struct {
	Series labels.Set
	Bucket int64 // its last nanosecond
	Count  int64
	Sum    float64 // 0 under COUNT
}

// Cells yields the cells of a COUNT or SUM table, series by series and in order of time.
func (t *Table) Cells() iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		for _, c := range t.order().cells {
			out := Cell{Series: t.key(t.cells[c].series), Bucket: t.cells[c].bucket, Count: t.cells[c].count}
			if t.has.sums {
				out.Sum = t.sums[c].value()
			}
			if !yield(out) {
				return
			}
		}
	}
}
