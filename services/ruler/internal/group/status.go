package group

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/services/ruler/rules"
)

// Status says where a stored group stands, whichever ruler runs it, and returns it compiled too.
func Status(rec *rulerv1.Record, now time.Time) (*rulerv1.GroupStatus, *rules.Group, error) {
	g, err := rules.Compile(rec.GetGroup())
	if err != nil {
		return nil, nil, err
	}
	status := &rulerv1.GroupStatus{
		Group: rec.GetGroup(), ReadOnly: rec.GetFromFile(), Problems: rec.GetProblems(), Delay: durationpb.New(delay(g, rec, now)),
	}
	for _, r := range g.Rules {
		state := rec.GetRules()[r.Key]
		rule := &rulerv1.RuleStatus{State: rulerv1.State_STATE_INACTIVE, Health: state.GetHealth(), LastError: state.GetError(), Alerts: state.GetAlerts()}
		if rule.GetHealth() != rulerv1.Health_HEALTH_UNSPECIFIED {
			rule.EvaluatedUntil, rule.Elapsed = timestamppb.New(time.Unix(0, state.GetUntil())), durationpb.New(time.Duration(state.GetElapsed()))
		}
		for _, a := range state.GetAlerts() {
			rule.State = max(rule.GetState(), a.GetState())
		}
		status.Rules = append(status.Rules, rule)
	}
	return status, g, nil
}
