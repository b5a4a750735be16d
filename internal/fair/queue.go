// Package fair shares the cores between tenants' queries.
//
// A query's work is a sequence of short steps. A worker holds one of the
// queue's slots while it runs a step and, if anyone is waiting, hands the slot
// on afterwards. Waiting tenants take turns, so a tenant with a hundred running
// queries delays another's by about one step, not by a hundred queries.
package fair

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// A Queue hands out a fixed number of slots. It is safe for concurrent use.
type Queue struct {
	slots   int
	waiting atomic.Int64

	mu    sync.Mutex
	free  int
	turns []*line // tenants with waiters, next first
}

// A line is one tenant's waiters, oldest first.
type line struct {
	tenant  string
	waiters []chan struct{}
}

// NewQueue returns a queue of the given number of slots.
func NewQueue(slots int) *Queue { return &Queue{slots: slots, free: slots} }

// Waiting returns how many workers are waiting for a slot.
func (q *Queue) Waiting() int64 { return q.waiting.Load() }

func (q *Queue) acquire(ctx context.Context, tenant string) error {
	q.mu.Lock()
	if q.free > 0 {
		q.free--
		q.mu.Unlock()
		return nil
	}
	granted := make(chan struct{})
	at := q.lineOf(tenant)
	if at < 0 {
		at, q.turns = len(q.turns), append(q.turns, &line{tenant: tenant})
	}
	q.turns[at].waiters = append(q.turns[at].waiters, granted)
	q.waiting.Add(1)
	q.mu.Unlock()

	select {
	case <-granted:
		return nil
	case <-ctx.Done():
		if !q.withdraw(tenant, granted) {
			q.release()
		}
		return context.Cause(ctx)
	}
}

func (q *Queue) lineOf(tenant string) int {
	return slices.IndexFunc(q.turns, func(l *line) bool { return l.tenant == tenant })
}

// withdraw removes a waiter. It reports false if the waiter was granted a slot first.
func (q *Queue) withdraw(tenant string, granted chan struct{}) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := q.lineOf(tenant)
	if at < 0 {
		return false
	}
	l := q.turns[at]
	i := slices.Index(l.waiters, granted)
	if i < 0 {
		return false
	}
	if l.waiters = slices.Delete(l.waiters, i, i+1); len(l.waiters) == 0 {
		q.turns = slices.Delete(q.turns, at, at+1)
	}
	q.waiting.Add(-1)
	return true
}

func (q *Queue) release() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.turns) == 0 {
		q.free++
		return
	}
	l := q.turns[0]
	close(l.waiters[0])
	q.waiting.Add(-1)
	q.turns = slices.Delete(q.turns, 0, 1)
	if l.waiters = l.waiters[1:]; len(l.waiters) > 0 {
		q.turns = append(q.turns, l)
	}
}
