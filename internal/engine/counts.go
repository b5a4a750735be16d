package engine

import (
	"context"
	"slices"
	"strings"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine/plain"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
)

// A countPlan describes an aggregate that counts rows or bytes and reads
// nothing but labels. Where those are a chunk's stream labels and levels, its
// stored counts hold the answer.
type countPlan struct {
	needs stage.Needs
	bytes bool
	// byMinute is set if every bucket is whole minutes.
	byMinute bool
}

func planCounts(j *job) *countPlan {
	a := j.sampling
	c := &countPlan{bytes: a.GetReduction() == planv1.Reduction_REDUCTION_SUM && a.GetSample().GetLineBytes()}
	counts := a.GetReduction() == planv1.Reduction_REDUCTION_COUNT && a.GetSample().GetUnwrap() == nil
	sampler, err := plain.NewSampler(a)
	if err != nil || j.plainOnly || len(j.plan.GetArrivals()) > 0 || !counts && !c.bytes {
		return nil
	}
	c.needs = sampler.Needs()
	for _, s := range j.plan.GetStages() {
		if s.GetLabelFilter() == nil && s.GetDrop() == nil && s.GetKeep() == nil {
			return nil
		}
		c.needs.Labels = append(c.needs.Labels, stage.Reads(s).Labels...)
	}
	grid := a.GetGrid()
	c.byMinute = onMinute(grid.GetOrigin()) && onMinute(grid.GetStep()) && onMinute(grid.GetRange()) && grid.GetStep() > 0 && grid.GetRange() > 0
	return c
}

func onMinute(t int64) bool { return t%int64(time.Minute) == 0 }

// readsMetadata reports whether the plan could see any of a chunk's metadata other than the level.
func (c *countPlan) readsMetadata(header *chunk.Chunk) bool {
	for i := range header.Forms {
		if header.Forms[i].Packed {
			return true
		}
		for _, item := range header.Forms[i].Metadata {
			// A prefix, because a clash with a stream label adds to the name.
			if item.Name != labels.Level && (c.needs.All || slices.ContainsFunc(c.needs.Labels, func(name string) bool { return strings.HasPrefix(name, item.Name) })) {
				return true
			}
		}
	}
	return false
}

// A counter remembers the series of a section's streams, since its chunks mostly come one after another.
type counter struct {
	source *source
	series [][]levelSeries // by stream
}

type levelSeries struct {
	level  string
	series int32 // -1 if the stages drop these rows
}

// addCounts adds a chunk from its stored counts, and reports whether it could.
func (a *aggregation) addCounts(ctx context.Context, w *worker, p *piece) (bool, error) {
	if a.counts == nil || p.minTime < a.first && !onMinute(a.first-1) || p.maxTime > a.last && !onMinute(a.last) {
		return false, nil
	}
	if first, _ := a.grid.Bucket(max(p.minTime, a.first)); !a.counts.byMinute && first < min(p.maxTime, a.last) {
		return false, nil
	}
	if err := w.enter(ctx, p); err != nil || a.counts.readsMetadata(w.header) {
		return false, err
	}
	cells, err := p.section.Counts(ctx, p.chunk)
	if cells == nil || err != nil {
		return false, err
	}
	if w.counter.source != p.source {
		w.counter = counter{source: p.source, series: make([][]levelSeries, len(p.stored))}
	}
	w.tally.ChunksCounted++
	return true, a.addCells(w, w.table, p, cells)
}

func (a *aggregation) addCells(w *worker, t *agg.Table, p *piece, cells []chunk.Count) error {
	var minute, bucket int64
	var wanted bool
	streams := p.info().Streams
	for i := range cells {
		cell := &cells[i]
		if i == 0 || cell.Minute != minute {
			// The last time at which the minute can have a row lies in the bucket of all its rows.
			at := min(cell.Minute, p.maxTime)
			bucket, wanted = a.grid.Bucket(at)
			minute, wanted = cell.Minute, wanted && at >= a.first && at <= a.last
		}
		stream := streams[cell.Stream]
		if !wanted || !p.selected[stream] {
			continue
		}
		series, err := w.seriesOfCell(t, p, stream, cell.Level)
		if err != nil {
			return err
		}
		w.tally.Rows += cell.Rows
		w.tally.LineBytes += cell.Bytes
		if series < 0 {
			continue
		}
		if w.tally.RowsMatched += cell.Rows; a.counts.bytes {
			t.AddTotal(series, bucket, cell.Rows, cell.Bytes)
		} else {
			t.Count(series, bucket, cell.Rows)
		}
	}
	return nil
}

func (w *worker) seriesOfCell(t *agg.Table, p *piece, stream int32, level string) (int32, error) {
	known := &w.counter.series[stream]
	for _, k := range *known {
		if k.level == level {
			return k.series, nil
		}
	}
	pipeline, err := w.pipeline()
	if err != nil {
		return 0, err
	}
	var e entry.Entry
	if level != "" {
		e.Metadata = labels.FromStrings(labels.Level, level)
	}
	series := int32(-1)
	if pipeline.Run(p.shown[stream], e) {
		key, err := w.sampler.Series(&pipeline.Row)
		if err != nil {
			return 0, err
		}
		series = t.Series(key)
	}
	*known = append(*known, levelSeries{level, series})
	return series, nil
}
