package group

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/services/ruler/internal/eval"
	"github.com/kerflog/kerf/services/ruler/rules"
)

// evalTimeout bounds one rule's turn, after which it is tried again.
const evalTimeout = 2 * time.Minute

var errNoRemoteWrite = fault.Invalid.Errorf("the server has no --remote-write URL")

// evaluate keeps some rules up to date. Each has its own place in time, so one that is stuck does not stop the others.
func (w *worker) evaluate(ctx context.Context, list []*rules.Rule) error {
	for {
		due := w.group.Due(time.Now())
		behind, stuck, err := w.round(ctx, list, due)
		if err != nil {
			return err
		}
		wait := time.Until(time.Unix(0, due).Add(w.group.Interval + w.group.Offset))
		if behind {
			wait = 0
		} else if stuck {
			wait = min(wait, 5*retryAfter)
		}
		if !sleep(ctx, wait) {
			return ctx.Err()
		}
	}
}

// round gives each rule that is not up to date one turn. It reports whether any
// moved and has more to do, and whether any must try again.
func (w *worker) round(ctx context.Context, list []*rules.Rule, due int64) (behind, stuck bool, err error) {
	states := map[string]*rulerv1.RuleState{}
	save := func(changes []*rulerv1.Alert) error {
		defer clear(states)
		return w.update(ctx, func(rec *rulerv1.Record) bool {
			for key, state := range states {
				rec.Rules[key] = state
			}
			for _, a := range changes {
				w.announce(rec, a)
			}
			return len(states) > 0
		})
	}
	for _, r := range list {
		w.mu.Lock()
		before := w.doc.Body.GetRules()[r.Key]
		w.mu.Unlock()
		if eval.Next(r, before) > due {
			continue
		}
		after, changes, retry := w.turn(ctx, r, before, due)
		if ctx.Err() != nil {
			return false, false, ctx.Err()
		}
		stuck, behind = stuck || retry, behind || !retry && after.GetUntil() < due
		if after.GetUntil() != before.GetUntil() || after.GetError() != before.GetError() {
			states[r.Key] = after
		}
		if len(changes) > 0 {
			if err := save(changes); err != nil {
				return false, false, err
			}
		}
	}
	return behind, stuck, save(nil)
}

// turn returns a rule's next state, and the alerts that fired or were resolved on the way.
func (w *worker) turn(ctx context.Context, r *rules.Rule, before *rulerv1.RuleState, due int64) (after *rulerv1.RuleState, changes []*rulerv1.Alert, retry bool) {
	limited, cancel := context.WithTimeout(ctx, evalTimeout)
	defer cancel()
	began, after := time.Now(), proto.CloneOf(before)
	if before.GetError() != "" && !before.GetFailed() {
		due = eval.Next(r, before) // a long stretch may be what timed out
	}
	var err error
	if r.Recording {
		err = w.record(limited, r, after, due)
	} else if changes, err = w.Evaluator.Advance(limited, r, after, due); err != nil {
		after = proto.CloneOf(before)
	}
	after.Elapsed, after.Failed = int64(time.Since(began)), eval.Permanent(err)
	if err == nil {
		after.Health, after.Error = rulerv1.Health_HEALTH_OK, ""
		w.Metrics.evaluations.Add(ctx, 1, outcome("ok"))
		return after, changes, false
	}
	w.Metrics.evaluations.Add(ctx, 1, outcome("error"))
	if before.GetError() == "" && ctx.Err() == nil {
		w.logger.Warn("a rule cannot be evaluated", "rule", r.Name, "error", err)
	}
	after.Health, after.Error = rulerv1.Health_HEALTH_ERROR, describe(err)
	if after.GetFailed() {
		after.Until = eval.Next(r, after)
	}
	return after, nil, !after.GetFailed()
}

// describe returns what a tenant may read of an error. An internal one may hold paths or credentials.
func describe(err error) string {
	if fault.KindOf(err) == fault.Internal {
		return "internal error: see the server's log"
	}
	return rules.Clip(err.Error(), 1000)
}

// record moves a state past each window whose series have been written. It needs
// no outbox, since what cannot be written now can be computed again later.
func (w *worker) record(ctx context.Context, r *rules.Rule, state *rulerv1.RuleState, due int64) error {
	if w.RemoteWriter == nil {
		state.Until = due - int64(r.Interval)
		return errNoRemoteWrite
	}
	steps, err := w.Evaluator.Record(ctx, r, state, due)
	for _, step := range steps {
		if err := w.RemoteWriter.Write(ctx, step); err != nil {
			return err
		}
		state.Until = step.Time
	}
	return err
}
