package eval

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/ruler/rules"
)

// A machine moves one rule's alerts from pending to firing to resolved.
type machine struct {
	rule   *rules.Rule
	site   rules.Site
	alerts map[labels.Set]*rulerv1.Alert
	told   map[labels.Set]int64

	firings []firing
	// Each entry is an alert that fired, or was resolved, and a copy of it from that moment.
	history [][2]*rulerv1.Alert
}

// A firing is an alert that has begun to fire, and the series that it stands for.
type firing struct {
	alert  *rulerv1.Alert
	series labels.Set
}

func newMachine(r *rules.Rule, site rules.Site, state *rulerv1.RuleState) *machine {
	m := &machine{rule: r, site: site, alerts: map[labels.Set]*rulerv1.Alert{}, told: map[labels.Set]int64{}}
	for _, a := range state.GetAlerts() {
		m.alerts[labels.FromMap(a.GetLabels())] = a
	}
	for _, t := range state.GetTold() {
		m.told[labels.Set(t.GetLabels())] = t.GetUntil()
	}
	return m
}

// save writes the alerts to a state, and what was told of the windows from horizon on.
func (m *machine) save(state *rulerv1.RuleState, horizon int64) {
	state.Alerts, state.Told = nil, nil
	for _, key := range slices.SortedFunc(maps.Keys(m.alerts), labels.Compare) {
		state.Alerts = append(state.Alerts, m.alerts[key])
	}
	for key, until := range m.told {
		if until >= horizon {
			state.Told = append(state.Told, &rulerv1.Told{Labels: []byte(key), Until: until})
		}
	}
}

// step takes the next window.
func (m *machine) step(step Step) {
	now := step.Time
	for _, s := range step.Samples {
		a := m.hold(s, now)
		if a.GetState() == rulerv1.State_STATE_PENDING && now-nanos(a.GetActiveAt()) >= int64(m.rule.For) {
			m.fire(a, s)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.alerts)) {
		a := m.alerts[key]
		firing, unseen := a.GetState() == rulerv1.State_STATE_FIRING, time.Duration(now-nanos(a.GetHeldAt()))
		// As in Prometheus, keep_firing_for runs from the first window without the series.
		if unseen == 0 || firing && unseen-m.rule.Interval < m.rule.KeepFiringFor && m.rule.KeepFiringFor > 0 {
			if firing {
				m.told[key] = now
			}
			continue
		}
		delete(m.alerts, key)
		if firing {
			a.State, a.ResolvedAt = rulerv1.State_STATE_INACTIVE, stamp(now)
			m.note(a)
		}
	}
}

// A run is consecutive windows in which a series was present.
type run struct {
	first, last int64
	sample      Sample // of the last
}

// revise takes windows that were evaluated before, up to the one that ends at
// latest, and may have gained lines since. An alert that should have fired in
// them fires now, unless it has fired since that run began.
func (m *machine) revise(past []Step, latest int64) {
	runs := map[labels.Set]run{}
	for _, step := range past {
		for _, s := range step.Samples {
			r, ok := runs[s.Labels]
			if !ok || r.last != step.Time-int64(m.rule.Interval) {
				r.first = step.Time
			}
			r.last, r.sample = step.Time, s
			runs[s.Labels] = r
			m.reviseRun(r, latest)
		}
	}
	if len(past) > 0 && past[len(past)-1].Time == latest {
		m.revisePending(runs, past[0].Time, latest)
	}
}

func (m *machine) reviseRun(r run, latest int64) {
	key := r.sample.Labels
	a := m.alerts[key]
	switch told, ok := m.told[key]; {
	case a.GetState() == rulerv1.State_STATE_FIRING:
		if r.last > nanos(a.GetHeldAt()) {
			a.HeldAt = stamp(r.last)
		}
	case ok && told >= r.first:
		m.told[key] = max(told, r.last)
	case r.last-r.first >= int64(m.rule.For):
		a = m.hold(r.sample, r.last)
		a.ActiveAt, m.told[key] = stamp(r.first), latest
		m.fire(a, r.sample)
	}
}

// revisePending makes the pending alerts those of the runs that reach the latest window.
func (m *machine) revisePending(runs map[labels.Set]run, earliest, latest int64) {
	maps.DeleteFunc(m.alerts, func(key labels.Set, a *rulerv1.Alert) bool {
		return a.GetState() == rulerv1.State_STATE_PENDING && runs[key].last != latest
	})
	for key, r := range runs {
		if r.last != latest || m.told[key] >= r.first || m.alerts[key].GetState() == rulerv1.State_STATE_FIRING {
			continue
		}
		// A run that fills the past may have begun before it.
		if a := m.hold(r.sample, latest); r.first > earliest || r.first < nanos(a.GetActiveAt()) {
			a.ActiveAt = stamp(r.first)
		}
	}
}

// hold notes that the condition holds for a sample, and returns its alert.
func (m *machine) hold(s Sample, at int64) *rulerv1.Alert {
	a := m.alerts[s.Labels]
	if a == nil {
		a = &rulerv1.Alert{Labels: s.Labels.Map(), State: rulerv1.State_STATE_PENDING, ActiveAt: stamp(at)}
		m.alerts[s.Labels] = a
	}
	a.Value, a.HeldAt, a.Annotations = s.Value, stamp(at), m.rule.Annotations(m.site, s.Series, s.Value)
	return a
}

func (m *machine) fire(a *rulerv1.Alert, s Sample) {
	a.State, a.FiredAt = rulerv1.State_STATE_FIRING, a.GetHeldAt()
	m.firings = append(m.firings, firing{a, s.Series})
	m.note(a)
}

func (m *machine) note(a *rulerv1.Alert) {
	m.history = append(m.history, [2]*rulerv1.Alert{a, proto.CloneOf(a)})
}

// changes returns the alerts as they were when they fired or were resolved, with the evidence found since.
func (m *machine) changes() (changes []*rulerv1.Alert) {
	for _, h := range m.history {
		h[1].Evidence = h[0].GetEvidence()
		changes = append(changes, h[1])
	}
	return changes
}

func stamp(t int64) *timestamppb.Timestamp { return timestamppb.New(time.Unix(0, t)) }

func nanos(t *timestamppb.Timestamp) int64 { return t.AsTime().UnixNano() }
