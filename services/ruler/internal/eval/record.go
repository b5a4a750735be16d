package eval

import (
	"context"
	"math"
	"slices"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/ruler/rules"
)

// staleBits is the NaN by which Prometheus knows that a series has ended.
const staleBits = 0x7ff0000000000002

// Record evaluates one or more of a recording rule's windows, up to the one that
// ends at due. A series that has just ended gets a stale marker.
func (e *Evaluator) Record(ctx context.Context, r *rules.Rule, state *rulerv1.RuleState, due int64) ([]Step, error) {
	steps, err := e.resume(ctx, r, state, int64(r.Interval), due)
	if err != nil {
		return nil, err
	}
	for i := len(steps) - 1; i > 0; i-- {
		present := map[labels.Set]bool{}
		for _, s := range steps[i].Samples {
			present[s.Labels] = true
		}
		for _, s := range steps[i-1].Samples {
			if !present[s.Labels] {
				s.Value = math.Float64frombits(staleBits)
				steps[i].Samples = append(steps[i].Samples, s)
			}
		}
	}
	return slices.DeleteFunc(steps, func(s Step) bool { return s.Time <= state.GetUntil() }), nil
}
