package rpcapi

import (
	"context"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/services/federator/internal/read"
)

// A unary answer is held whole, as messages and again encoded. These estimate
// what that adds to the values that it is made from.
const (
	pointBytes    = 200
	emptyMapBytes = 400
)

func mapBytes(set labels.Set) int64 { return int64(emptyMapBytes + 4*len(set)) }

func chargeEntries(ctx context.Context, rows []*scanv1.Row) error {
	size := 0
	for _, row := range rows {
		size += 3 * read.RowBytes(row)
	}
	return budget.From(ctx).Grow(int64(size))
}

// hungUp marks the error of a send as the client's doing, not the server's fault.
func hungUp(err error) error { return fault.Canceled.Wrap(err) }

// text returns s with U+FFFD for each byte that is not UTF-8.
func text(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return string([]rune(s))
}

// texts applies text in place.
func texts(list []string) []string {
	for i, s := range list {
		list[i] = text(s)
	}
	return list
}

func mapOf(set labels.Set) map[string]string {
	if set == "" {
		return nil
	}
	m := map[string]string{}
	for name, value := range set.All() {
		m[text(name)] = text(value)
	}
	return m
}

// entriesOf returns the rows as entries, which share the rows' memory. Entries
// with equal label sets share one map.
func entriesOf(rows []*scanv1.Row, linesOnly bool) []*queryv1.Entry {
	known := map[labels.Set]map[string]string{}
	shared := func(encoded []byte) map[string]string {
		set := labels.View(encoded)
		m, ok := known[set]
		if !ok {
			m = mapOf(set)
			known[set] = m
		}
		return m
	}
	out, entries, times := make([]*queryv1.Entry, len(rows)), make([]queryv1.Entry, len(rows)), make([]timestamppb.Timestamp, len(rows))
	cursor := new(queryv1.Cursor)
	for i, row := range rows {
		e, line := &entries[i], alias.String(row.GetLine())
		if e.Time, e.Line = setTime(&times[i], row.GetPlace().GetTime()), text(line); len(e.Line) != len(line) {
			e.LineBytes = row.GetLine()
		}
		if !linesOnly {
			cursor.After = row.GetPlace()
			e.Labels, e.Metadata, e.Parsed = shared(row.GetStream()), shared(row.GetMetadata()), shared(row.GetParsed())
			e.Cursor = read.EncodeCursor(cursor)
		}
		out[i] = e
	}
	return out
}

func seriesOf(ctx context.Context, series []query.Series) ([]*queryv1.Series, error) {
	out := make([]*queryv1.Series, len(series))
	for i, s := range series {
		if err := budget.From(ctx).Grow(mapBytes(s.Labels)); err != nil {
			return nil, err
		}
		points, err := pointsOf(ctx, s.Points, func(p query.Point) (int64, float64) { return p.Time, p.Value })
		if err != nil {
			return nil, err
		}
		out[i] = &queryv1.Series{Labels: mapOf(s.Labels), Points: points}
	}
	return out, nil
}

func pointsOf[T any](ctx context.Context, items []T, point func(T) (int64, float64)) ([]*queryv1.Point, error) {
	if err := budget.From(ctx).Grow(int64(len(items)) * pointBytes); err != nil {
		return nil, err
	}
	out, points, times := make([]*queryv1.Point, len(items)), make([]queryv1.Point, len(items)), make([]timestamppb.Timestamp, len(items))
	for i, item := range items {
		t, value := point(item)
		out[i] = &points[i]
		out[i].Time, out[i].Value = setTime(&times[i], t), value
	}
	return out, nil
}

func timestampOf(nanos int64) *timestamppb.Timestamp {
	return setTime(new(timestamppb.Timestamp), nanos)
}

// setTime fills a timestamp from a slab, where timestamppb.New would allocate.
func setTime(ts *timestamppb.Timestamp, nanos int64) *timestamppb.Timestamp {
	t := time.Unix(0, nanos)
	ts.Seconds, ts.Nanos = t.Unix(), int32(t.Nanosecond())
	return ts
}

func statsOf(s read.Stats) *queryv1.Stats {
	return &queryv1.Stats{
		Elapsed: durationpb.New(s.Elapsed), RowsScanned: s.GetRows(), LineBytesScanned: s.GetLineBytes(),
		RowsMatched: s.GetRowsMatched(), RowsRebuilt: s.GetRowsPlain(), HeadRows: s.GetHeadRows(),
		Chunks: s.GetChunks(), ChunksSkipped: s.GetChunksSkipped(), ChunksCounted: s.GetChunksCounted(),
		RunsRead: s.GetRunsRead(), StoredBytesRead: s.GetBytesRead(),
	}
}

func coverageOf(s read.Stats) *queryv1.Coverage {
	switch {
	case !s.CompleteUntil.IsZero():
		return &queryv1.Coverage{CompleteUntil: timestamppb.New(s.CompleteUntil), Missing: s.Missing}
	case len(s.Missing) > 0:
		return &queryv1.Coverage{Missing: s.Missing}
	}
	return nil
}
