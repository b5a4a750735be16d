package fair

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// MaxWorkers bounds the workers of one job, those that stand in for blocked ones included.
const MaxWorkers = 64

// A Step does a millisecond or so of a job and reports whether more may be
// left. Workers are numbered from 0, and one worker's steps never overlap.
type Step func(ctx context.Context, worker int) (more bool, err error)

// A crew is the workers of one job.
type crew struct {
	queue  *Queue
	tenant string
	step   Step
	// idle ends when no further step should start, which frees workers that are
	// still waiting for a slot. Steps in progress keep ctx.
	ctx, idle    context.Context
	fail, finish context.CancelCauseFunc
	threads      int32
	hired        atomic.Int32
	active       atomic.Int32 // hired and not blocked
	done         sync.WaitGroup
}

// Run calls step on up to threads workers (0: one per slot) until it reports
// that nothing is left, fails or panics. It returns when all have stopped.
func (q *Queue) Run(ctx context.Context, tenant string, threads int, step Step) error {
	if threads <= 0 || threads > q.slots {
		threads = q.slots
	}
	c := &crew{queue: q, tenant: tenant, step: step, threads: int32(min(threads, MaxWorkers))}
	c.ctx, c.fail = context.WithCancelCause(ctx)
	defer c.fail(nil)
	c.idle, c.finish = context.WithCancelCause(c.ctx)
	c.hired.Store(1)
	c.active.Store(1)
	for range c.threads - 1 {
		c.hire()
	}
	c.work(0)
	c.done.Wait()
	return context.Cause(c.ctx)
}

func (c *crew) hire() {
	if n := c.hired.Add(1); n <= MaxWorkers {
		c.active.Add(1)
		c.done.Go(func() { c.work(int(n - 1)) })
	}
}

// A hand is one worker's hold on a slot.
type hand struct {
	*crew
	holding bool
}

type handKey struct{}

func (c *crew) work(worker int) {
	h := &hand{crew: c}
	defer func() {
		if p := recover(); p != nil {
			c.fail(fmt.Errorf("query worker panicked: %v\n%s", p, debug.Stack()))
		}
		h.release()
	}()
	ctx := context.WithValue(c.ctx, handKey{}, h)
	for c.idle.Err() == nil && h.acquire(c.idle) {
		more, err := c.step(ctx, worker)
		switch {
		case err != nil:
			c.fail(err)
		case !more:
			c.finish(nil)
		case c.queue.Waiting() > 0:
			h.release()
		}
	}
}

func (h *hand) acquire(ctx context.Context) bool {
	h.holding = h.holding || h.queue.acquire(ctx, h.tenant) == nil
	return h.holding
}

func (h *hand) release() {
	if h.holding {
		h.holding = false
		h.queue.release()
	}
}

// Blocking runs wait, which waits for the network, without holding a core. If
// ctx is a step's, its job gains a worker meanwhile, so that slow reads overlap.
// It must be called on the step's goroutine.
func Blocking(ctx context.Context, wait func()) {
	h, ok := ctx.Value(handKey{}).(*hand)
	if !ok || !h.holding {
		wait()
		return
	}
	h.release()
	if h.active.Add(-1) < h.threads && h.idle.Err() == nil {
		h.hire()
	}
	wait()
	h.active.Add(1)
	h.acquire(h.ctx) // If the job has failed, the step only has to return.
}
