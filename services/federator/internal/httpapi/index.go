package httpapi

import (
	"net/http"
	"slices"
	"strings"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/services/federator/internal/read"
)

func (a *api) indexStats(b *reply, r *http.Request, p *params) error {
	selector, span := p.selector(p.required("query")), p.span()
	if p.err != nil {
		return p.err
	}
	streams, err := a.reader.Streams(r.Context(), span, selector)
	if err != nil {
		return err
	}
	volumes, stats, err := a.reader.Volumes(r.Context(), read.VolumeRequest{Selector: selector, Range: span})
	if err != nil {
		return err
	}
	total := new(read.Volume)
	if len(volumes) > 0 {
		total = volumes[0]
	}
	return b.addValue(map[string]int64{"streams": int64(len(streams)), "chunks": stats.GetChunks(), "entries": total.Lines, "bytes": total.Bytes})
}

func (a *api) volume(b *reply, r *http.Request, p *params) error {
	q := read.VolumeRequest{Range: p.span()}
	volumes, stats, err := a.volumes(r, p, q)
	if err != nil {
		return err
	}
	b.openResult("vector", "[")
	for _, v := range volumes {
		b.addSample(v.Labels, q.End, float64(v.Bytes))
	}
	b.closeSeries(stats)
	return nil
}

func (a *api) volumeRange(b *reply, r *http.Request, p *params) error {
	q := read.VolumeRequest{Range: p.span()}
	q.Step = p.step(q.Range)
	volumes, stats, err := a.volumes(r, p, q)
	if err != nil {
		return err
	}
	b.openResult("matrix", "[")
	for _, v := range volumes {
		b.addSeries(v.Labels, len(v.Steps), func(i int) (int64, float64) { return v.Steps[i].Time, float64(v.Steps[i].N) })
	}
	b.closeSeries(stats)
	return nil
}

// volumes completes q from the parameters that both volume endpoints take, and runs it.
func (a *api) volumes(r *http.Request, p *params, q read.VolumeRequest) ([]*read.Volume, read.Stats, error) {
	q.Selector = p.selector(p.required("query"))
	limit, byName := p.integer("limit", read.DefaultLimit, 1), p.choice("aggregateBy", "series", "labels") == "labels"
	if p.err != nil {
		return nil, read.Stats{}, p.err
	}
	q.By = strings.FieldsFunc(p.form.Get("targetLabels"), func(c rune) bool { return c == ',' || c == ' ' })
	for _, target := range q.By {
		q.Selector = append(q.Selector, &planv1.Matcher{Name: target, Op: planv1.Op_OP_NOT_EQUAL})
	}
	if len(q.By) == 0 {
		// A grouping would also find a name among the metadata, so keep to names that streams have.
		streams, err := a.reader.Streams(r.Context(), q.Range, q.Selector)
		if err != nil {
			return nil, read.Stats{}, err
		}
		if q.By = read.LabelNames(streams); !byName && len(q.Selector) > 0 {
			q.By = slices.DeleteFunc(q.By, func(name string) bool { return !read.Tests(q.Selector, name) })
		}
	}
	volumes, stats, err := a.reader.Volumes(r.Context(), q)
	if byName {
		volumes = read.VolumesByName(volumes)
	}
	return volumes[:min(limit, len(volumes))], stats, err
}
