package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/internal/stripe"
)

const (
	orderlyRows   = 40_000
	orderlyChunks = 10
)

var wholeHour = query.MetricParams{Start: epoch, End: epoch + int64(time.Hour), Step: time.Minute}

// orderly returns an hour of well-behaved lines, and their ids.
func orderly() ([]row, []string) {
	g := &generator{Rand: rand.New(rand.NewPCG(1, 3))}
	kinds := []string{templates[0], strings.Replace(templates[7], "${time}", `"${time}"`, 1), templates[9], templates[10]}
	rows := make([]row, orderlyRows)
	for i := range rows {
		r := &rows[i]
		r.stream, r.Time, r.Offset = streams[i%3], epoch+1+int64(i)*int64(time.Hour)/orderlyRows, int64(i)
		r.Line = placeholder.ReplaceAllStringFunc(pick(g, kinds), func(m string) string { return g.value(m[2:len(m)-1], r.Time) })
		r.Metadata = labels.FromStrings(labels.Level, "info")
	}
	return rows, g.ids
}

func stored(t *testing.T, rows []row) Input {
	t.Helper()
	return Input{Sections: []*stripe.Section{sectionOf(t, rows, len(rows)/orderlyChunks)}}
}

func parse(t *testing.T, text string) logql.Expr {
	t.Helper()
	expr, err := logql.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return expr
}

// Falling back to the plain path is always right, so only the statistics can show that a shortcut is lost.
func TestOrdinaryQueriesTakeShortcuts(t *testing.T) {
	rows, ids := orderly()
	runner := runnerOf(Config{}, stored(t, rows))
	onColumns := func(s query.Stats) bool { return s.GetRowsPlain() == 0 && s.GetRowsMatched() > 0 }
	for text, holds := range map[string]func(query.Stats) bool{
		`{app="shop"} |= "` + ids[5] + `"`:       func(s query.Stats) bool { return s.GetChunksSkipped() >= orderlyChunks-2 && onColumns(s) },
		`{app="shop"} |= "` + ids[5][9:27] + `"`: onColumns,
		`{app="shop"} |= "OutOfMemoryError"`:     func(s query.Stats) bool { return s.GetChunksSkipped() == orderlyChunks },
		`{app="shop"}`:                           func(s query.Stats) bool { return s.GetRows() < orderlyRows/4 },
		`sum by (zone, detected_level) (count_over_time({app="shop"} | drop __error__ [1m]))`:                  func(s query.Stats) bool { return s.GetChunksCounted() == orderlyChunks },
		`sum by (status) (count_over_time({app="shop"} | json | logfmt | drop __error__ [1m]))`:                onColumns,
		`sum by (pod) (count_over_time({app="shop"} |~ "(?i)from [0-9.]+ port 1\\d\\b" [1m]))`:                 onColumns,
		`sum by (user) (sum_over_time({app="shop"} | logfmt | status >= 500 | unwrap duration(took) [1m]))`:    onColumns,
		`sum by (s) (count_over_time({app="shop"} |= "GET" | pattern "<_>\" <s> <_>" [1m]))`:                   onColumns,
		`sum by (city) (count_over_time({app="shop"} | regexp "city=(?P<city>[a-z]+)" [1m]))`:                  onColumns,
		`max_over_time({app="shop"} | regexp " port (?P<port>\\d+) " | unwrap port [1m]) by ()`:                onColumns,
		`sum by (u) (count_over_time({app="shop"} |= "ts=" | logfmt | label_format u="{{upper .user}}" [1m]))`: onColumns,
	} {
		logs := query.LogParams{Start: wholeHour.Start, End: wholeHour.End, Limit: 100}
		if _, stats := answer(t, runner, parse(t, text), logs, wholeHour); !holds(stats) {
			t.Errorf("%s: %v", text, stats)
		}
	}
}

func TestASlidRangeReadsOnlyTheNewPart(t *testing.T) {
	rows, _ := orderly()
	in := stored(t, rows)
	cached, fresh := runnerOf(Config{PartialCacheMiB: 8}, in), runnerOf(Config{}, in)
	expr := parse(t, `sum by (status) (count_over_time({app="shop"} |= "ts=" | logfmt [5m]))`)
	for slide := range int64(10) {
		p := query.MetricParams{Start: epoch + (10+slide)*int64(time.Minute), End: epoch + (45+slide)*int64(time.Minute), Step: time.Minute}
		got, stats := answer(t, cached, expr, query.LogParams{}, p)
		want, _ := answer(t, fresh, expr, query.LogParams{}, p)
		if d := difference(got, want); d != "" {
			t.Fatalf("slid by %d: %s", slide, d)
		}
		if read := stats.GetChunks() - stats.GetChunksCached(); slide > 0 && read > 2 {
			t.Errorf("slid by %d: read %d chunks, want only the one or two at the end", slide, read)
		}
	}
}

func TestFieldCaseQ6_AQueryOverItsMemoryFailsAlone(t *testing.T) {
	rows, _ := orderly()
	runner, pool := runnerOf(Config{}, stored(t, rows)), budget.NewPool(4<<20, 1<<20)
	run := func(text string) error {
		ctx, done := pool.Open(t.Context())
		defer done()
		_, _, err := runner.Metric(ctx, parse(t, text), wholeHour)
		return err
	}
	const sum = `sum_over_time({app="shop"} |= "order" | json | unwrap ms [5m])`
	for range 6 { // the pool would run out if a failure kept its memory
		if err := run("topk(50, " + sum + " + " + sum + ")"); fault.KindOf(err) != fault.TooLarge || !strings.Contains(err.Error(), "query memory limit of 1 MiB") {
			t.Fatalf("a series per line gave %v", err)
		}
		if err := run("sum(" + sum + ")"); err != nil {
			t.Fatal(err)
		}
	}
}

// inEachTier runs a plan over the rows as a head and as chunks.
func inEachTier(t *testing.T, rows []row, plan *planv1.Plan, check func(tier string, got []*scanv1.ScanResponse)) {
	t.Helper()
	for tier, in := range map[string]Input{"head": {Heads: []*chunk.Rows{headOf(rows)}}, "chunks": stored(t, rows)} {
		var got []*scanv1.ScanResponse
		err := New(Config{}).Run(t.Context(), &scanv1.ScanRequest{Plan: plan}, in, func(r *scanv1.ScanResponse) error {
			got = append(got, r)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		check(tier, got)
	}
}

func TestStreamsAreThoseWithARowInTheRange(t *testing.T) {
	rows, _ := orderly()
	for i := range rows {
		rows[i].stream = labels.FromStrings("app", "shop", "pod", fmt.Sprint(i/700+i%2))
	}
	for _, span := range [][2]int{{0, orderlyRows - 1}, {4100, 4101}, {3990, 13_000}, {7, 7}} {
		want := map[labels.Set]bool{}
		for _, r := range rows[span[0]:span[1]] {
			want[r.stream] = true
		}
		plan := &planv1.Plan{Start: rows[span[0]].Time, End: rows[span[1]].Time, Output: &planv1.Plan_Streams{Streams: &planv1.Streams{}}}
		inEachTier(t, rows, plan, func(tier string, responses []*scanv1.ScanResponse) {
			got := map[labels.Set]bool{}
			for _, r := range responses {
				for _, stream := range r.GetStreams() {
					got[labels.View(stream)] = true
				}
			}
			if !maps.Equal(got, want) {
				t.Errorf("%s, rows %v: got %v, want %v", tier, span, got, want)
			}
		})
	}
}

func TestPatternsCountEveryRowAndWorkAsFilters(t *testing.T) {
	rows, _ := orderly()
	plan := &planv1.Plan{Start: rows[100].Time, End: wholeHour.End, Output: &planv1.Plan_Patterns{Patterns: &planv1.Patterns{Step: int64(time.Minute)}}}
	runner := runnerOf(Config{}, stored(t, rows))
	inEachTier(t, rows, plan, func(tier string, responses []*scanv1.ScanResponse) {
		var total int64
		for _, r := range responses {
			for _, p := range r.GetPatterns() {
				for _, n := range p.GetCounts() {
					total += n
				}
				logs := query.LogParams{Start: plan.GetStart(), End: plan.GetEnd(), Limit: 1}
				if found, _ := answer(t, runner, parse(t, fmt.Sprintf(`{app="shop"} |> %q`, p.GetText())), logs, wholeHour); len(found) == 0 {
					t.Errorf("%s: no line matches %s", tier, p.GetText())
				}
			}
		}
		if total != orderlyRows-100 {
			t.Errorf("%s: the patterns count %d rows, want %d", tier, total, orderlyRows-100)
		}
	})
}

func TestArrivalsPickRows(t *testing.T) {
	rows, _ := orderly()
	plan := &planv1.Plan{
		Start: epoch, End: wholeHour.End, Output: &planv1.Plan_Rows{Rows: &planv1.Rows{Forward: true}},
		Arrivals: []*planv1.ArrivalRange{{Start: 3999, End: 4002}, {Partition: 1, End: orderlyRows}},
	}
	inEachTier(t, rows, plan, func(tier string, responses []*scanv1.ScanResponse) {
		var got []int64
		for _, r := range responses {
			for _, row := range r.GetRows() {
				got = append(got, entry.PlaceOf(row.GetPlace()).Offset)
			}
		}
		if want := []int64{3999, 4000, 4001}; !slices.Equal(got, want) {
			t.Errorf("%s: got offsets %v, want %v", tier, got, want)
		}
	})
}
