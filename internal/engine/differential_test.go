package engine

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/internal/stripe"
)

var seeds = flag.Uint64("seeds", 12, "data sets to compare the column and plain paths on")

var (
	fields  = []string{"status", "status", "user", "user", "ms", "ms", "msg", "city", "o_city", "took", "id", "code", "pod", "pod_extracted", "status_extracted", "user_extracted", "zone", "ok", "paris", "x", "detected_level", "__error__"}
	parsers = []string{
		"json", "json", "json", "logfmt", "logfmt", "logfmt", "unpack", "logfmt --strict", "logfmt --keep-empty", "logfmt status, x=\"user\"",
		`json x="o.city", status`, `json x="tags[0]", user="tags"`, `json x="o", ms`, `json | line_format "{{.log}}" | json`, `json | logfmt | drop __error__, __error_details__`,
		"pattern `<_>\" <status> <ms> <_>`", "pattern `<x> <user> <_>`", "pattern `ts=<_> msg=\"<msg>\" status=<status> <_>`", "pattern `<_>0<x>`", "pattern `<user>=<x>`", "pattern `{<x>,<user>\":\"`",
		"regexp `city=(?P<city>[a-z]+)`", "regexp `status\\W+(?P<status>\\d)(?P<x>.)?`", "regexp `^(?P<user>\\S+) `", "regexp `\\b(?P<ms>\\d+\\.\\d+)s?$`",
		"regexp `(took|ms)=(?P<ms>[0-9.]+)`", "regexp `^(?P<x>\\S+) .*\" (?P<status>\\d+) (?P<ms>\\w+?)\\b`", "regexp `(?P<x>\\d+)(?P<user>\\D*)`", "regexp `\"(?P<user>[^\"]*)\",(?P<x>.*)`",
	}
	rewrites = []string{
		`line_format "{{.user}}{{.status}} {{.msg}}"`, `line_format "a={{.user}} b=\"{{.msg}}\""`, `line_format "{\"x\":\"{{.user}}\",\"ms\":{{.status}}}"`, `line_format "{{upper .user}} {{__line__ | trunc 5}}"`,
		`line_format "{{__timestamp__ | unixEpoch}}"`, `label_format x=user`, `label_format zone=status, x="{{.ms}}0"`, `label_format x="{{lower .user}}"`, `label_format x="{{div 6 (int .status)}}"`,
		`drop user, zone`, `drop status="200"`, `drop __error__`, `keep status, user=~"p.*", ms`, `decolorize`,
	}
	regexes = []string{`(?i)timeout|deadlock`, `(?i)kelvin`, `5\d\d`, `port \d{4}\b`, `^\{`, `s$`, `from [0-9.]+ port 1`, `[^ -~]`, `status.{1,3}[45]0`, `\bfailed\b`, `(?s)a.*\n`, `x?`, `ホ.ル`}
)

// needle returns a text that often occurs: an id, a part of one, or any stretch of a line.
func (g *generator) needle(rows []row) string {
	text := pick(g, rows).Line
	if g.IntN(4) == 0 && len(g.ids) > 0 {
		if text = pick(g, g.ids); g.IntN(2) == 0 {
			return text
		}
	}
	start := g.IntN(len(text) + 1)
	return text[start:min(len(text), start+1+g.IntN(1<<g.IntN(6)))]
}

func (g *generator) lineFilter(rows []row) string {
	op := pick(g, []string{"|=", "|=", "|=", "!=", "|~", "|~", "!~", "|>", "!>"})
	test := func() string {
		needle := g.needle(rows)
		switch {
		case op[1] == '~' && g.IntN(2) == 0:
			return strconv.Quote(pick(g, regexes))
		case op[1] == '~':
			return strconv.Quote(pick(g, []string{"", "(?i)"}) + regexp.QuoteMeta(strings.ToValidUTF8(needle, "")))
		case op[1] == '>':
			return strconv.Quote("<_>" + needle + "-"[:g.IntN(2)] + "<_>")
		case g.IntN(10) == 0:
			return strconv.Quote(g.value("ip", 0)[g.IntN(3):])
		case g.IntN(20) == 0:
			return `ip("10.0.1.0/25")`
		}
		return strconv.Quote(needle)
	}
	if g.IntN(5) == 0 {
		return op + " " + test() + " or " + test()
	}
	return op + " " + test()
}

func (g *generator) labelTest(depth int) string {
	name := pick(g, fields)
	switch g.IntN(9) {
	case 0, 1:
		return name + pick(g, []string{"=", "!="}) + strconv.Quote(pick(g, []string{"", "", "200", "paris", "u1", "u17", "5", "007", "1.50", "error", "true", "request done", "east", `say "hi"`, "00112233445566778899aabbccddeeff"}))
	case 2:
		return "id=" + strconv.Quote(pick(g, []string{pick(g, append(g.ids, "")), choices["oddid"][0]}))
	case 3:
		return name + pick(g, []string{"=~", "!~"}) + strconv.Quote(pick(g, []string{"5..", ".+", "(?i)p.*|rome", "u1.*", ""}))
	case 4, 5:
		return name + pick(g, []string{" > ", " >= ", " == ", " != ", " < ", " <= "}) + pick(g, []string{"200", "500", "0", "7", "12.5", "1000"})
	case 6:
		return pick(g, []string{"took > 20ms", "size < 3KB", `user = ip("10.0.0.0/24")`, `x != ip("10.0.1.7")`})
	}
	if depth == 0 {
		return `__error__=""`
	}
	return "(" + g.labelTest(depth-1) + pick(g, []string{" or ", " and "}) + g.labelTest(depth-1) + ")"
}

func (g *generator) logQuery(rows []row) string {
	q := pick(g, []string{`{app="shop"}`, `{app="shop"}`, `{app="shop"}`, `{pod=~"a|404"}`, `{app="shop", zone!="east"}`})
	if g.IntN(3) == 0 {
		q += " " + g.lineFilter(rows)
	}
	if g.IntN(4) > 0 {
		q += " | " + pick(g, parsers)
	}
	for range g.IntN(4) {
		switch g.IntN(7) {
		case 0:
			q += " " + g.lineFilter(rows)
		case 1:
			q += " | " + pick(g, parsers)
		case 2, 3:
			q += " | " + pick(g, rewrites)
		default:
			q += " | " + g.labelTest(2)
		}
	}
	return q
}

func (g *generator) metricQuery(rows []row) string {
	q, window := g.logQuery(rows), pick(g, []string{"[1m]", "[5m]", "[7s]", "[90s]", "[2h]"})
	if g.IntN(5) == 0 {
		q = pick(g, []string{`{app="shop"}`, `{app="shop"} | drop __error__`, `{pod!="b", app="shop"} | detected_level="info"`})
	} else if g.IntN(4) > 0 {
		q += pick(g, []string{` | __error__=""`, " | drop __error__"})
	}
	by := "by (" + pick(g, fields) + ", " + pick(g, fields) + ")"
	unwrap := " | unwrap " + pick(g, []string{"ms", "ms", "status", "code", "x", "duration(took)", "bytes(size)"}) + pick(g, []string{"", ` | __error__=""`, ` | __error__=""`})
	switch g.IntN(8) {
	case 0:
		return fmt.Sprintf("sum(%s(%s %s))", pick(g, []string{"count_over_time", "bytes_over_time"}), q, window)
	case 1, 2, 3:
		return fmt.Sprintf("sum %s (%s(%s %s))", by, pick(g, []string{"count_over_time", "count_over_time", "bytes_over_time"}), q, window)
	case 4:
		return fmt.Sprintf("%s(%s %s)", pick(g, []string{"count_over_time", "bytes_rate"}), q, window)
	case 5:
		return fmt.Sprintf("sum %s (%s(%s%s %s))", by, pick(g, []string{"sum_over_time", "rate_counter"}), q, unwrap, window)
	}
	return fmt.Sprintf("%s%s%s %s) %s", pick(g, []string{"avg_over_time(", "max_over_time(", "first_over_time(", "last_over_time(", "stddev_over_time(", "quantile_over_time(0.9, "}), q, unwrap, window, by)
}

func (g *generator) timeRange() (start, end int64) {
	if g.IntN(2) == 0 {
		return epoch, epoch + 2*int64(time.Hour)
	}
	grain := pick(g, []int64{1, 1e9, 6e10})
	start = epoch + g.Int64N(int64(time.Hour))/grain*grain
	return start, start + g.Int64N(int64(time.Hour))/grain*grain
}

// answer spells out the result of a query, one line per row or series.
func answer(t *testing.T, r *query.Runner, expr logql.Expr, logs query.LogParams, metric query.MetricParams) (lines []string, stats query.Stats) {
	t.Helper()
	var err error
	if q, ok := expr.(*logql.LogQuery); ok {
		stats, err = r.Logs(t.Context(), q, logs, func(rows []*scanv1.Row) error {
			for _, row := range rows {
				lines = append(lines, fmt.Sprintf("%v %q %q %q %q", entry.PlaceOf(row.GetPlace()), row.GetLine(), row.GetStream(), row.GetMetadata(), row.GetParsed()))
			}
			return nil
		})
	} else {
		var result query.Result
		result, stats, err = r.Metric(t.Context(), expr, metric)
		for _, s := range result.Series {
			lines = append(lines, fmt.Sprint(s.Labels, s.Points))
		}
	}
	if fault.KindOf(err) == fault.Invalid {
		return []string{"refused"}, stats
	} else if err != nil {
		t.Fatalf("%s: %v", logql.String(expr), err)
	}
	return lines, stats
}

func difference(got, want []string) string {
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			return fmt.Sprintf("%d items, want %d; item %d is\n  %.500s\nwant\n  %.500s", len(got), len(want), i, got[min(i, len(got)):min(i+1, len(got))], want[min(i, len(want)):min(i+1, len(want))])
		}
	}
	return ""
}

// The column path, indexes, counts and caches over chunks must answer as the plain path does over a head.
func TestColumnPathEqualsPlainPath(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			g := &generator{Rand: rand.New(rand.NewPCG(seed, 1))}
			rows := g.rows(pick(g, []int{400, 2500, 2500, 10_000}))
			sealed := len(rows) * 9 / 10
			columns := runnerOf(Config{PartialCacheMiB: 8}, Input{
				Sections: []*stripe.Section{sectionOf(t, rows[:sealed], sealed/(1+g.IntN(3))+1)},
				Heads:    []*chunk.Rows{headOf(rows[sealed:])},
			})
			reference := runnerOf(Config{PlainOnly: true, Threads: 1}, Input{Heads: []*chunk.Rows{headOf(rows)}})
			var scanned, plain, compared, malformed int64
			for range 200_000 / (len(rows) + 500) {
				text := g.logQuery(rows)
				if g.IntN(2) == 0 {
					text = g.metricQuery(rows)
				}
				expr, err := logql.Parse(text)
				if err != nil {
					malformed++ // a needle may spell a capture, or an ip() may follow the wrong operator
					continue
				}
				compared++
				start, end := g.timeRange()
				logs := query.LogParams{Start: start, End: end, Limit: pick(g, []int64{0, 1, 30, 1000}), Forward: g.IntN(2) == 0}
				metric := query.MetricParams{Start: start, End: end, Step: pick(g, []time.Duration{0, time.Minute, 5 * time.Minute, 77 * time.Second})}
				want, _ := answer(t, reference, expr, logs, metric)
				for range 2 { // the second time from the cache
					got, stats := answer(t, columns, expr, logs, metric)
					if d := difference(got, want); d != "" {
						t.Fatalf("%s\n%+v step %v\n%s", text, logs, metric.Step, d)
					}
					scanned, plain = scanned+stats.GetRows(), plain+stats.GetRowsPlain()
				}
			}
			if plain == scanned || malformed*5 > compared {
				t.Errorf("too little was compared: %d of %d rows on the plain path, %d queries and %d malformed", plain, scanned, compared, malformed)
			}
		})
	}
}

// Pages of any size, in either direction, must give the rows in the total order, each once.
func TestPagingFollowsTheTotalOrder(t *testing.T) {
	for seed := range uint64(6) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 2))}
		rows := g.rows(12_000)
		var want []entry.Place
		for _, r := range rows {
			want = append(want, entry.Place{Time: r.Time, Stream: r.stream, Arrival: r.Arrival})
		}
		slices.SortFunc(want, entry.Place.Compare)
		g.Shuffle(2000, func(i, j int) { rows[i*6], rows[j*6] = rows[j*6], rows[i*6] })
		runner := runnerOf(Config{}, Input{Sections: []*stripe.Section{sectionOf(t, rows[:9000], 4000)}, Heads: []*chunk.Rows{headOf(rows[9000:])}})
		q, _ := logql.ParseLogQuery(`{app="shop"}`)

		p := query.LogParams{Start: epoch, End: epoch + 2*int64(time.Hour), Forward: seed%2 == 0, Limit: []int64{0, 0, 173, 173, 5500, 5500}[seed]}
		var got []entry.Place
		for before := -1; len(got) > before; {
			before = len(got)
			_, err := runner.Logs(t.Context(), q, p, func(rows []*scanv1.Row) error {
				for _, row := range rows {
					got, p.After = append(got, entry.PlaceOf(row.GetPlace())), row.GetPlace()
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		if !p.Forward {
			slices.Reverse(got)
		}
		if !slices.Equal(got, want) {
			t.Errorf("seed %d: got %d rows that are not the %d in the total order", seed, len(got), len(want))
		}
	}
}
