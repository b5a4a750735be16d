package engine

import (
	"context"
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/engine/probe"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
)

// An aggregation is a job that fills one table per worker.
type aggregation struct {
	*job
	grid agg.Grid
	// placed is set if the reduction needs each sample's place.
	placed bool
	counts *countPlan   // nil if stored counts cannot answer
	cache  *partialView // nil if the cache is off
}

func (j *job) aggregate(ctx context.Context, spec *planv1.Aggregate, emit scan.Emit) error {
	j.deciding, j.sampling = j.plan.GetStages(), spec
	a := &aggregation{job: j, grid: agg.NewGrid(spec.GetGrid())}
	switch spec.GetReduction() {
	case planv1.Reduction_REDUCTION_FIRST, planv1.Reduction_REDUCTION_LAST, planv1.Reduction_REDUCTION_POINTS:
		a.placed = true
	default:
	}
	a.counts, a.cache = planCounts(j), j.partials.view(j)

	pieces := j.pieces()
	err := j.each(ctx, len(pieces), func(ctx context.Context, w *worker, i int) error {
		if w.table == nil {
			w.table = agg.NewTable(ctx, spec)
		}
		if err := a.addPiece(ctx, w, &pieces[i]); err != nil {
			return err
		}
		return w.table.Err()
	})
	if err != nil {
		return err
	}
	return a.emitTables(ctx, emit)
}

func (a *aggregation) emitTables(ctx context.Context, emit scan.Emit) error {
	filled := slices.DeleteFunc(a.hired(), func(w *worker) bool { return w.table == nil })
	partials := make([][]*scanv1.Partial, len(filled))
	err := a.each(ctx, len(filled), func(_ context.Context, _ *worker, i int) error {
		t := filled[i].table
		if filled[i].settle(t); t.Err() != nil {
			return t.Err()
		}
		return t.Partials(func(p *scanv1.Partial) error {
			partials[i] = append(partials[i], p)
			return nil
		})
	})
	for i := 0; i < len(filled) && err == nil; i++ {
		for n := 0; n < len(partials[i]) && err == nil; n++ {
			err = emit(&scanv1.ScanResponse{Partial: partials[i][n]})
		}
		filled[i].table.Release()
	}
	return err
}

// settle completes a table that the worker has been adding chunks to.
func (w *worker) settle(t *agg.Table) {
	if w.sieve != nil {
		w.sieve.Settle(t)
	}
}

func (a *aggregation) addPiece(ctx context.Context, w *worker, p *piece) error {
	if p.head != nil {
		return a.addPlain(w, w.table, p, w.headCandidates(p))
	}
	if admitted, err := w.admit(ctx, p); !admitted {
		return err
	}
	if p.edited() {
		return a.addChunk(ctx, w, w.table, p)
	}
	if counted, err := a.addCounts(ctx, w, p); counted || err != nil {
		return err
	}
	return a.cache.through(ctx, w, p, func(t *agg.Table) error { return a.addChunk(ctx, w, t, p) })
}

func (a *aggregation) addChunk(ctx context.Context, w *worker, t *agg.Table, p *piece) error {
	if err := w.prepare(ctx, p); err != nil {
		return err
	}
	pages, err := w.pages(w.pieceList[:0])
	if err != nil {
		return err
	}
	w.pieceList = pages
	for i := range pages {
		if err := a.addPage(w, t, &pages[i]); err != nil {
			return err
		}
	}
	return t.Err()
}

func (a *aggregation) addPage(w *worker, t *agg.Table, p *piece) error {
	lo, hi, err := w.clip(p, a.first, a.last)
	if err != nil || lo >= hi {
		return err
	}
	rows, err := w.candidates(p.page, lo, hi)
	if err != nil {
		return err
	}
	doubtful, err := w.sift(p, rows, func(out *probe.Output, rows []uint16) error {
		w.tally.RowsMatched += int64(len(rows))
		places, err := a.placesOf(w, p, rows)
		if err != nil {
			return err
		}
		return w.sieve.Accumulate(t, out, rows, places)
	})
	if err != nil {
		return err
	}
	return a.addPlain(w, t, p, doubtful)
}

func (a *aggregation) placesOf(w *worker, p *piece, rows []uint16) ([]entry.Place, error) {
	if !a.placed {
		return nil, nil
	}
	return w.locate(p, rows)
}

func (a *aggregation) addPlain(w *worker, t *agg.Table, p *piece, rows []uint16) error {
	if len(rows) == 0 {
		return nil
	}
	pipeline, err := w.pipeline()
	if err != nil {
		return err
	}
	places, err := a.placesOf(w, p, rows)
	if err != nil {
		return err
	}
	w.tally.RowsPlain += int64(len(rows))
	return w.entries(p, rows, func(i int, stream labels.Set, e entry.Entry) error {
		bucket, covered := a.grid.Bucket(e.Time)
		if !covered || !pipeline.Run(stream, e) {
			return nil
		}
		value, ok := w.sampler.Value(&pipeline.Row)
		if !ok {
			return nil
		}
		series, err := w.sampler.Series(&pipeline.Row)
		if err != nil {
			return err
		}
		w.tally.RowsMatched++
		if a.placed {
			t.AddAt(t.Series(series), bucket, value, places[i])
		} else {
			t.Add(t.Series(series), bucket, value)
		}
		return t.Err()
	})
}
