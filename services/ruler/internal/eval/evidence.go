package eval

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/services/ruler/rules"
)

const (
	evidenceLines     = 5
	evidenceLineBytes = 500
)

// addEvidence gives each alert its evidence. Where that can never be had, the alert goes without.
func (e *Evaluator) addEvidence(ctx context.Context, r *rules.Rule, firings []firing) error {
	for _, f := range firings {
		found, err := e.evidence(ctx, r, f)
		if err != nil && !Permanent(err) {
			return err
		}
		if found != nil {
			found.Url = link(e.site(ctx), found)
			f.alert.Evidence = found
		}
	}
	return nil
}

func (e *Evaluator) evidence(ctx context.Context, r *rules.Rule, f firing) (first *rulerv1.Evidence, err error) {
	at := nanos(f.alert.GetFiredAt())
	ctx, done := e.deps.Budget.Open(ctx)
	defer done()
	for _, o := range origins(r.Expr, f.series) {
		found, err := e.lines(ctx, o, at-int64(o.leaf.Offset))
		if err != nil {
			return first, err
		}
		// Of the sides of an `or`, take the first that can have given a series.
		if absent := o.leaf.Op == logql.AbsentOverTime; absent == (found.GetCount() == 0) {
			return found, nil
		}
		if first == nil {
			first = found
		}
	}
	return first, nil
}

// lines counts and samples an origin's lines in the window that ends at end.
func (e *Evaluator) lines(ctx context.Context, o origin, end int64) (*rulerv1.Evidence, error) {
	q, count, err := e.narrow(ctx, o, end)
	if err != nil {
		return nil, err
	}
	start := end - int64(o.leaf.Range)
	found := &rulerv1.Evidence{Query: logql.String(q), Start: stamp(start + 1), End: stamp(end + 1), Count: count}
	_, err = e.runner.Logs(ctx, q, query.LogParams{Start: start + 1, End: end + 1, Limit: evidenceLines, LinesOnly: true}, func(rows []*scanv1.Row) error {
		for _, row := range rows {
			text := rules.Clip(string(row.GetLine()), evidenceLineBytes)
			found.Lines = append(found.Lines, &rulerv1.Line{Time: stamp(row.GetPlace().GetTime()), Text: text})
		}
		return nil
	})
	return found, err
}

// narrow returns the log query of exactly an origin's lines, and their number.
func (e *Evaluator) narrow(ctx context.Context, o origin, end int64) (*logql.LogQuery, int64, error) {
	q, err := o.query()
	if err != nil {
		return nil, 0, err
	}
	var by *planv1.Grouping
	if !o.closed {
		by = &planv1.Grouping{Labels: o.free, Without: true}
	}
	result, _, err := e.runner.Metric(ctx, rules.Count(q, o.leaf.Range, by), query.MetricParams{End: end})
	if err != nil {
		return nil, 0, err
	}
	// Lines with more labels pass the filters too, but belong to other series.
	var count int64
	others := map[string]string{}
	for _, series := range result.Series {
		own := true
		for name, value := range series.Labels.All() {
			if value != o.values[name] {
				others[name], own = "", false
			}
		}
		if own {
			count += int64(series.Points[0].Value)
		}
	}
	maps.Copy(others, o.values)
	o.values = others
	q, err = o.query()
	return q, count, err
}

// units make a comparison convert a label as unwrap does.
var units = map[planv1.Conversion]string{planv1.Conversion_CONVERSION_DURATION: "s", planv1.Conversion_CONVERSION_BYTES: "B"}

// query returns the leaf's log query with filters for the origin's values.
func (o origin) query() (*logql.LogQuery, error) {
	var text strings.Builder
	text.WriteString(logql.String(o.leaf.Log))
	if u := o.leaf.Unwrap; u != nil {
		fmt.Fprintf(&text, ` | %[1]s != "" | %[1]s >= 0%[2]s or %[1]s < 0%[2]s`, u.GetLabel(), units[u.GetConversion()])
		for _, filter := range u.GetFilters() {
			text.WriteString(" " + logql.FormatStage(&planv1.Stage{Kind: &planv1.Stage_LabelFilter{LabelFilter: filter}}))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.values)) {
		if !o.selects(name) {
			fmt.Fprintf(&text, " | %s=%q", name, o.values[name])
		}
	}
	return logql.ParseLogQuery(text.String())
}

// selects reports whether the leaf's selector alone gives a label its value. Only label_format and drop could change it.
func (o origin) selects(name string) bool {
	q := o.leaf.Log
	want := fmt.Sprintf("{%s=%q}", name, o.values[name])
	return o.values[name] != "" &&
		slices.ContainsFunc(q.Selector, func(m *planv1.Matcher) bool { return logql.FormatSelector([]*planv1.Matcher{m}) == want }) &&
		!slices.ContainsFunc(q.Stages, func(s *planv1.Stage) bool { return s.GetLabelFormat() != nil || s.GetDrop() != nil })
}

// link returns the console's address for the evidence.
func link(site rules.Site, found *rulerv1.Evidence) string {
	params := url.Values{
		"q":    {found.GetQuery()},
		"from": {found.GetStart().AsTime().Format(time.RFC3339Nano)},
		"to":   {found.GetEnd().AsTime().Format(time.RFC3339Nano)},
	}
	if site.Tenant != tenant.Default {
		params.Set("tenant", site.Tenant)
	}
	return site.URL + "/ui/explore?" + params.Encode()
}
