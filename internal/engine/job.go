package engine

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/edit"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fair"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/stage"
	"github.com/kerflog/kerf/internal/stripe"
)

// headPieceRows is small enough that a stretch of a head, which is in arrival
// order, covers a narrow range of time.
const headPieceRows = 1024

// A job is one run of a plan.
type job struct {
	*Engine
	req      *scanv1.ScanRequest
	plan     *planv1.Plan
	in       Input
	selector stage.Selector
	ids      []idTest
	edits    *edit.List
	// first and last are the earliest and latest time wanted.
	first, last int64

	// deciding and sampling are what workers compile; an output sets them before it starts any.
	deciding []*planv1.Stage
	sampling *planv1.Aggregate
	workers  [fair.MaxWorkers]*worker
}

func newJob(e *Engine, req *scanv1.ScanRequest, in Input) (*job, error) {
	plan := req.GetPlan()
	selector, err := stage.CompileSelector(plan.GetSelector())
	if err != nil {
		return nil, err
	}
	j := &job{Engine: e, req: req, plan: plan, in: in, selector: selector, first: math.MaxInt64, last: math.MinInt64}
	if j.edits, err = edit.Compile(req.GetEdits()); err != nil {
		return nil, err
	}
	if plan.GetStart() < plan.GetEnd() {
		j.first, j.last = plan.GetStart(), plan.GetEnd()-1
	}
	if !e.plainOnly {
		j.ids = idTests(plan.GetStages())
	}
	return j, nil
}

// A source is a section or a head, with what the plan makes of its streams.
type source struct {
	section *stripe.Section
	head    *chunk.Rows
	stored  []labels.Set
	version int64

	once     sync.Once
	shown    []labels.Set // with the plan's extra labels
	selected []bool
	wanted   bool // some stream is selected
	// named is set if a selected stream's label has a value that an id test looks for.
	named   bool
	pending *edit.Pending
}

// resolve runs the selector over a source's streams, the first time that a worker needs them.
func (j *job) resolve(s *source) {
	s.once.Do(func() {
		s.pending = j.edits.Pending(s.version, s.stored)
		s.shown, s.selected = s.stored, make([]bool, len(s.stored))
		if extra := labels.View(j.plan.GetExtraLabels()); extra != "" {
			s.shown = make([]labels.Set, len(s.stored))
			for i, stream := range s.stored {
				s.shown[i] = stream.Merge(extra)
			}
		}
		for i, stream := range s.shown {
			if j.selector.Matches(stream) {
				s.selected[i], s.wanted = true, true
				s.named = s.named || namesID(j.ids, stream)
			}
		}
	})
}

// A piece is a chunk, rows [lo, hi) of one of its pages, or rows [lo, hi) of a head.
type piece struct {
	*source
	minTime, maxTime int64
	chunk            int
	page             *chunk.Page
	lo, hi           int
}

func (p *piece) info() *stripe.ChunkInfo { return &p.section.Chunks[p.chunk] }

func (j *job) overlaps(minTime, maxTime int64) bool { return minTime <= j.last && maxTime >= j.first }
func (j *job) covers(minTime, maxTime int64) bool   { return minTime >= j.first && maxTime <= j.last }

// pieces lists the chunks and stretches of heads that may have rows in the plan's range.
func (j *job) pieces() []piece {
	var list []piece
	for n, section := range j.in.Sections {
		s := &source{section: section, stored: section.Streams, version: j.in.versionOf(n)}
		for i := range section.Chunks {
			if c := &section.Chunks[i]; j.overlaps(c.MinTime, c.MaxTime) && j.mayHaveArrived(c.MinOffset, c.MaxOffset) {
				list = append(list, piece{source: s, minTime: c.MinTime, maxTime: c.MaxTime, chunk: i})
			}
		}
	}
	for _, head := range j.in.Heads {
		if head.Len() > 0 && j.overlaps(head.MinTime(), head.MaxTime()) {
			list = j.appendHead(list, head)
		}
	}
	return list
}

func (j *job) appendHead(list []piece, head *chunk.Rows) []piece {
	s := &source{head: head, stored: head.Streams(), version: edit.Uncommitted}
	if j.resolve(s); !s.wanted {
		return list
	}
	for lo := 0; lo < head.Len(); lo += headPieceRows {
		p := piece{source: s, minTime: math.MaxInt64, maxTime: math.MinInt64, lo: lo, hi: min(lo+headPieceRows, head.Len())}
		for i := p.lo; i < p.hi; i++ {
			p.minTime, p.maxTime = min(p.minTime, head.Time(i)), max(p.maxTime, head.Time(i))
		}
		if j.overlaps(p.minTime, p.maxTime) {
			list = append(list, p)
		}
	}
	return list
}

func (j *job) mayHaveArrived(minOffset, maxOffset int64) bool {
	ranges := j.plan.GetArrivals()
	return len(ranges) == 0 || slices.ContainsFunc(ranges, func(r *planv1.ArrivalRange) bool {
		return r.GetStart() <= maxOffset && minOffset < r.GetEnd()
	})
}

func (j *job) arrived(a entry.Arrival) bool {
	return slices.ContainsFunc(j.plan.GetArrivals(), func(r *planv1.ArrivalRange) bool {
		return r.GetPartition() == a.Partition && r.GetStart() <= a.Offset && a.Offset < r.GetEnd()
	})
}

// work has workers call step until it reports that nothing is left. There is
// work for at most the given number of them.
func (j *job) work(ctx context.Context, most int, step func(ctx context.Context, w *worker) (bool, error)) error {
	if most == 0 {
		return ctx.Err()
	}
	if threads := int(j.req.GetThreads()); threads > 0 {
		most = min(most, threads)
	}
	return j.queue.Run(ctx, j.req.GetTenant(), most, func(ctx context.Context, i int) (bool, error) {
		w := j.worker(i)
		w.leave() // its reader holds the context of an earlier step
		return step(ctx, w)
	})
}

// each has workers call step once for every number below n.
func (j *job) each(ctx context.Context, n int, step func(ctx context.Context, w *worker, i int) error) error {
	var next atomic.Int64
	return j.work(ctx, n, func(ctx context.Context, w *worker) (bool, error) {
		i := int(next.Add(1)) - 1
		if i >= n {
			return false, nil
		}
		return true, step(ctx, w, i)
	})
}

func (j *job) worker(i int) *worker {
	if j.workers[i] == nil {
		j.workers[i] = newWorker(j)
	}
	return j.workers[i]
}

// hired returns the workers that have run.
func (j *job) hired() []*worker {
	return slices.DeleteFunc(slices.Clone(j.workers[:]), func(w *worker) bool { return w == nil })
}

func (j *job) close() {
	for _, w := range j.hired() {
		w.close()
	}
}

func (j *job) stats() *scanv1.Stats {
	total := &scanv1.Stats{}
	if j.req.GetExplain() {
		for range j.plan.GetStages() {
			total.Stages = append(total.Stages, &scanv1.StageStats{})
		}
	}
	for _, w := range j.hired() {
		w.addStats(total)
	}
	return total
}
