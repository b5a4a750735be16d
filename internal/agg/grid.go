// Package agg computes aggregates over time that come out the same, bit for
// bit, however the samples are ordered and split.
//
// A metric query asks for windows (t - range, t] at regular steps. The edges of
// all windows cut time into buckets (a [Grid]), so that a sample belongs to one
// bucket however much the windows overlap. A [Table] keeps a state per series
// and bucket, called a cell. Tables next to the data send their cells on as
// Partial messages, the table of whoever asked merges them, and [Table.Windows]
// slides over its cells to give the points.
//
// Merging is associative and commutative because no state rounds: sums are
// exact, first and last follow the total order of entries, and quantiles keep
// every sample. Rounding happens once, when a window is read.
package agg

import (
	"math"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
)

// A Grid cuts time into buckets at the edges of a query's windows.
type Grid struct {
	step, width int64
	// The windows' right and left edges, modulo step. Working with phases keeps
	// every intermediate value small, whatever the times.
	endPhase, startPhase int64
}

// NewGrid returns the grid that g describes. A step or range below one
// nanosecond counts as one.
func NewGrid(g *planv1.Grid) Grid {
	step, width := max(g.GetStep(), 1), max(g.GetRange(), 1)
	end := Phase(g.GetOrigin(), step)
	return Grid{step: step, width: width, endPhase: end, startPhase: Phase(end-width%step, step)}
}

// Phase returns how far t lies past the last multiple of step at or before it.
func Phase(t, step int64) int64 {
	phase := t % step
	if phase < 0 {
		phase += step
	}
	return phase
}

// Bucket returns the last nanosecond of the bucket that holds t. Covered is
// false in a gap that no window includes.
func (g Grid) Bucket(t int64) (last int64, covered bool) {
	phase := Phase(t, g.step)
	toEnd, toStart := g.distance(phase, g.endPhase), g.distance(phase, g.startPhase)
	last = t + min(toEnd, toStart)
	if last < t {
		last = math.MaxInt64
	}
	return last, toEnd < g.width
}

// distance returns the time from one phase forward to another.
func (g Grid) distance(from, to int64) int64 {
	if to < from {
		return to - from + g.step
	}
	return to - from
}
