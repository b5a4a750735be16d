package read

import (
	"context"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/query"
)

// DefaultLimit is the size of a page if the request names none.
const DefaultLimit = 100

// rowOverheadBytes is a row's two messages, and its share of the answer made from it.
const rowOverheadBytes = 400

// A LogRequest asks for the entries of a log query.
type LogRequest struct {
	Query *logql.LogQuery
	Range
	// Limit is the most entries to return. 0 means all.
	Limit   int
	Forward bool
	// After, if set, leaves out the entries up to this place.
	After *planv1.Place
	// Interval, if set, skips entries closer than this to the last one returned.
	Interval  time.Duration
	LinesOnly bool
}

// Resume makes the request go on from a cursor, if there is one.
func (q *LogRequest) Resume(cursor string) error {
	c, err := decodePlace(cursor)
	q.After = c.GetAfter()
	if r := c.GetRange(); r != nil {
		q.Range = Range{r.GetStart(), r.GetEnd()}
	}
	return err
}

// CursorAfter returns the cursor that resumes the request after a row. It holds
// the range, which "since" would otherwise move between pages.
func (q *LogRequest) CursorAfter(row *scanv1.Row) string {
	return EncodeCursor(&queryv1.Cursor{After: row.GetPlace(), Range: &queryv1.CursorRange{Start: q.Start, End: q.End}})
}

// Export passes the request's entries to emit in order, holding none of them.
func (r *Reader) Export(ctx context.Context, q LogRequest, emit func([]*scanv1.Row) error) (Stats, error) {
	return r.run(ctx, func(runner *query.Runner, o query.Options) (query.Stats, error) {
		return runner.Logs(ctx, q.Query, query.LogParams{
			Start: q.Start, End: q.End, Limit: int64(q.Limit), Forward: q.Forward, After: q.After,
			Interval: q.Interval, LinesOnly: q.LinesOnly, Options: o,
		}, emit)
	})
}

// Page is Logs with the cursor of the next page, which is "" if there is none.
// The limit must be above zero.
func (r *Reader) Page(ctx context.Context, q LogRequest) (rows []*scanv1.Row, next string, stats Stats, err error) {
	q.Limit++ // the extra row shows whether a next page exists
	if rows, stats, err = r.Logs(ctx, q); len(rows) == q.Limit {
		rows = rows[:len(rows)-1]
		next = q.CursorAfter(rows[len(rows)-1])
	}
	return rows, next, stats, err
}

// Logs returns the request's entries.
func (r *Reader) Logs(ctx context.Context, q LogRequest) ([]*scanv1.Row, Stats, error) {
	var rows []*scanv1.Row
	account := budget.From(ctx)
	stats, err := r.Export(ctx, q, func(batch []*scanv1.Row) error {
		size := 0
		for _, row := range batch {
			size += RowBytes(row)
		}
		rows = append(rows, batch...)
		return account.Grow(int64(size))
	})
	if err != nil {
		return nil, stats, err
	}
	return rows, stats, nil
}

// RowBytes estimates the memory that a row takes.
func RowBytes(row *scanv1.Row) int {
	return rowOverheadBytes + len(row.GetLine()) + len(row.GetStream()) + len(row.GetMetadata()) + len(row.GetParsed())
}

// CutRows splits off the first rows that fit in maxBytes, and at least one if
// there are any. Streams send these as one message.
func CutRows(rows []*scanv1.Row, maxBytes int) (first, rest []*scanv1.Row) {
	for i, row := range rows {
		if maxBytes -= RowBytes(row); maxBytes < 0 && i > 0 {
			return rows[:i], rows[i:]
		}
	}
	return rows, nil
}
