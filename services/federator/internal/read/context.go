package read

import (
	"context"
	"math"
	"slices"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/scan"
)

// A ContextRequest asks for the lines around the entry that a cursor names.
type ContextRequest struct {
	Cursor        string
	Before, After int
	// Query picks the neighbours. Nil means the entry's own stream.
	Query *logql.LogQuery
	// Within bounds the search on each side, unless it is 0.
	Within time.Duration
}

// A Neighbourhood is an entry and the lines around it, oldest first.
type Neighbourhood struct {
	Before, After []*scanv1.Row
	// Entry is nil if it is not among the query's lines.
	Entry *scanv1.Row
	Stats Stats
}

// Context returns the neighbours of an entry. It walks the total order from the
// entry's place, so lines that share its timestamp keep their sides.
func (r *Reader) Context(ctx context.Context, q ContextRequest) (Neighbourhood, error) {
	began := time.Now()
	cursor, err := decodePlace(q.Cursor)
	if err != nil || cursor == nil {
		return Neighbourhood{}, ErrCursor
	}
	place, span := entry.PlaceOf(cursor.GetAfter()), AllTime
	if q.Within > 0 {
		span = Range{shift(place.Time, -q.Within), shift(shift(place.Time, q.Within), 1)}
	}
	w := &contextWalk{reader: r, query: q.Query, stats: new(scanv1.Stats)}
	if w.ownStream = q.Query == nil; w.ownStream {
		w.query = &logql.LogQuery{Selector: selectorOf(place)}
	}

	var n Neighbourhood
	if q.Before > 0 {
		older := LogRequest{Range: Range{span.Start, shift(place.Time, 1)}, Limit: q.Before, After: cursor.GetAfter()}
		if n.Before, err = w.walk(ctx, older); err != nil {
			return n, err
		}
		slices.Reverse(n.Before)
	}
	newer := LogRequest{Range: Range{place.Time, span.End}, Limit: q.After + 1, Forward: true, After: justBefore(place).Fill(new(planv1.Place))}
	if n.After, err = w.walk(ctx, newer); err != nil {
		return n, err
	}
	if len(n.After) > 0 && entry.PlaceOf(n.After[0].GetPlace()) == place {
		n.Entry, n.After = n.After[0], n.After[1:]
	}
	n.After = n.After[:min(len(n.After), q.After)]
	n.Stats = Stats{Stats: w.stats, Elapsed: time.Since(began)}
	return n, nil
}

// A contextWalk reads neighbours on either side of a place.
type contextWalk struct {
	reader    *Reader
	query     *logql.LogQuery
	ownStream bool
	stats     *scanv1.Stats
}

// walk runs q with the walk's query. A selector made of a stream's labels also
// picks streams that have more labels, so when it meets one of those it rules
// out the extra labels and reads again.
func (w *contextWalk) walk(ctx context.Context, q LogRequest) ([]*scanv1.Row, error) {
	for q.Query = w.query; ; {
		rows, stats, err := w.reader.Logs(ctx, q)
		scan.AddStats(w.stats, stats.Stats)
		if err != nil || !w.ownStream {
			return rows, err
		}
		extra := w.extraLabels(rows)
		if len(extra) == 0 {
			return rows, nil
		}
		for _, name := range extra {
			w.query.Selector = append(w.query.Selector, &planv1.Matcher{Name: name, Op: planv1.Op_OP_EQUAL})
		}
	}
}

func (w *contextWalk) extraLabels(rows []*scanv1.Row) []string {
	streams := make([]labels.Set, len(rows))
	for i, row := range rows {
		streams[i] = labels.View(row.GetPlace().GetStream())
	}
	return slices.DeleteFunc(LabelNames(streams), func(name string) bool { return Tests(w.query.Selector, name) })
}

// selectorOf picks a place's stream in its own datacenter.
func selectorOf(place entry.Place) []*planv1.Matcher {
	stream := place.Stream
	if place.Datacenter != "" {
		stream = stream.Merge(labels.FromStrings(labels.Datacenter, place.Datacenter))
	}
	var selector []*planv1.Matcher
	for name, value := range stream.All() {
		selector = append(selector, &planv1.Matcher{Name: name, Op: planv1.Op_OP_EQUAL, Value: []byte(value)})
	}
	return selector
}

// justBefore returns the greatest place below p.
func justBefore(p entry.Place) entry.Place {
	if p.Rank--; p.Rank == math.MaxUint32 {
		if p.Partition--; p.Partition == math.MaxUint32 {
			p.Offset--
		}
	}
	return p
}
