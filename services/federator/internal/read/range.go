package read

import (
	"math"
	"strconv"
	"time"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/logql"
)

const (
	defaultSince = time.Hour
	// defaultSteps is how many steps a range is cut into if no step is given.
	defaultSteps = 250
)

// A Range is the times [Start, End), in nanoseconds since the Unix epoch.
type Range struct{ Start, End int64 }

// AllTime is the widest range.
var AllTime = Range{math.MinInt64, math.MaxInt64}

// NewRange fills in the bounds that are nil: the end is now, and the start lies
// since (an hour, if empty) before the earlier of the end and now.
func NewRange(start, end *time.Time, since string, now time.Time) (Range, error) {
	r := Range{End: Nanos(now)}
	if end != nil {
		r.End = Nanos(*end)
	}
	if start != nil {
		r.Start = Nanos(*start)
	} else {
		back, err := Duration("since", since, defaultSince)
		if err != nil {
			return Range{}, err
		}
		r.Start = shift(min(r.End, Nanos(now)), -back)
	}
	if r.End < r.Start {
		return Range{}, fault.Invalid.Errorf("end (%s) is before start (%s)", spell(r.End), spell(r.Start))
	}
	return r, nil
}

// OpenStart returns the start of a range that has no end, as NewRange fills it in.
func OpenStart(start *time.Time, since string, now time.Time) (int64, error) {
	r, err := NewRange(start, new(time.Unix(0, AllTime.End)), since, now)
	return r.Start, err
}

// Step reads the step of a query over the range. If text is empty it is a 250th
// of the range, in whole seconds.
func (r Range) Step(text string) (time.Duration, error) {
	seconds := uint64(r.End-r.Start) / uint64(defaultSteps*time.Second)
	step, err := Duration("step", text, time.Duration(max(1, seconds))*time.Second)
	if err == nil && step == 0 {
		err = fault.Invalid.Errorf("step must be above zero")
	}
	return step, err
}

// Duration reads the named parameter, which is a LogQL duration or a number of
// seconds, and not negative. Empty text gives the fallback.
func Duration(name, text string, fallback time.Duration) (time.Duration, error) {
	if text == "" {
		return fallback, nil
	}
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 && seconds*1e9 < math.MaxInt64 {
		return time.Duration(math.Round(seconds * 1e9)), nil
	}
	d, err := logql.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fault.Invalid.Errorf("%s: %.64q is not a duration such as 90s, 1h30m or 7d", name, text)
	}
	return d, nil
}

// Nanos is t.UnixNano, held at the ends of its range instead of wrapping, so
// that a bound in the year 1 or 9999 means what its writer meant.
func Nanos(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }

// shift is t + d, held likewise.
func shift(t int64, d time.Duration) int64 { return Nanos(time.Unix(0, t).Add(d)) }

func spell(t int64) string { return time.Unix(0, t).UTC().Format(time.RFC3339Nano) }
