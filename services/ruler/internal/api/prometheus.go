package api

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/services/ruler/internal/group"
	"github.com/kerflog/kerf/services/ruler/rules"
)

type promGroup struct {
	Name     string     `json:"name"`
	File     string     `json:"file"`
	Interval float64    `json:"interval"`
	Limit    int32      `json:"limit"`
	Rules    []promRule `json:"rules"`
	promTiming
}

type promTiming struct {
	LastEvaluation time.Time `json:"lastEvaluation"`
	EvaluationTime float64   `json:"evaluationTime"`
}

type promRule struct {
	Type      string            `json:"type"`
	Name      string            `json:"name"`
	Query     string            `json:"query"`
	Labels    map[string]string `json:"labels"`
	Health    string            `json:"health"`
	LastError string            `json:"lastError"`
	promTiming
	*promAlerting
}

type promAlerting struct {
	State         string            `json:"state"`
	Duration      float64           `json:"duration"`
	KeepFiringFor float64           `json:"keepFiringFor"`
	Annotations   map[string]string `json:"annotations"`
	Alerts        []promAlert       `json:"alerts"`
}

type promAlert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	State       string            `json:"state"`
	ActiveAt    time.Time         `json:"activeAt"`
	Value       string            `json:"value"`
}

var (
	stateNames  = map[rulerv1.State]string{rulerv1.State_STATE_INACTIVE: "inactive", rulerv1.State_STATE_PENDING: "pending", rulerv1.State_STATE_FIRING: "firing"}
	healthNames = map[rulerv1.Health]string{rulerv1.Health_HEALTH_UNSPECIFIED: "unknown", rulerv1.Health_HEALTH_OK: "ok", rulerv1.Health_HEALTH_ERROR: "err"}
)

func (a *API) promRules(w http.ResponseWriter, r *http.Request) error {
	params := r.URL.Query()
	if kind := params.Get("type"); kind != "" && kind != "alert" && kind != "record" {
		return fault.Invalid.Errorf("type must be alert or record")
	}
	records, err := a.list(r.Context(), "")
	if err != nil {
		return err
	}
	groups := []promGroup{}
	for _, rec := range records {
		if !passes(params, "file", rec.GetGroup().GetNamespace()) || !passes(params, "rule_group", rec.GetGroup().GetName()) {
			continue
		}
		status, compiled, err := group.Status(rec, time.Now())
		if err != nil {
			return err
		}
		if g := toPromGroup(status, compiled, params); len(g.Rules) > 0 {
			groups = append(groups, g)
		}
	}
	return writeJSON(w, http.StatusOK, map[string]any{"groups": groups})
}

// passes applies a filter, which Loki spells as its name and Prometheus with [] after it.
func passes(params url.Values, filter, value string) bool {
	wanted := slices.DeleteFunc(slices.Concat(params[filter], params[filter+"[]"]), func(v string) bool { return v == "" })
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

func toPromGroup(status *rulerv1.GroupStatus, compiled *rules.Group, params url.Values) promGroup {
	def := status.GetGroup()
	g := promGroup{Name: def.GetName(), File: def.GetNamespace(), Interval: compiled.Interval.Seconds(), Limit: def.GetLimit()}
	for i, r := range compiled.Rules {
		p, kind := toPromRule(def.GetRules()[i], r, status.GetRules()[i]), "alert"
		if r.Recording {
			p.Type, p.promAlerting, kind = "recording", nil, "record"
		}
		if g.EvaluationTime += p.EvaluationTime; p.LastEvaluation.After(g.LastEvaluation) {
			g.LastEvaluation = p.LastEvaluation
		}
		if passes(params, "type", kind) && passes(params, "rule_name", r.Name) {
			g.Rules = append(g.Rules, p)
		}
	}
	return g
}

func toPromRule(def *rulerv1.Rule, r *rules.Rule, status *rulerv1.RuleStatus) promRule {
	p := promRule{
		Type: "alerting", Name: r.Name, Query: def.GetExpr(), Labels: orEmpty(def.GetLabels()),
		Health: healthNames[status.GetHealth()], LastError: status.GetLastError(),
		promAlerting: &promAlerting{
			State: stateNames[status.GetState()], Duration: r.For.Seconds(), KeepFiringFor: r.KeepFiringFor.Seconds(),
			Annotations: orEmpty(def.GetAnnotations()), Alerts: toPromAlerts(status.GetAlerts()),
		},
	}
	if status.GetEvaluatedUntil() != nil {
		p.promTiming = promTiming{status.GetEvaluatedUntil().AsTime(), status.GetElapsed().AsDuration().Seconds()}
	}
	return p
}

func (a *API) promAlerts(w http.ResponseWriter, r *http.Request) error {
	alerts, err := a.alerts(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, map[string]any{"alerts": toPromAlerts(alerts)})
}

func toPromAlerts(alerts []*rulerv1.Alert) []promAlert {
	list := make([]promAlert, len(alerts))
	for i, a := range alerts {
		list[i] = promAlert{
			Labels: a.GetLabels(), Annotations: orEmpty(a.GetAnnotations()), State: stateNames[a.GetState()],
			ActiveAt: a.GetActiveAt().AsTime(), Value: strconv.FormatFloat(a.GetValue(), 'e', -1, 64),
		}
	}
	return list
}

// orEmpty keeps a map from being written as null.
func orEmpty(m map[string]string) map[string]string {
	if m == nil {
		return map[string]string{}
	}
	return m
}

func writeJSON(w http.ResponseWriter, status int, data any) error {
	text, err := json.Marshal(map[string]any{"status": "success", "data": data})
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(text) // nobody is left to tell
	return nil
}
