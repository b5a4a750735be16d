package query

import (
	"context"
	"errors"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/logql"
)

// LogParams says which entries of a log query to return.
type LogParams struct {
	// The range is [Start, End), in nanoseconds since the Unix epoch.
	Start, End int64
	// Limit is the most entries to return; 0 means all.
	Limit int64
	// Forward returns the oldest first.
	Forward bool
	// After, if set, resumes past the place of an entry that was returned before.
	After *planv1.Place
	// Interval keeps an entry only if it is at least this far from the last one
	// kept. The limit counts the entries that are kept.
	Interval time.Duration
	// LinesOnly says that the caller reads no labels of the rows.
	LinesOnly bool
	Options   Options
}

var (
	errBackwards = fault.Invalid.Errorf("the end of the time range is before its start")
	// errEnough stops a scan that has given all that is wanted.
	errEnough = errors.New("enough rows")
)

// Logs emits the entries of a log query in batches, in the total order or its
// reverse. No batch is empty, and emit owns each.
func (r *Runner) Logs(ctx context.Context, q *logql.LogQuery, p LogParams, emit func([]*scanv1.Row) error) (Stats, error) {
	if err := p.validate(); err != nil || p.Start == p.End {
		return new(scanv1.Stats), err
	}
	rows := &planv1.Rows{Limit: p.Limit, Forward: p.Forward, After: p.After, LinesOnly: p.LinesOnly}
	if p.Interval > 0 {
		rows.Limit, emit = 0, thinned(p, emit)
	}
	plan := &planv1.Plan{Selector: q.Selector, Stages: q.Stages, Start: p.Start, End: p.End, Output: &planv1.Plan_Rows{Rows: rows}}
	stats, err := r.Scan(ctx, plan, p.Options, func(resp *scanv1.ScanResponse) error {
		if len(resp.GetRows()) == 0 {
			return nil
		}
		return emit(resp.GetRows())
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return stats, err
}

func (p *LogParams) validate() error {
	switch {
	case p.End < p.Start:
		return errBackwards
	case p.Limit < 0:
		return fault.Invalid.Errorf("the limit is negative")
	case p.Interval < 0:
		return fault.Invalid.Errorf("the interval is negative")
	}
	return nil
}

// thinned applies p's interval, and then its limit, to the rows on their way to emit.
func thinned(p LogParams, emit func([]*scanv1.Row) error) func([]*scanv1.Row) error {
	last, started, count := p.After.GetTime(), p.After != nil, int64(0)
	full := func() bool { return p.Limit > 0 && count == p.Limit }
	return func(rows []*scanv1.Row) error {
		var kept []*scanv1.Row
		for _, row := range rows {
			t := row.GetPlace().GetTime()
			if !full() && (!started || uint64(max(t, last)-min(t, last)) >= uint64(p.Interval)) {
				kept, last, started, count = append(kept, row), t, true, count+1
			}
		}
		if len(kept) > 0 {
			if err := emit(kept); err != nil {
				return err
			}
		}
		if full() {
			return errEnough
		}
		return nil
	}
}
