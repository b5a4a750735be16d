package eval

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/ruler/rules"
)

// Limits on a test of a rule.
const (
	maxTestSteps    = 100_000
	maxTestAlerts   = 1000
	maxTestEvidence = 20
	maxTestSeries   = 100
	maxTestPoints   = 500_000
)

// Test runs a rule over the windows that end from start to end, as if it had been created at start.
func (e *Evaluator) Test(ctx context.Context, r *rules.Rule, start, end time.Time) (*rulerv1.TestRuleResponse, error) {
	interval := int64(r.Interval)
	first, last := (start.UnixNano()+interval-1)/interval*interval, end.UnixNano()/interval*interval
	if count := (last-first)/interval + 1; count < 1 {
		return nil, fault.Invalid.Errorf("the range holds no multiple of the interval, %s", r.Interval)
	} else if count > maxTestSteps {
		return nil, fault.TooLarge.Errorf("the range holds %d evaluations, and the most is %d: shorten it", count, maxTestSteps)
	}
	res := &rulerv1.TestRuleResponse{Start: stamp(first), End: stamp(last), Step: durationpb.New(r.Interval)}
	m, c := newMachine(r, e.site(ctx), nil), chart{index: map[labels.Set]*queryv1.Series{}}
	for from := first; from <= last && len(m.firings) <= maxTestAlerts; from += maxNewSteps * interval {
		steps, err := e.steps(ctx, r, from, min(last, from+(maxNewSteps-1)*interval))
		if err != nil {
			return nil, err
		}
		for _, step := range steps {
			if c.add(step); !r.Recording {
				m.step(step)
			}
		}
	}
	res.Series, res.Truncated = c.series, len(m.firings) > maxTestAlerts
	for _, f := range m.firings[:min(len(m.firings), maxTestAlerts)] {
		res.Alerts = append(res.Alerts, f.alert)
	}
	// Show each as it was when it fired, which is what a notification would have said.
	for _, h := range m.history {
		if h[1].GetState() == rulerv1.State_STATE_FIRING {
			h[0].Value, h[0].Annotations = h[1].GetValue(), h[1].GetAnnotations()
		}
	}
	return res, e.addEvidence(ctx, r, m.firings[:min(len(m.firings), maxTestEvidence)])
}

// A chart collects the first series of a test.
type chart struct {
	series []*queryv1.Series
	index  map[labels.Set]*queryv1.Series
	points int
}

func (c *chart) add(step Step) {
	for _, s := range step.Samples {
		series := c.index[s.Labels]
		if series == nil && len(c.series) < maxTestSeries {
			series = &queryv1.Series{Labels: s.Labels.Map()}
			c.index[s.Labels], c.series = series, append(c.series, series)
		}
		if series != nil && c.points < maxTestPoints {
			series.Points = append(series.Points, &queryv1.Point{Time: stamp(step.Time), Value: s.Value})
			c.points++
		}
	}
}
