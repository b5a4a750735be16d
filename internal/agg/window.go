package agg

import (
	"context"
	"math"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/labels"
)

// A Function turns the samples of a window into a number.
type Function int

// The functions. Min and Max pass over NaN unless there is nothing else.
const (
	Count Function = iota
	Sum
	Mean
	Variance // of the population
	Deviation
	Min
	Max
	First
	Last
	Quantile    // interpolated linearly, with NaN below every number
	CounterRate // per second, allowing for resets and extrapolated as Prometheus's rate is
)

// Reduction returns the state that a table must keep for f.
func (f Function) Reduction() planv1.Reduction {
	return [...]planv1.Reduction{
		Count:       planv1.Reduction_REDUCTION_COUNT,
		Sum:         planv1.Reduction_REDUCTION_SUM,
		Mean:        planv1.Reduction_REDUCTION_SUM,
		Variance:    planv1.Reduction_REDUCTION_VARIANCE,
		Deviation:   planv1.Reduction_REDUCTION_VARIANCE,
		Min:         planv1.Reduction_REDUCTION_MIN,
		Max:         planv1.Reduction_REDUCTION_MAX,
		First:       planv1.Reduction_REDUCTION_FIRST,
		Last:        planv1.Reduction_REDUCTION_LAST,
		Quantile:    planv1.Reduction_REDUCTION_VALUES,
		CounterRate: planv1.Reduction_REDUCTION_POINTS,
	}[f]
}

// A Readout says which windows of a table's grid to read, and how.
type Readout struct {
	// The windows end at FirstEnd and every step after it. The last end must fit an int64.
	FirstEnd int64
	Steps    int

	Function Function
	Quantile float64 // for the function of that name
	Threads  int     // the most cores to use; 0 means all
}

// A Point is the value of one window.
type Point struct {
	Step  int // the window's number, from 0
	Value float64
}

// A span is a window that is not empty: the range [from, to) of a series'
// ordered cells. From one span to the next, neither bound goes back.
type span struct{ step, from, to int }

// checkEvery is how many points pass between looks at the context.
const checkEvery = 1 << 14

// Windows yields, in no particular order, each series that has a sample in one
// of the windows. The points rise by step and leave out empty windows. They are
// yield's to change until it returns; the label set is valid for ever.
//
// The table must keep r.Function's reduction. The time taken does not grow with
// the windows' overlap.
func (t *Table) Windows(ctx context.Context, r Readout, yield func(labels.Set, []Point) error) error {
	if t.err != nil {
		return t.err
	}
	w, order, unchecked := reader{Readout: r, t: t}, t.order(), 0
	for id := range int32(len(t.series)) {
		w.cells = order.of(id)
		if w.findSpans(); len(w.spans) == 0 {
			continue
		}
		if unchecked += len(w.spans); unchecked > checkEvery {
			if err := ctx.Err(); err != nil {
				return err
			}
			unchecked = 0
		}
		if w.reduce(); t.err != nil {
			return t.err
		}
		if err := yield(t.key(id), w.points); err != nil {
			return err
		}
	}
	return nil
}

// A reader computes the windows of one series at a time.
type reader struct {
	Readout
	t      *Table
	cells  []int32
	spans  []span
	points []Point // one per span

	queue     []int
	selectors []selector
}

// findSpans lists the windows that hold a cell, jumping over the others.
// Differences of times are taken unsigned, where they cannot overflow.
func (w *reader) findSpans() {
	w.spans = w.spans[:0]
	cells, step, width := w.t.cells, uint64(w.t.grid.step), uint64(w.t.grid.width)
	for k, from, to := 0, 0, 0; k < w.Steps && from < len(w.cells); k++ {
		end := w.FirstEnd + int64(uint64(k)*step)
		if next := cells[w.cells[from]].bucket; next > end {
			skip := (uint64(next-end)-1)/step + 1
			if skip >= uint64(w.Steps-k) {
				break
			}
			k, end = k+int(skip), end+int64(skip*step)
		}
		for to < len(w.cells) && cells[w.cells[to]].bucket <= end {
			to++
		}
		for from < to && uint64(end-cells[w.cells[from]].bucket) >= width {
			from++
		}
		if from < to {
			w.spans = append(withRoom(w.spans, 1), span{k, from, to})
		}
	}
}

func (w *reader) reduce() {
	w.points = withRoom(w.points[:0], len(w.spans))[:len(w.spans)]
	for i := range w.spans {
		w.points[i].Step = w.spans[i].step
	}
	switch w.Function {
	case Count:
		w.counts()
	case Sum, Mean, Variance, Deviation:
		w.moments()
	case Min, Max:
		w.extremes()
	case First:
		for i, s := range w.spans {
			w.points[i].Value = w.t.values[w.cells[s.from]]
		}
	case Last:
		for i, s := range w.spans {
			w.points[i].Value = w.t.values[w.cells[s.to-1]]
		}
	case Quantile:
		w.quantiles()
	case CounterRate:
		w.counterRates()
	}
}

// slide moves a window over the spans. It calls move with sign 1 for each
// position in cells that enters and -1 for each that leaves, then value.
func (w *reader) slide(move func(at int, sign int64), value func(span) float64) {
	var from, to int
	for i := range w.spans {
		s := &w.spans[i]
		for at := from; at < min(s.from, to); at++ {
			move(at, -1)
		}
		for at := max(s.from, to); at < s.to; at++ {
			move(at, 1)
		}
		w.points[i].Value, from, to = value(*s), s.from, s.to
	}
}

// counts is the commonest function, and so slides without the calls of slide.
func (w *reader) counts() {
	var (
		n        int64
		from, to int
	)
	for i := range w.spans {
		for ; to < w.spans[i].to; to++ {
			n += w.t.cells[w.cells[to]].count
		}
		for ; from < w.spans[i].from; from++ {
			n -= w.t.cells[w.cells[from]].count
		}
		w.points[i].Value = float64(n)
	}
}

// moments slides exact sums, from which a cell can be taken out without a trace.
func (w *reader) moments() {
	var (
		n            int64
		sum, squares exactSum
	)
	move := func(at int, sign int64) {
		c := w.cells[at]
		n += sign * w.t.cells[c].count
		sum.merge(&w.t.sums[c], sign)
		if w.t.has.squares {
			squares.merge(&w.t.squares[c], sign)
		}
	}
	w.slide(move, func(span) float64 {
		switch w.Function {
		case Sum:
			return sum.value()
		case Mean:
			return sum.mean(n)
		case Variance:
			return variance(n, &sum, &squares)
		default:
			return math.Sqrt(variance(n, &sum, &squares))
		}
	})
}

// extremes keeps a queue of the cells that no later cell in the window beats.
func (w *reader) extremes() {
	value := func(at int) float64 { return w.t.values[w.cells[at]] }
	w.queue = withRoom(w.queue[:0], len(w.cells))
	queue := w.queue
	move := func(at int, sign int64) {
		if sign < 0 {
			if queue[0] == at {
				queue = queue[1:]
			}
			return
		}
		for len(queue) > 0 && beats(value(at), value(queue[len(queue)-1]), w.Function == Max) {
			queue = queue[:len(queue)-1]
		}
		queue = append(queue, at)
	}
	w.slide(move, func(span) float64 { return value(queue[0]) })
}
