package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
	"github.com/kerflog/kerf/internal/tenant"
)

// Labels with a meaning of their own.
const (
	AlertLabel  = "alertname"
	metricLabel = "__name__"
	// tenantLabel keeps tenants apart at the destinations, which they share.
	tenantLabel = "kerf_tenant"
)

// maxFieldBytes bounds what a template gives.
const maxFieldBytes = 8 << 10

// variables are those of Prometheus's templates.
const variables = `{{$labels := .Labels}}{{$value := .Value}}{{$externalURL := .ExternalURL}}{{$externalLabels := .ExternalLabels}}`

// A field is a label or an annotation.
type field struct {
	name, text string
	template   *stage.Text // nil if the text is constant
}

func compileFields(what string, defs map[string]string, templates bool) (fields []field, err error) {
	for _, name := range slices.Sorted(maps.Keys(defs)) {
		if !labelName.MatchString(name) {
			return nil, fmt.Errorf("%s %.80q: a name has only letters, digits and _, and starts with no digit", what, name)
		}
		f := field{name: name, text: defs[name]}
		if templates && strings.Contains(f.text, "{{") {
			if f.template, err = stage.CompileText(variables+f.text, prometheusFuncs); err != nil {
				return nil, fmt.Errorf("%s %.80q: %w", what, name, err)
			}
		}
		fields = append(fields, f)
	}
	return fields, nil
}

// A Site is where a rule runs.
type Site struct {
	Tenant string
	// URL is the console's, without a final slash.
	URL string
}

// Mark gives labels the site's tenant, whatever the rule or the logs said.
func (s Site) Mark(set map[string]string) {
	delete(set, tenantLabel)
	if s.Tenant != tenant.Default {
		set[tenantLabel] = s.Tenant
	}
}

// Labels returns the labels of the alert, or the recorded series, for one of the query's series.
func (r *Rule) Labels(site Site, series labels.Set, value float64) labels.Set {
	set := map[string]string{}
	for name, text := range series.All() {
		set[legalName(name)] = strings.ToValidUTF8(text, "\uFFFD")
	}
	render(set, r.labels, site, series, value)
	delete(set, metricLabel)
	if r.Recording {
		set[metricLabel] = r.Name
	} else {
		set[AlertLabel] = r.Name
	}
	site.Mark(set)
	maps.DeleteFunc(set, func(_, text string) bool { return text == "" })
	return labels.FromMap(set)
}

// Annotations returns the annotations of the alert for one of the query's series.
func (r *Rule) Annotations(site Site, series labels.Set, value float64) map[string]string {
	set := map[string]string{}
	render(set, r.annotations, site, series, value)
	return set
}

// render puts a failed template's error in its place: a broken message is better than a missed alert.
func render(dst map[string]string, fields []field, site Site, series labels.Set, value float64) {
	for _, f := range fields {
		if dst[f.name] = f.text; f.template == nil {
			continue
		}
		text, err := f.template.Render(map[string]any{
			"Labels": series.Map(), "Value": value, "ExternalURL": site.URL, "ExternalLabels": map[string]string{},
		})
		if err != nil {
			text = fmt.Sprintf("<error expanding template: %v>", err)
		}
		dst[f.name] = Clip(text, maxFieldBytes)
	}
}

// Clip returns text as valid UTF-8, cut short and marked if it has more than so many bytes.
func Clip(text string, size int) string {
	if len(text) > size {
		text = strings.ToValidUTF8(text[:size], "\uFFFD")
		return strings.TrimSuffix(text, "\uFFFD") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func illegalInName(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

// legalName returns a label's or a column's name as Alertmanager and Prometheus take it.
func legalName(name string) string {
	name = strings.Map(func(r rune) rune {
		if illegalInName(r) {
			return '_'
		}
		return r
	}, name)
	if name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}
