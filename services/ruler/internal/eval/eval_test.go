package eval

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/services/ruler/internal/logtest"
	"github.com/kerflog/kerf/services/ruler/rules"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func setUp(t *testing.T, rule *rulerv1.Rule) (*logtest.Logs, *Evaluator, *rules.Rule) {
	g, err := rules.Compile(&rulerv1.Group{Namespace: "n", Name: "g", Limit: 10, Rules: []*rulerv1.Rule{rule}})
	if err != nil {
		t.Fatal(err)
	}
	logs := logtest.New()
	return logs, New(Deps{Scanner: logs, Budget: budget.NewPool(1<<30, 1<<30), Lateness: 5 * time.Minute}), g.Rules[0]
}

func stateAt(t time.Time) *rulerv1.RuleState {
	return &rulerv1.RuleState{Since: t.UnixNano(), Until: t.UnixNano()}
}

func TestEvidenceIsEachSeriesOwnLines(t *testing.T) {
	lines := []string{`n=0 team=a took=1s`, `n=1 team=a took=2s zone=x`, `n=2 team="b \"q\"" took=soon`, `n=3`}
	const log = `{service_name="web"} | logfmt | drop n`
	// Each alert's lines, by number.
	for expr, want := range map[string]string{
		log: "0123",
		`sum by (team) (count_over_time(` + log + `[1m])) > 0`:                                              "01 2 3",
		`count_over_time(` + log + `| drop took [1m])`:                                                      "0 1 2 3",
		`sum without (zone, took) (rate(` + log + `[1m]))`:                                                  "01 2 3",
		`max(sum by (team) (count_over_time(` + log + `[1m])))`:                                             "0123",
		`topk(1, sum by (team) (count_over_time(` + log + `[1m])))`:                                         "01",
		`0 < sum by (zone) (count_over_time(` + log + `[1m])) / on () group_left vector(1)`:                 "023 1",
		`label_replace(sum by (team) (count_over_time(` + log + `[1m])), "who", "x", "team", "a")`:          "01 2 3",
		`sum(sum_over_time(` + log + `| unwrap duration(took) | __error__="" [1m]))`:                        "01",
		`sum(count_over_time(` + log + `|= "nil" [1m])) or sum(count_over_time(` + log + `|= "zone" [1m]))`: "1",
		`sum(count_over_time({service_name="web"} [1m] offset 1m))`:                                         "4",
		`absent_over_time({service_name="db"}[1m])`:                                                         "",
	} {
		logs, e, r := setUp(t, &rulerv1.Rule{Alert: "A", Expr: expr})
		logs.Push("web", noon.Add(-time.Minute), "n=4 team=a")
		logs.Push("web", noon.Add(1), "n=5 team=a")
		for i, line := range lines {
			logs.Push("web", noon.Add(-time.Duration(i)), line)
		}
		changes, err := e.Advance(t.Context(), r, stateAt(noon.Add(-time.Minute)), noon.UnixNano())
		var got []string
		for _, a := range changes {
			numbers := ""
			for _, line := range a.GetEvidence().GetLines() {
				numbers += line.GetText()[2:3]
			}
			if got = append(got, numbers); a.GetEvidence() == nil || int(a.GetEvidence().GetCount()) != len(numbers) {
				t.Errorf("%s: got %v", expr, a)
			}
		}
		if slices.Sort(got); err != nil || len(got) == 0 || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, %v; want %q", expr, got, err, want)
		}
	}
}

func TestTooManyOrEqualSeriesFail(t *testing.T) {
	for series, want := range map[int]fault.Kind{2: fault.Invalid, 11: fault.TooLarge} {
		logs, e, r := setUp(t, &rulerv1.Rule{Alert: "A", Expr: `{service_name=~".+"}`, Labels: map[string]string{"service_name": "all"}})
		for i := range series {
			logs.Push(fmt.Sprint(i), noon, "line")
		}
		if _, err := e.Advance(t.Context(), r, stateAt(noon.Add(-time.Minute)), noon.UnixNano()); fault.KindOf(err) != want {
			t.Errorf("%d series: got %v", series, err)
		}
	}
}

func TestASeriesThatEndsGoesStale(t *testing.T) {
	logs, e, r := setUp(t, &rulerv1.Rule{Record: "lines", Expr: `{service_name="web"}`})
	logs.Push("web", noon, "line")
	steps, err := e.Record(t.Context(), r, stateAt(noon.Add(-time.Minute)), noon.Add(2*time.Minute).UnixNano())
	if err != nil || len(steps) != 3 || steps[0].Samples[0].Value != 1 || math.Float64bits(steps[1].Samples[0].Value) != staleBits || steps[2].Samples != nil {
		t.Errorf("got %v, %v", steps, err)
	}
}
