package group

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/services/ruler/internal/eval"
	"github.com/kerflog/kerf/services/ruler/rules"
)

// The names of Kerf's own alerts. Silence from a rule must not pass for good news.
const (
	DelayedAlert = "KerfRulesDelayed"
	FailedAlert  = "KerfRuleFailed"
)

// delay returns how long a group's oldest unevaluated window has been due.
func delay(g *rules.Group, rec *rulerv1.Record, now time.Time) (longest time.Duration) {
	for _, r := range g.Rules {
		due := max(eval.Next(r, rec.GetRules()[r.Key])+int64(g.Offset), rec.GetChanged())
		longest = max(longest, now.Sub(time.Unix(0, due)))
	}
	return longest
}

// reviewProblems fires and resolves Kerf's own alerts about the group, and reports whether it did.
func (w *worker) reviewProblems(rec *rulerv1.Record, now time.Time) (changed bool) {
	found := w.problems(rec, now)
	var kept []*rulerv1.Alert
	for _, a := range rec.GetProblems() {
		if hasAlert(found, a) {
			kept = append(kept, a)
		} else {
			w.announce(rec, resolved(a, now))
			changed = true
		}
	}
	for _, a := range found {
		if !hasAlert(kept, a) {
			w.announce(rec, a)
			kept, changed = append(kept, a), true
		}
	}
	rec.Problems = kept
	return changed
}

func hasAlert(list []*rulerv1.Alert, a *rulerv1.Alert) bool {
	return slices.ContainsFunc(list, func(b *rulerv1.Alert) bool { return maps.Equal(a.GetLabels(), b.GetLabels()) })
}

// maxFailedAlerts bounds the rules of one group that are reported one by one.
const maxFailedAlerts = 20

func (w *worker) problems(rec *rulerv1.Record, now time.Time) (found []*rulerv1.Alert) {
	add := func(set map[string]string, value float64, summary string) {
		set["rule_namespace"], set["rule_group"] = rec.GetGroup().GetNamespace(), rec.GetGroup().GetName()
		rules.Site{Tenant: w.doc.Tenant}.Mark(set)
		at := timestamppb.New(now)
		found = append(found, &rulerv1.Alert{
			Labels: set, Annotations: map[string]string{"summary": summary}, Value: value,
			State: rulerv1.State_STATE_FIRING, ActiveAt: at, FiredAt: at, HeldAt: at,
		})
	}
	cause := "the logs are not yet complete, or no ruler was running"
	for _, r := range w.group.Rules {
		if state := rec.GetRules()[r.Key]; state.GetFailed() && len(found) < maxFailedAlerts {
			add(map[string]string{rules.AlertLabel: FailedAlert, "rule": r.Name}, 1, state.GetError())
		} else if state.GetError() != "" && !state.GetFailed() {
			cause = state.GetError()
		}
	}
	if late := delay(w.group, rec, now); late > w.DelayAlert {
		add(map[string]string{rules.AlertLabel: DelayedAlert}, late.Seconds(),
			fmt.Sprintf("Rules are %s behind, and will catch up without skipping a window: %s", late.Round(time.Second), cause))
	}
	return found
}
