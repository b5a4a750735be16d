package read

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/services/federator/internal/readtest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var everyApp = must(logql.ParseLogQuery(`{app=~".+"}`))

func lines(rows ...*scanv1.Row) string {
	var out []string
	for _, row := range rows {
		out = append(out, string(row.GetLine()))
	}
	return strings.Join(out, " ")
}

// tangle returns a reader, and its rows in order. They share few timestamps, and
// one stream's labels are part of another's.
func tangle(t *testing.T) (*Reader, []*scanv1.Row) {
	store, rng := readtest.New(), rand.New(rand.NewPCG(5, 6))
	streams := []labels.Set{labels.FromStrings("app", "a"), labels.FromStrings("app", "a", "pod", "p"), labels.FromStrings("app", "a", "zone", "\xff"), labels.FromStrings("app", "bb")}
	for i := range 30 {
		store.Push(streams[rng.IntN(len(streams))], entry.Entry{Time: rng.Int64N(3), Line: fmt.Sprint(i, "a")}, entry.Entry{Time: rng.Int64N(3), Line: fmt.Sprint(i, "b")})
	}
	r := New(store, nil)
	all, _, err := r.Logs(t.Context(), LogRequest{Query: everyApp, Range: AllTime, Forward: true})
	return r, must(all, err)
}

func TestPagesJoinUpAndKeepTheirRange(t *testing.T) {
	r, want := tangle(t)
	for _, forward := range []bool{true, false} {
		for _, limit := range []int{1, 7, 30, 60, 61} {
			var got []*scanv1.Row
			pages := 0
			for cursor, span := "", AllTime; pages == 0 || cursor != ""; pages, span = pages+1, (Range{}) {
				q := LogRequest{Query: everyApp, Range: span, Limit: limit, Forward: forward}
				resumeErr := q.Resume(cursor)
				rows, next, _, err := r.Page(t.Context(), q)
				got, cursor = append(got, must(rows, errors.Join(resumeErr, err))...), next
			}
			if lines(got...) != lines(want...) || pages != (len(want)+limit-1)/limit {
				t.Errorf("forward %v, limit %d: %d pages of %s", forward, limit, pages, lines(got...))
			}
		}
		slices.Reverse(want)
	}
}

func TestContextIsASliceOfTheOrder(t *testing.T) {
	r, all := tangle(t)
	for _, row := range all {
		own := slices.DeleteFunc(slices.Clone(all), func(other *scanv1.Row) bool { return string(other.GetStream()) != string(row.GetStream()) })
		for query, order := range map[*logql.LogQuery][]*scanv1.Row{nil: own, everyApp: all} {
			cursor := EncodeCursor(&queryv1.Cursor{After: row.GetPlace()})
			n, i := must(r.Context(t.Context(), ContextRequest{Cursor: cursor, Before: 3, After: 2, Query: query})), slices.Index(order, row)
			got := []string{lines(n.Before...), lines(n.Entry), lines(n.After...)}
			if want := []string{lines(order[max(0, i-3):i]...), lines(row), lines(order[i+1 : min(len(order), i+3)]...)}; !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	}
	q := ContextRequest{Cursor: EncodeCursor(&queryv1.Cursor{After: all[0].GetPlace()}), After: 2, Query: must(logql.ParseLogQuery(`{app="bb"}`))}
	if n := must(r.Context(t.Context(), q)); n.Entry != nil || len(n.After) != 2 {
		t.Errorf("in another stream: %v and %d after", n.Entry, len(n.After))
	}
}

func TestFieldsAreNamedAsQueriesNameThem(t *testing.T) {
	store := readtest.New()
	store.Push(labels.FromStrings("app", "a"),
		entry.Entry{Time: 1, Line: `{"n":1,"took":"0","app":"x","a":{"b-c":true},"list":[1],"id":"7"}`, Metadata: labels.FromStrings("id", "9")},
		entry.Entry{Time: 2, Line: `n=2.5 took=3m size=4KB odd=1`},
		entry.Entry{Time: 3, Line: `n=2.5 size=512 odd=n/a`},
		entry.Entry{Time: 4, Line: `hello there`})
	fields, sampled, err := New(store, nil).Fields(t.Context(), must(logql.ParseLogQuery(`{app="a"} | json | pattern "hello <who>"`)), AllTime, 10)
	var got []string
	for _, f := range must(fields, err) {
		got = append(got, fmt.Sprint(f.Name, " ", strings.TrimPrefix(f.Type().String(), "FIELD_TYPE_"), " ", f.Parsers == nil, f.Parsers, f.JSONPath, f.Lines, f.TopValues(1)))
	}
	want := []string{
		"a_b_c BOOLEAN false [json] [a b-c] 1 [true]",
		"app_extracted STRING false [json] [app] 1 [x]",
		"id INT true [] [] 1 [9]",
		"id_extracted INT false [json] [id] 1 [7]",
		"n FLOAT false [json logfmt] [n] 3 [2.5]",
		"odd STRING false [logfmt] [] 2 [1]",
		"size BYTES false [logfmt] [] 2 [4KB]",
		"took DURATION false [json logfmt] [took] 2 [0]",
		"who STRING false [] [] 1 [there]",
	}
	if !slices.Equal(got, want) || sampled != 4 {
		t.Errorf("from %d lines:\n%s", sampled, strings.Join(got, "\n"))
	}
}

func TestParserErrorsAreNotFields(t *testing.T) {
	store := readtest.New()
	store.Push(labels.FromStrings("app", "a"), entry.Entry{Time: 1, Line: `{"n":1,"o":` + strings.Repeat(`{"a":`, 2000) + "1" + strings.Repeat("}", 2001)})
	fields, _, err := New(store, nil).Fields(t.Context(), must(logql.ParseLogQuery(`{app="a"}`)), AllTime, 10)
	if len(must(fields, err)) != 1 || fields[0].Name != "n" {
		t.Errorf("got %d fields, of which the first is %s; want only n", len(fields), fields[0].Name)
	}
}

func TestAnswersAreChargedToTheBudget(t *testing.T) {
	r, _ := tangle(t)
	for name, ask := range map[string]func(context.Context) error{
		"logs": func(ctx context.Context) error {
			_, _, err := r.Logs(ctx, LogRequest{Query: everyApp, Range: AllTime})
			return err
		},
		"streams":  func(ctx context.Context) error { _, err := r.Streams(ctx, AllTime, nil); return err },
		"patterns": func(ctx context.Context) error { _, err := r.Patterns(ctx, nil, AllTime, 1, 1); return err },
		"volumes": func(ctx context.Context) error {
			_, _, err := r.Volumes(ctx, VolumeRequest{Range: AllTime})
			return err
		},
	} {
		ctx, release := budget.NewPool(1<<20, 100).Open(t.Context())
		if err := ask(ctx); fault.KindOf(err) != fault.TooLarge {
			t.Errorf("%s: got %v", name, err)
		}
		release()
	}
}

func TestALaggingScanMarksTheAnswer(t *testing.T) {
	for until, want := range map[int64]time.Time{5: time.Unix(0, 5), math.MaxInt64: {}} {
		r := New(scan.Func(func(_ context.Context, _ *scanv1.ScanRequest, emit scan.Emit) error {
			return emit(&scanv1.ScanResponse{CompleteUntil: until})
		}), nil)
		if _, stats, err := r.Logs(t.Context(), LogRequest{Query: everyApp, Range: AllTime}); err != nil || !stats.CompleteUntil.Equal(want) {
			t.Errorf("got %v, %v; want %v", stats.CompleteUntil, err, want)
		}
	}
}

func TestRanges(t *testing.T) {
	const s = int64(time.Second)
	at := func(seconds int64) *time.Time { return new(time.Unix(seconds, 0)) }
	for _, c := range []struct {
		start, end *time.Time
		since      string
		want       Range
	}{
		{nil, nil, "", Range{6400 * s, 10000 * s}},
		{nil, at(500), "1m30s", Range{410 * s, 500 * s}},
		{nil, at(20000), "10s", Range{9990 * s, 20000 * s}},
		{at(7), nil, "ignored", Range{7 * s, 10000 * s}},
		{at(-1e11), at(1e11), "", AllTime},
	} {
		if got, err := NewRange(c.start, c.end, c.since, *at(10000)); got != c.want || err != nil {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
	for text, want := range map[string]time.Duration{"": 5 * time.Second, "0.5": 500 * time.Millisecond, "2m": 2 * time.Minute, "0": 0, "-1": 0, "NaN": 0, "1e30": 0, "1.5s": 0} {
		if got, err := (Range{0, 1400 * s}).Step(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("step %q: got %v, %v", text, got, err)
		}
	}
}

func FuzzDecodeCursor(f *testing.F) {
	f.Add(EncodeCursor(&queryv1.Cursor{Sent: []int64{1, 2}, Range: &queryv1.CursorRange{End: 9}}))
	f.Add("not a cursor")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := DecodeCursor(text)
		if err != nil && !errors.Is(err, ErrCursor) {
			t.Fatal(err)
		}
		if proto.Size(c) > 0 && !proto.Equal(c, must(DecodeCursor(EncodeCursor(c)))) {
			t.Fatalf("%v does not survive", c)
		}
	})
}
