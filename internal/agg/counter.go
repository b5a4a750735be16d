package agg

import "time"

// counterRates reads POINTS cells, which are single samples in the total order.
func (w *reader) counterRates() {
	value := func(at int) float64 { return w.t.values[w.cells[at]] }
	// lost is what the counter had reached if it was reset just before at.
	lost := func(at int) float64 {
		if at > 0 && value(at) < value(at-1) {
			return value(at - 1)
		}
		return 0
	}
	var resets exactSum
	move := func(at int, sign int64) {
		var one exactSum
		one.add(lost(at))
		resets.merge(&one, sign)
	}
	w.slide(move, func(s span) float64 {
		move(s.from, -1) // a reset before the first sample lies outside the window
		increase := value(s.to-1) - value(s.from) + resets.value()
		move(s.from, 1)
		return w.extrapolate(s, increase)
	})
}

// extrapolate turns the increase between a window's first and last samples into
// a rate for the whole window. It reaches to an edge if that is about one
// sampling interval away, and otherwise takes the series to begin or end half
// an interval out. It never reaches back to where the counter would be negative.
func (w *reader) extrapolate(s span, increase float64) float64 {
	const nearIntervals = 1.1
	seconds := func(ns int64) float64 { return time.Duration(ns).Seconds() }
	first, last := w.cells[s.from], w.cells[s.to-1]
	end, width := w.FirstEnd+int64(s.step)*w.t.grid.step, w.t.grid.width
	sampled := seconds(w.t.places[last].Time - w.t.places[first].Time)
	if sampled == 0 {
		return 0
	}
	toStart, toEnd := seconds(width-(end-w.t.places[first].Time)), seconds(end-w.t.places[last].Time)
	if start := w.t.values[first]; increase > 0 && start >= 0 {
		toStart = min(toStart, sampled*(start/increase))
	}
	interval, covered := sampled/float64(s.to-s.from-1), sampled
	for _, gap := range [...]float64{toStart, toEnd} {
		if gap >= interval*nearIntervals {
			gap = interval / 2
		}
		covered += gap
	}
	return increase * (covered / sampled) / seconds(width)
}
