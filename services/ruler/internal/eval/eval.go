// Package eval turns a rule and the logs into alerts.
//
// Time is cut into windows that end at the multiples of the rule's interval. A
// rule's state says up to which window it has been evaluated, and Advance takes
// it on from there, however long ago that was. Nothing here reads the clock, so
// catching up, running live and testing a rule on past data are one computation.
//
// Every read is consistent: it holds all that was acknowledged before it began,
// or fails. What a sender delivers later still is found by looking at the recent
// windows again with each new one.
package eval

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/services/ruler/rules"
)

const (
	maxNewSteps  = 240  // of one Advance
	maxPastSteps = 1000 // that it looks at again
)

// Deps is what an Evaluator reads from.
type Deps struct {
	Scanner scan.Scanner
	Budget  *budget.Pool
	// URL is the console's, without a final slash.
	URL string
	// Lateness is for how long a window is looked at again.
	Lateness time.Duration
}

// An Evaluator evaluates rules for the tenant in the context. It is safe for concurrent use.
type Evaluator struct {
	deps   Deps
	runner *query.Runner
}

// New returns an Evaluator.
func New(deps Deps) *Evaluator {
	return &Evaluator{deps, query.New(scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
		req = proto.CloneOf(req)
		req.Consistent = true
		return deps.Scanner.Scan(ctx, req, emit)
	}))}
}

// A Step is what a rule's query gave for the window that ends at Time.
type Step struct {
	Time    int64
	Samples []Sample
}

// A Sample is one series of a Step.
type Sample struct {
	// Series has the query's labels, and Labels those of the alert or the recorded series.
	Series, Labels labels.Set
	Value          float64
}

// Permanent reports whether an error is the rule's own, so that waiting will not cure it.
func Permanent(err error) bool {
	kind := fault.KindOf(err)
	return kind == fault.Invalid || kind == fault.TooLarge || kind == fault.Corrupt || kind == fault.NotFound
}

// Next returns the end of the first window that a state has not evaluated.
func Next(r *rules.Rule, state *rulerv1.RuleState) int64 {
	return state.GetUntil() - state.GetUntil()%int64(r.Interval) + int64(r.Interval)
}

// Advance evaluates one or more of an alerting rule's windows, up to the one that
// ends at due. It returns each alert that fired or was resolved, in order. After
// an error the state is of no use.
func (e *Evaluator) Advance(ctx context.Context, r *rules.Rule, state *rulerv1.RuleState, due int64) ([]*rulerv1.Alert, error) {
	first, interval := Next(r, state), int64(r.Interval)
	// A late line may complete a run of windows that began `for` before it.
	reach := min(int64(e.deps.Lateness+r.For+r.Interval-1)/interval, maxPastSteps) * interval
	if e.deps.Lateness == 0 {
		reach = 0
	}
	steps, err := e.resume(ctx, r, state, reach, due)
	if err != nil {
		return nil, err
	}
	fresh := slices.IndexFunc(steps, func(s Step) bool { return s.Time == first })
	m := newMachine(r, e.site(ctx), state)
	m.revise(steps[:fresh], first-interval)
	for _, step := range steps[fresh:] {
		m.step(step)
	}
	state.Until = steps[len(steps)-1].Time
	m.save(state, state.GetUntil()-reach)
	if err := e.addEvidence(ctx, r, m.firings); err != nil {
		return nil, err
	}
	return m.changes(), nil
}

// resume returns the steps that follow a state, after those of its evaluated
// windows that end within reach of them.
func (e *Evaluator) resume(ctx context.Context, r *rules.Rule, state *rulerv1.RuleState, reach, due int64) ([]Step, error) {
	first, interval := Next(r, state), int64(r.Interval)
	from := max(first-reach, state.GetSince()-state.GetSince()%interval+interval)
	steps, err := e.steps(ctx, r, from, min(due, first+(maxNewSteps-1)*interval))
	if Permanent(err) {
		// One window's fault must not fail its neighbours.
		return e.steps(ctx, r, first, first)
	}
	return steps, err
}

// steps returns a step for each window that ends from first to last.
func (e *Evaluator) steps(ctx context.Context, r *rules.Rule, first, last int64) ([]Step, error) {
	ctx, done := e.deps.Budget.Open(ctx)
	defer done()
	interval := int64(r.Interval)
	steps := make([]Step, (last-first)/interval+1)
	for i := range steps {
		steps[i].Time = first + int64(i)*interval
	}
	if err := e.fill(ctx, r, steps); err != nil {
		return nil, err
	}
	if err := name(r, e.site(ctx), steps); err != nil {
		return nil, err
	}
	return steps, nil
}

func (e *Evaluator) fill(ctx context.Context, r *rules.Rule, steps []Step) error {
	first := steps[0].Time
	result, _, err := e.runner.Metric(ctx, r.Expr, query.MetricParams{Start: first, End: steps[len(steps)-1].Time, Step: r.Interval})
	for _, series := range result.Series {
		for _, p := range series.Points {
			step := &steps[(p.Time-first)/int64(r.Interval)]
			step.Samples = append(step.Samples, Sample{Series: series.Labels, Value: p.Value})
		}
	}
	return err
}

// name gives each sample its labels.
func name(r *rules.Rule, site rules.Site, steps []Step) error {
	known, seen := map[labels.Set]Sample{}, map[labels.Set]bool{}
	for _, step := range steps {
		if len(step.Samples) > r.Limit {
			return fault.TooLarge.Errorf("the rule gives more than its limit of %d series: group them, as with sum by", r.Limit)
		}
		clear(seen)
		for i := range step.Samples {
			s := &step.Samples[i]
			if before, ok := known[s.Series]; ok && (r.Recording || before.Value == s.Value) {
				s.Labels = before.Labels
			} else {
				s.Labels = r.Labels(site, s.Series, s.Value)
				known[s.Series] = *s
			}
			if seen[s.Labels] {
				return fault.Invalid.Errorf("the rule gives two series the labels %.500s", s.Labels)
			}
			seen[s.Labels] = true
		}
	}
	return nil
}

func (e *Evaluator) site(ctx context.Context) rules.Site {
	return rules.Site{Tenant: tenant.All(ctx)[0], URL: e.deps.URL}
}
