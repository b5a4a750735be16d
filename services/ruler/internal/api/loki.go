package api

import (
	"io"
	"net/http"

	"go.yaml.in/yaml/v3"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/services/ruler/internal/group"
	"github.com/kerflog/kerf/services/ruler/rules"
)

// Grafana turns rule editing off at a 404 with other words than these.
var errNoGroups = fault.NotFound.Errorf("no rule groups found")

func (a *API) namespace(r *http.Request) ([]*rulerv1.Record, error) {
	records, err := a.list(r.Context(), r.PathValue("namespace"))
	if err == nil && len(records) == 0 {
		return nil, errNoGroups
	}
	return records, err
}

func (a *API) listGroups(w http.ResponseWriter, r *http.Request) error {
	records, err := a.namespace(r)
	if err != nil {
		return err
	}
	byNamespace := map[string][]rules.GroupYAML{}
	for _, rec := range records {
		def := rec.GetGroup()
		byNamespace[def.GetNamespace()] = append(byNamespace[def.GetNamespace()], rules.ToYAML(def))
	}
	return writeYAML(w, byNamespace)
}

func (a *API) getGroup(w http.ResponseWriter, r *http.Request) error {
	records, err := a.list(r.Context(), r.PathValue("namespace"))
	if err != nil {
		return err
	}
	for _, rec := range records {
		if rec.GetGroup().GetName() == r.PathValue("group") {
			return writeYAML(w, rules.ToYAML(rec.GetGroup()))
		}
	}
	return group.NotFound(r.PathValue("namespace"), r.PathValue("group"))
}

func (a *API) putGroup(w http.ResponseWriter, r *http.Request) error {
	text, err := io.ReadAll(io.LimitReader(r.Body, rules.MaxGroupBytes+1))
	if err != nil {
		return fault.Invalid.Errorf("read the body: %w", err)
	}
	if len(text) > rules.MaxGroupBytes {
		return fault.TooLarge.Errorf("a group may have at most %d MiB", rules.MaxGroupBytes>>20)
	}
	def, err := rules.ParseGroup(r.PathValue("namespace"), text)
	if err != nil {
		return err
	}
	return accept(w, a.put(r.Context(), def))
}

func (a *API) deleteGroup(w http.ResponseWriter, r *http.Request) error {
	return accept(w, a.delete(r.Context(), r.PathValue("namespace"), r.PathValue("group")))
}

func (a *API) deleteNamespace(w http.ResponseWriter, r *http.Request) error {
	records, err := a.namespace(r)
	for _, rec := range records {
		if rec.GetFromFile() {
			return fault.Invalid.Errorf("the namespace has groups from a file on the server: change it there")
		}
	}
	for _, rec := range records {
		if err := a.delete(r.Context(), r.PathValue("namespace"), rec.GetGroup().GetName()); err != nil {
			return err
		}
	}
	return accept(w, err)
}

// accept answers a change, unless it has failed.
func accept(w http.ResponseWriter, err error) error {
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusAccepted, nil)
}

func writeYAML(w http.ResponseWriter, value any) error {
	text, err := yaml.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(text) // nobody is left to tell
	return nil
}
