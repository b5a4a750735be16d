package scan

import (
	"math"
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

// A Scope is what a plan may read, in the terms by which sections and heads are
// listed: app, time and journal offset. It errs towards yes.
type Scope struct {
	Start, End int64 // the times [Start, End)

	onlyApp  []byte // nil unless an equality matcher names one
	apps     []*stage.Matcher
	arrivals []*planv1.ArrivalRange
}

// Everything is the scope of all apps and times.
func Everything() Scope { return Scope{Start: math.MinInt64, End: math.MaxInt64} }

// ScopeOf returns a plan's scope.
func ScopeOf(plan *planv1.Plan) (Scope, error) {
	s := Scope{Start: plan.GetStart(), End: plan.GetEnd(), arrivals: plan.GetArrivals()}
	if _, renamed := labels.View(plan.GetExtraLabels()).Lookup(labels.App); renamed {
		return s, nil
	}
	for _, m := range plan.GetSelector() {
		if m.GetName() != labels.App {
			continue
		}
		matcher, err := stage.CompileMatcher(m)
		if err != nil {
			return s, err
		}
		s.apps = append(s.apps, matcher)
		if m.GetOp() == planv1.Op_OP_EQUAL {
			s.onlyApp = m.GetValue()
		}
	}
	return s, nil
}

// OnlyApp returns the one app that may be in scope, if the plan names it.
func (s Scope) OnlyApp() (string, bool) { return string(s.onlyApp), s.onlyApp != nil }

// HasApp reports whether an app is in scope.
func (s Scope) HasApp(app string) bool {
	return !slices.ContainsFunc(s.apps, func(m *stage.Matcher) bool { return !m.Matches(app) })
}

// HasTimes reports whether any time from first to last is in scope.
func (s Scope) HasTimes(first, last int64) bool { return last >= s.Start && first < s.End }

// HasOffsets reports whether any offset from first to last is in scope, on any partition.
func (s Scope) HasOffsets(first, last int64) bool {
	return len(s.arrivals) == 0 || slices.ContainsFunc(s.arrivals, func(r *planv1.ArrivalRange) bool {
		return last >= r.GetStart() && first < r.GetEnd()
	})
}
