// Package rules reads rule files, and checks and compiles rule groups. It needs
// no server, so `kerf rules check` gives the very answer that a server would.
package rules

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
)

// Limits on a group.
const (
	MaxGroupBytes = 4 << 20
	maxRules      = 2000
	maxNameBytes  = 256
	maxDuration   = 366 * 24 * time.Hour
	maxAlerts     = 1000    // of one rule at a time
	maxSeries     = 100_000 // of one recording rule at a time
)

const (
	defaultInterval  = time.Minute
	maxDefaultOffset = 15 * time.Second
)

var (
	labelName  = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)
	metricName = regexp.MustCompile(`^[a-zA-Z_:][a-zA-Z0-9_:]*$`)
)

// A Group is a checked group.
type Group struct {
	Interval, Offset time.Duration
	Rules            []*Rule
}

// Due returns the end of the last window that may be evaluated at a time.
func (g *Group) Due(now time.Time) int64 {
	t := now.Add(-g.Offset).UnixNano()
	return t - t%int64(g.Interval)
}

// A Rule is a checked rule. Its methods belong to one goroutine.
type Rule struct {
	// Key tells it from the group's other rules, and stays while it asks the same.
	Key       string
	Name      string
	Recording bool
	// Expr is a metric query.
	Expr logql.Expr

	Interval, For, KeepFiringFor time.Duration
	// Limit is the most series that one evaluation may give.
	Limit int

	labels, annotations []field
}

// FiresOnSilence reports whether a lack of lines may be what fires the rule.
func (r *Rule) FiresOnSilence() (may bool) {
	logql.Walk(r.Expr, func(e logql.Expr) {
		switch e := e.(type) {
		case *logql.RangeAggregation:
			may = may || e.Op == logql.AbsentOverTime
		case *logql.Binary:
			_, constant := e.Right.(*logql.Number)
			atLeast := constant && !e.Bool && (e.Op == logql.Greater || e.Op == logql.GreaterOrEqual)
			may = may || e.Op == logql.Unless || e.Op.IsComparison() && !atLeast
		}
	})
	return may && !r.Recording
}

// Compile checks a group. Its errors are fault.Invalid, and name the rule.
func Compile(def *rulerv1.Group) (*Group, error) {
	g, err := compile(def)
	if err != nil {
		return nil, fault.Invalid.Errorf("group %.80q: %w", def.GetName(), err)
	}
	return g, nil
}

func compile(def *rulerv1.Group) (*Group, error) {
	switch {
	case len(def.GetRules()) == 0:
		return nil, errors.New("it has no rules")
	case len(def.GetRules()) > maxRules || proto.Size(def) > MaxGroupBytes:
		return nil, fmt.Errorf("a group may have at most %d rules and %d MiB", maxRules, MaxGroupBytes>>20)
	case def.GetLimit() < 0:
		return nil, errors.New("limit may not be negative")
	}
	g := new(Group)
	err := cmp.Or(checkName("namespace", def.GetNamespace()), checkName("name", def.GetName()),
		readDuration(&g.Interval, "interval", def.GetInterval(), defaultInterval))
	if err != nil {
		return nil, err
	}
	g.Interval = cmp.Or(g.Interval, defaultInterval) // as in Prometheus, 0 means unset
	if g.Interval < time.Second {
		return nil, errors.New("interval must be at least 1s")
	}
	if err := readDuration(&g.Offset, "query_offset", def.GetQueryOffset(), min(g.Interval/10, maxDefaultOffset)); err != nil {
		return nil, err
	}
	twins := map[string]int{}
	for i, ruleDef := range def.GetRules() {
		r, err := compileRule(ruleDef, def, g.Interval)
		if err != nil {
			return nil, fmt.Errorf("rule %d, %.80q: %w", i+1, ruleDef.GetAlert()+ruleDef.GetRecord(), err)
		}
		twins[r.Key]++
		r.Key = fmt.Sprintf("%s.%d", r.Key, twins[r.Key])
		g.Rules = append(g.Rules, r)
	}
	return g, nil
}

func compileRule(def *rulerv1.Rule, group *rulerv1.Group, interval time.Duration) (*Rule, error) {
	r := &Rule{Name: def.GetAlert() + def.GetRecord(), Recording: def.GetRecord() != "", Interval: interval, Limit: maxAlerts}
	if r.Recording {
		r.Limit = maxSeries
	}
	r.Limit = min(r.Limit, cmp.Or(int(group.GetLimit()), r.Limit))
	var window time.Duration
	err := cmp.Or(checkShape(def), checkName("name", r.Name),
		readDuration(&window, "window", def.GetWindow(), interval),
		readDuration(&r.For, "for", def.GetFor(), 0),
		readDuration(&r.KeepFiringFor, "keep_firing_for", def.GetKeepFiringFor(), 0))
	if err != nil {
		return nil, err
	}
	if window < interval {
		return nil, errors.New("window is shorter than the group's interval, so some lines would never be looked at")
	}
	if r.Expr, err = metricQuery(def, window); err != nil {
		return nil, err
	}
	all := map[string]string{}
	maps.Copy(all, group.GetLabels())
	maps.Copy(all, def.GetLabels())
	if r.labels, err = compileFields("label", all, !r.Recording); err != nil {
		return nil, err
	}
	if r.annotations, err = compileFields("annotation", def.GetAnnotations(), true); err != nil {
		return nil, err
	}
	asks := []string{def.GetAlert(), def.GetRecord(), def.GetExpr(), def.GetWindow(), string(labels.FromMap(all))}
	r.Key = fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", asks)))
	return r, nil
}

func checkShape(def *rulerv1.Rule) error {
	switch {
	case (def.GetAlert() == "") == (def.GetRecord() == ""):
		return errors.New("it needs either alert or record")
	case def.GetExpr() == "":
		return errors.New("it needs an expr")
	case def.GetRecord() == "":
		return nil
	case !metricName.MatchString(def.GetRecord()):
		return errors.New("a metric's name has only letters, digits, _ and :, and starts with no digit")
	case def.GetFor() != "" || def.GetKeepFiringFor() != "" || len(def.GetAnnotations()) > 0:
		return errors.New("for, keep_firing_for and annotations are only for alerts")
	}
	return nil
}

func checkName(what, name string) error {
	if name == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, unicode.IsControl) || name != strings.ToValidUTF8(name, "") {
		return fmt.Errorf("its %s must have 1 to %d bytes of text, on one line", what, maxNameBytes)
	}
	return nil
}

func readDuration(d *time.Duration, what, text string, unset time.Duration) (err error) {
	if *d = unset; text == "" {
		return nil
	}
	if *d, err = logql.ParseDuration(text); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	if *d > maxDuration {
		return fmt.Errorf("%s may be at most %s", what, logql.FormatDuration(maxDuration))
	}
	return nil
}

// metricQuery parses a rule's LogQL. A log query becomes the count of its lines for each app.
func metricQuery(def *rulerv1.Rule, window time.Duration) (logql.Expr, error) {
	expr, err := logql.Parse(def.GetExpr())
	if err != nil {
		return nil, err
	}
	if q, ok := expr.(*logql.LogQuery); ok {
		return Count(q, window, &planv1.Grouping{Labels: []string{labels.App}}), nil
	}
	if def.GetWindow() != "" {
		return nil, errors.New("window is for log queries: a metric query has its own, such as [5m]")
	}
	logql.Walk(expr, func(e logql.Expr) {
		if leaf, ok := e.(*logql.RangeAggregation); ok && leaf.Offset < 0 {
			err = errors.New("a negative offset asks for lines that cannot have arrived")
		}
	})
	return expr, err
}

// Count returns the metric query that counts a log query's lines, by group.
// A line that a parser could not read counts too, since the log query shows it.
func Count(q *logql.LogQuery, window time.Duration, by *planv1.Grouping) logql.Expr {
	forgiving := &logql.LogQuery{Selector: q.Selector, Stages: slices.Concat(q.Stages, dropErrors())}
	return &logql.VectorAggregation{Op: logql.Sum, Grouping: by, Arg: &logql.RangeAggregation{Op: logql.CountOverTime, Log: forgiving, Range: window}}
}

func dropErrors() []*planv1.Stage {
	q, err := logql.ParseLogQuery(`{a="b"} | drop ` + labels.Error + ", " + labels.ErrorDetails)
	if err != nil {
		panic(err) // the text is constant
	}
	return q.Stages
}
