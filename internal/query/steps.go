package query

import (
	"math"
	"time"

	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/fault"
)

// MaxSteps is the most points that a range query may ask for in each series.
const MaxSteps = 1_000_000

var errTimeRange = fault.Invalid.Errorf("the query reaches outside the years 1678 to 2262, which nanosecond times can hold")

// steps are the times at which a query is evaluated.
type steps struct {
	first, step int64 // step is 0 in an instant query
	count       int
}

func (s steps) time(i int) int64 { return s.first + int64(i)*s.step }

func (s steps) instant() bool { return s.step == 0 }

// alignSteps rounds the start down and the end up to multiples of the step, so
// that a dashboard's points stay where they are as its range slides.
func alignSteps(p MetricParams) (steps, error) {
	step := int64(p.Step)
	switch {
	case step == 0:
		return steps{first: p.End, count: 1}, nil
	case step < 0:
		return steps{}, fault.Invalid.Errorf("the step is negative")
	case p.End < p.Start:
		return steps{}, errBackwards
	}
	first, firstOK := subtract(p.Start, agg.Phase(p.Start, step))
	last, lastOK := subtract(p.End, (agg.Phase(p.End, step)-step)%step)
	if !firstOK || !lastOK {
		return steps{}, errTimeRange
	}
	gaps := uint64(last-first) / uint64(step)
	if gaps >= MaxSteps {
		enough := time.Duration(uint64(last-first)/(MaxSteps-2)).Truncate(time.Millisecond) + time.Millisecond
		return steps{}, fault.Invalid.Errorf("a step of %s passes the limit of %d points per series: use %s or more, or a shorter range", p.Step, MaxSteps, enough)
	}
	return steps{first: first, step: step, count: int(gaps) + 1}, nil
}

// subtract returns a - b, and false if that overflows.
func subtract(a, b int64) (int64, bool) {
	d := a - b
	return d, d < a == (b > 0)
}

// windows places the steps' windows in time. It returns the end of the first,
// and the range [start, end) that they cover.
func (s steps) windows(width, offset time.Duration) (firstEnd, start, end int64, err error) {
	firstEnd, firstOK := subtract(s.first, int64(offset))
	lastEnd, lastOK := subtract(s.time(s.count-1), int64(offset))
	if !firstOK || !lastOK || lastEnd == math.MaxInt64 {
		return 0, 0, 0, errTimeRange
	}
	start, ok := subtract(firstEnd, int64(width)-1)
	if !ok {
		start = math.MinInt64
	}
	return firstEnd, start, lastEnd + 1, nil
}
