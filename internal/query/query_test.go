package query_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/tenant"
)

var atOneMinute = query.MetricParams{End: int64(time.Minute)}

func storeOf(shards ...[]record) *store { return &store{shards: shards} }

func wantAnswer(ctx context.Context, t *testing.T, s scan.Scanner, text, want string) {
	t.Helper()
	if got, err := answer(ctx, s, text, atOneMinute); got != want || err != nil {
		t.Errorf("%s gives error %v and\n%s\nwant\n%s", text, err, got, want)
	}
}

func logLines(ctx context.Context, t *testing.T, s scan.Scanner, p query.LogParams) string {
	t.Helper()
	q, err := logql.ParseLogQuery(`{app="a"}`)
	must(t, err)
	var lines []string
	stats, err := query.New(s).Logs(ctx, q, p, func(rows []*scanv1.Row) error {
		for _, row := range rows {
			lines = append(lines, string(row.GetLine()))
		}
		return nil
	})
	if must(t, err); stats.GetRows() < int64(len(lines)) {
		t.Errorf("the statistics count %d rows of %d", stats.GetRows(), len(lines))
	}
	return strings.Join(lines, " ")
}

func TestFieldCaseQ3_DistributedAverage(t *testing.T) {
	records := load(t, nil, `{service="a"}`, "1s ms=10", "2s ms=30", "3s starting")
	for cut := range len(records) {
		wantAnswer(t.Context(), t, storeOf(records[:cut], records[cut:]), `avg_over_time({service="a"} | logfmt | unwrap ms [1m]) by (service)`, `{service="a"} 20`)
	}
}

func TestFieldCaseQ4_MetadataTellsEntriesApart(t *testing.T) {
	records := load(t, nil, `{app="a"}`, "1s retry", "1s retry")
	records[0].metadata, records[1].metadata = labels.FromStrings("worker", "a"), labels.FromStrings("worker", "b")
	s := storeOf(records)
	wantAnswer(t.Context(), t, s, `sum(count_over_time({app="a"}[1m]))`, `{} 2`)
	wantAnswer(t.Context(), t, s, `sum by (worker) (count_over_time({app="a"}[1m]))`, "{worker=\"a\"} 1\n{worker=\"b\"} 1")
	if got := logLines(t.Context(), t, s, query.LogParams{End: math.MaxInt64}); got != "retry retry" {
		t.Errorf("got %q, want both lines", got)
	}
}

func TestFieldCaseQ6_AQueryPastItsMemoryFailsAlone(t *testing.T) {
	lines := make([]string, 20_000)
	for i := range lines {
		lines[i] = fmt.Sprintf(`1s {"id":"r%d","a":%d,"b":1}`, i, i)
	}
	const limit = 1 << 20
	s, pool := storeOf(load(t, nil, `{app="a"}`, lines...)), budget.NewPool(4*limit, limit)
	for text, p := range map[string]query.MetricParams{
		`topk(50, sum_over_time({app="a"} | json | unwrap a [1m]) + sum_over_time({app="a"} | json | unwrap b [1m]))`: atOneMinute,
		`vector(1)`:                             {End: int64(100 * time.Hour), Step: time.Second},
		`sum(count_over_time({app="a"}[100h]))`: {End: int64(100 * time.Hour), Step: time.Second},
	} {
		ctx, done := pool.Open(t.Context())
		if _, err := answer(ctx, s, text, p); fault.KindOf(err) != fault.TooLarge || !strings.Contains(err.Error(), "memory limit") {
			t.Errorf("%s: got %v, want an error that names the limit", text, err)
		}
		must(t, budget.From(ctx).Grow(limit)) // all was given back
		done()
	}
	ctx, done := pool.Open(t.Context())
	defer done()
	wantAnswer(ctx, t, s, `sum(sum_over_time({app="a"} | json | unwrap b [1m]))`, `{} 20000`)
}

func TestAnySplitGivesTheSameBits(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	var records []record
	for range 150 {
		line := fmt.Sprintf("%ds k=%d v=%g", rng.IntN(120), rng.IntN(4), math.Ldexp(rng.NormFloat64(), rng.IntN(60)))
		records = load(t, records, fmt.Sprintf(`{app="a", pod="%d"}`, rng.IntN(3)), line)
	}
	p := query.MetricParams{End: int64(2 * time.Minute), Step: 20 * time.Second}
	for _, inner := range strings.Fields("sum_over_time( avg_over_time( min_over_time( max_over_time( first_over_time( last_over_time( stddev_over_time( quantile_over_time(0.9, rate( rate_counter(") {
		for _, outer := range []string{"(", "sum by (k) (", "avg(", "max by (pod) (", "stdvar without (k) (", "topk(2,", "bottomk by (k) (1, 0 *"} {
			text := outer + inner + `{app="a"} | logfmt | unwrap v [45s]))`
			want, err := answer(t.Context(), storeOf(records), text, p)
			must(t, err)
			if got, err := answer(t.Context(), split(rng, records, 2+rng.IntN(9)), text, p); got != want || got == "" {
				t.Errorf("%s gives error %v and\n%s\nwant\n%s", text, err, got, want)
			}
		}
	}
}

func TestGroupingIsPushedDownWhereExact(t *testing.T) {
	for text, want := range map[string]string{
		`sum by (b, a, b) (rate({x="y"} | json [1m]))`:          "by [a b], 1 stages",
		`sum without (a) (bytes_over_time({x="y"}[1m]))`:        "without [a], 0 stages",
		`sum(count_over_time({x="y"} |= "a" | json [1m]))`:      "by [], 1 stages",
		`max by (a) (max_over_time({x="y"} | unwrap v [1m]))`:   "by [a], 0 stages",
		`sum(avg_over_time({x="y"} | unwrap v [1m]) by (a))`:    "by [a], 0 stages",
		`max by (a) (sum_over_time({x="y"} | unwrap v [1m]))`:   "all, 0 stages",
		`sum by (a) (rate_counter({x="y"} | unwrap v [1m]))`:    "all, 0 stages",
		`sum by (a) (count_over_time({x="y"} | json [1m]) > 1)`: "all, 1 stages",
	} {
		s := storeOf()
		wantAnswer(t.Context(), t, s, text, "")
		got := "all"
		if g := s.plans[0].GetAggregate().GetGrouping(); g.GetWithout() {
			got = fmt.Sprint("without ", g.GetLabels())
		} else if g != nil {
			got = fmt.Sprint("by ", g.GetLabels())
		}
		if got += fmt.Sprintf(", %d stages", len(s.plans[0].GetStages())); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestOperandsAreScannedTogether(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	meet := scan.Func(func(context.Context, *scanv1.ScanRequest, scan.Emit) error {
		both.Done()
		both.Wait()
		return nil
	})
	wantAnswer(t.Context(), t, meet, `rate({a="1"}[1m]) / rate({a="2"}[1m]) or vector(1)`, `{} 1`)
}

func TestAFailingOperandFailsTheQuery(t *testing.T) {
	broken := errors.New("broken")
	for name, fail := range map[string]func() error{"error": func() error { return broken }, "panic": func() error { panic(broken) }} {
		s := scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, _ scan.Emit) error {
			if req.GetPlan().GetSelector()[0].GetName() == "bad" {
				return fail()
			}
			<-ctx.Done()
			return ctx.Err()
		})
		if _, err := answer(t.Context(), s, `rate({slow="1"}[1m]) + rate({bad="1"}[1m])`, atOneMinute); !strings.Contains(fmt.Sprint(err), "broken") {
			t.Errorf("%s: got %v, want the operand's failure", name, err)
		}
	}
}

func TestTimesAtTheExtremes(t *testing.T) {
	s := storeOf(load(t, nil, `{app="a"}`, "-1s x"))
	wantAnswer(t.Context(), t, s, `sum(count_over_time({app="a"}[290y] offset 1m))`, `{} 1`)
	wantAnswer(t.Context(), t, s, `sum(count_over_time({app="a"}[290y] offset 290y))`, ``)
	for _, p := range []query.MetricParams{
		{End: math.MaxInt64},
		{End: math.MinInt64},
		{Start: math.MinInt64, End: 0, Step: 1000 * time.Hour},
		{Start: 0, End: math.MaxInt64, Step: 1000 * time.Hour},
		{Start: math.MinInt64, End: math.MaxInt64, Step: 1},
	} {
		if _, err := answer(t.Context(), s, `rate({app="a"}[1m]) or rate({app="a"}[1m] offset 1m)`, p); fault.KindOf(err) != fault.Invalid {
			t.Errorf("%+v: got %v, want a refusal", p, err)
		}
	}
}

func TestIntervalComesBeforeLimit(t *testing.T) {
	s := storeOf(load(t, nil, `{app="a"}`, "0s a", "1s b", "2s c", "3s d", "5s e", "6s f", "9s g"))
	for want, p := range map[string]query.LogParams{
		"a c e g": {Forward: true, Interval: 2 * time.Second},
		"a c e":   {Forward: true, Interval: 2 * time.Second, Limit: 3},
		"g f d":   {Interval: 3 * time.Second, Limit: 3},
		"g f":     {Limit: 2},
	} {
		p.End = int64(time.Minute)
		if got := logLines(t.Context(), t, s, p); got != want {
			t.Errorf("%+v: got %q, want %q", p, got, want)
		}
	}
}

func TestSeveralTenants(t *testing.T) {
	records := load(t, nil, `{app="a"}`, "1s one", "2s two", "3s three", "4s hidden")
	for i, name := range []string{"x", "y", "x", "z"} {
		records[i].tenant = name
	}
	ctx, s := tenant.With(t.Context(), "x", "y"), storeOf(records)
	wantAnswer(ctx, t, s, `sum by (__tenant_id__) (count_over_time({app="a"}[1m]))`, "{__tenant_id__=\"x\"} 2\n{__tenant_id__=\"y\"} 1")
	if got := logLines(ctx, t, s, query.LogParams{End: math.MaxInt64, Limit: 2}); got != "three two" {
		t.Errorf("got %q, want the latest two of x and y", got)
	}
}

func BenchmarkTopOfManySeries(b *testing.B) {
	table := agg.NewTable(b.Context(), &planv1.Aggregate{Reduction: agg.Count.Reduction()})
	for i := range 200_000 {
		table.Count(table.Series(labels.FromStrings("user_id", "u"+strconv.Itoa(i))), atOneMinute.End, 1+rand.Int64N(50))
	}
	s := scan.Func(func(_ context.Context, _ *scanv1.ScanRequest, emit scan.Emit) error {
		return table.Partials(func(p *scanv1.Partial) error { return emit(&scanv1.ScanResponse{Partial: p}) })
	})
	b.ReportAllocs()
	for b.Loop() {
		_, err := answer(b.Context(), s, `topk(10, sum by (user_id) (count_over_time({app="a"} | json [1m])))`, atOneMinute)
		must(b, err)
	}
}
