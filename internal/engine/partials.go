package engine

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync/atomic"

	"github.com/maypok86/otter/v2"
	"google.golang.org/protobuf/proto"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/stage"
)

const (
	// A partial of more cells costs about as much to merge as its chunk does to read.
	maxPartialCells = 8192
	maxPartialBytes = 1 << 20
	partialOverhead = 512
)

// A partialCache keeps the aggregates of single chunks. Chunks never change and
// late rows go into new ones, so nothing in it is ever stale.
type partialCache struct {
	entries *otter.Cache[partialKey, *partialEntry]
}

type partialKey struct {
	plan    [sha256.Size]byte // without its range
	section string
	chunk   int
	last    int64 // the end of the part of the chunk that was read
}

// A partialEntry also serves ranges that start later, at the edge of a bucket.
// That is what a dashboard asks for after its range has slid by a step.
type partialEntry struct {
	first    int64
	partials []*scanv1.Partial
	bytes    int
}

func newPartialCache(maxBytes int64) *partialCache {
	if maxBytes == 0 {
		return nil
	}
	return &partialCache{otter.Must(&otter.Options[partialKey, *partialEntry]{
		MaximumWeight: uint64(maxBytes),
		Weigher:       func(_ partialKey, e *partialEntry) uint32 { return uint32(e.bytes + partialOverhead) },
	})}
}

// A partialView is the cache as one job sees it.
type partialView struct {
	*partialCache
	job         *job
	plan        [sha256.Size]byte
	startsWhole bool // the range starts with a bucket
	tooLarge    atomic.Bool
}

// view returns nil if the job must not use the cache.
func (c *partialCache) view(j *job) *partialView {
	usesClock := slices.ContainsFunc(j.plan.GetStages(), func(s *planv1.Stage) bool { return stage.Reads(s).Time })
	if c == nil || usesClock || j.req.GetNoCache() || j.req.GetExplain() {
		return nil
	}
	timeless := proto.CloneOf(j.plan)
	timeless.Start, timeless.End = 0, 0
	if grid := timeless.GetAggregate().GetGrid(); grid.GetStep() > 0 {
		grid.Origin = agg.Phase(grid.GetOrigin(), grid.GetStep())
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(timeless)
	if err != nil {
		return nil
	}
	edge, _ := agg.NewGrid(j.sampling.GetGrid()).Bucket(j.first - 1)
	return &partialView{partialCache: c, job: j, plan: sha256.Sum256(encoded), startsWhole: edge == j.first-1}
}

// through adds a chunk to the worker's table, from the cache or else by calling read.
func (v *partialView) through(ctx context.Context, w *worker, p *piece, read func(*agg.Table) error) error {
	if v == nil || p.section.ID == "" {
		return read(w.table)
	}
	first := max(p.minTime, v.job.first)
	key := partialKey{plan: v.plan, section: p.section.ID, chunk: p.chunk, last: min(p.maxTime, v.job.last)}
	if e, ok := v.entries.GetIfPresent(key); ok && (e.first == first || e.first < first && v.startsWhole) {
		w.tally.ChunksCached++
		for _, partial := range e.partials {
			if err := w.table.MergeSince(partial, first); err != nil {
				return err
			}
		}
		return nil
	}
	if v.tooLarge.Load() {
		return read(w.table)
	}

	t, e := agg.NewTable(ctx, v.job.sampling), &partialEntry{first: first}
	defer t.Release()
	w.settle(w.table)
	if err := read(t); err != nil {
		return err
	}
	if w.settle(t); t.Err() != nil {
		return t.Err()
	}
	cells := 0
	err := t.Partials(func(partial *scanv1.Partial) error {
		e.partials, e.bytes, cells = append(e.partials, partial), e.bytes+memoryOf(partial), cells+len(partial.GetBuckets())
		return w.table.Merge(partial)
	})
	if err != nil {
		return err
	}
	if cells > maxPartialCells || e.bytes > maxPartialBytes {
		v.tooLarge.Store(true)
	} else {
		v.entries.Set(key, e)
	}
	return nil
}

// memoryOf estimates what a partial keeps alive, which includes the unused ends of its blocks.
func memoryOf(p *scanv1.Partial) int { return 3 * proto.Size(p) / 2 }
