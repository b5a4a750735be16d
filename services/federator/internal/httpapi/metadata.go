package httpapi

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/federator/internal/jsonw"
	"github.com/kerflog/kerf/services/federator/internal/read"
)

const (
	successData = `{"status":"success","data":`

	defaultSampleLines = 100
	defaultFields      = 1000
)

// streams returns the streams that the optional query parameter selects.
func (a *api) streams(r *http.Request, p *params) ([]labels.Set, error) {
	selector, span := p.selector(p.form.Get("query")), p.span()
	if p.err != nil {
		return nil, p.err
	}
	return a.reader.Streams(r.Context(), span, selector)
}

func (a *api) labelNames(b *reply, r *http.Request, p *params) error {
	streams, err := a.streams(r, p)
	b.buf = append(jsonw.Strings(append(b.buf, successData...), read.LabelNames(streams)), '}')
	return err
}

func (a *api) labelValues(b *reply, r *http.Request, p *params) error {
	streams, err := a.streams(r, p)
	b.buf = append(jsonw.Strings(append(b.buf, successData...), read.LabelValues(streams, r.PathValue("name"))), '}')
	return err
}

func (a *api) series(b *reply, r *http.Request, p *params) error {
	var selectors []read.Selector
	for _, text := range slices.Concat(p.form["match[]"], p.form["match"]) {
		if text != "" {
			selectors = append(selectors, p.selector(text))
		}
	}
	if selectors == nil {
		selectors = []read.Selector{nil}
	}
	span := p.span()
	if p.err != nil {
		return p.err
	}
	streams, err := a.reader.Streams(r.Context(), span, selectors...)
	b.add(successData + "[")
	for _, stream := range streams {
		b.buf = append(jsonw.Labels(b.buf, stream), ',')
		b.spill()
	}
	b.buf = append(jsonw.Close(b.buf, ']'), '}')
	return err
}

func (a *api) detectedLabels(b *reply, r *http.Request, p *params) error {
	type detected struct {
		Label       string `json:"label"`
		Cardinality int    `json:"cardinality"`
	}
	var answer struct {
		Labels []detected `json:"detectedLabels,omitempty"`
	}
	streams, err := a.streams(r, p)
	if err != nil {
		return err
	}
	counts := read.Cardinalities(streams)
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		answer.Labels = append(answer.Labels, detected{name, counts[name]})
	}
	return b.addValue(answer)
}

// fields returns the fields of the query's newest lines, and the most to list.
func (a *api) fields(r *http.Request, p *params) ([]*read.Field, int, error) {
	query, span, sample := p.logQuery(), p.span(), p.integer("line_limit", defaultSampleLines, 1)
	limit := p.integer("limit", p.integer("field_limit", defaultFields, 1), 1)
	if p.err != nil {
		return nil, 0, p.err
	}
	fields, _, err := a.reader.Fields(r.Context(), query, span, sample)
	return fields, limit, err
}

func (a *api) detectedFields(b *reply, r *http.Request, p *params) error {
	type detected struct {
		Label       string   `json:"label"`
		Type        string   `json:"type"`
		Cardinality int      `json:"cardinality"`
		Parsers     []string `json:"parsers"`
		JSONPath    []string `json:"jsonPath,omitempty"`
	}
	var answer struct {
		Fields []detected `json:"fields,omitempty"`
		Limit  int        `json:"limit,omitempty"`
	}
	fields, limit, err := a.fields(r, p)
	if err != nil {
		return err
	}
	// The limit keeps the fields that most lines have.
	slices.SortStableFunc(fields, func(a, b *read.Field) int { return cmp.Compare(b.Lines, a.Lines) })
	for _, f := range fields[:min(limit, len(fields))] {
		typ := strings.ToLower(strings.TrimPrefix(f.Type().String(), "FIELD_TYPE_"))
		answer.Fields, answer.Limit = append(answer.Fields, detected{f.Name, typ, len(f.Values), f.Parsers, f.JSONPath}), limit
	}
	return b.addValue(answer)
}

func (a *api) detectedFieldValues(b *reply, r *http.Request, p *params) error {
	var answer struct {
		Values []string `json:"values,omitempty"`
		Limit  int      `json:"limit,omitempty"`
	}
	fields, limit, err := a.fields(r, p)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(fields, func(f *read.Field) bool { return f.Name == r.PathValue("name") }); i >= 0 {
		answer.Values, answer.Limit = fields[i].TopValues(limit), limit
	}
	return b.addValue(answer)
}

func (a *api) patterns(b *reply, r *http.Request, p *params) error {
	selector, span := p.selector(p.required("query")), p.span()
	step, limit := p.step(span), p.integer("limit", read.DefaultPatterns, 1)
	if p.err != nil {
		return p.err
	}
	step = max(step.Round(time.Second), time.Second) // samples are stamped in whole seconds
	patterns, err := a.reader.Patterns(r.Context(), selector, span, step, limit)
	b.add(successData + "[")
	for _, pattern := range patterns {
		b.buf = jsonw.String(append(b.buf, `{"pattern":`...), pattern.Text)
		b.buf = append(jsonw.String(append(b.buf, `,"level":`...), pattern.Level), `,"samples":[`...)
		for _, c := range pattern.Steps {
			b.buf = append(jsonw.Int(append(b.buf, '['), c.Time/1e9), ',')
			b.buf = append(jsonw.Int(b.buf, c.N), "],"...)
		}
		b.buf = append(jsonw.Close(b.buf, ']'), "},"...)
		b.spill()
	}
	b.buf = append(jsonw.Close(b.buf, ']'), '}')
	return err
}
