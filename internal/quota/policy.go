package quota

import (
	"sync"
	"time"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	"github.com/kerflog/kerf/internal/batch"
)

// A policy is one revision of a tenant's settings, with the state that enforces them.
type policy struct {
	revision int64
	ingest   allowance
	apps     map[string]allowance
	spreads  map[string][]batch.Spread
	queries  *bucket
	slots    chan struct{} // one element for each running query; nil without a limit
}

// An allowance is how much a tenant or an app may push.
type allowance struct {
	rate        *bucket
	bytesPerDay int64
}

var noPolicy = new(policy)

// changed returns the policy of new settings. A limit that stays the same keeps
// its state, or a tenant could refill its own by changing something else.
func (p *policy) changed(s *adminv1.Settings, revision int64) *policy {
	limits := s.GetLimits()
	next := &policy{
		revision: revision,
		ingest:   allowance{p.ingest.rate.at(limits.GetBytesPerSecond()), limits.GetBytesPerDay()},
		apps:     map[string]allowance{},
		spreads:  map[string][]batch.Spread{},
		queries:  p.queries.at(int64(limits.GetQueriesPerSecond())),
	}
	if n := int(limits.GetConcurrentQueries()); n == cap(p.slots) {
		next.slots = p.slots
	} else if n > 0 {
		next.slots = make(chan struct{}, n)
	}
	for _, app := range s.GetApps() {
		name := app.GetApp()
		next.apps[name] = allowance{p.apps[name].rate.at(app.GetBytesPerSecond()), app.GetBytesPerDay()}
		for _, spread := range app.GetSpreads() {
			next.spreads[name] = append(next.spreads[name], batch.Spread{Start: spread.GetStart().AsTime().UnixNano(), Partitions: int(spread.GetPartitions())})
		}
	}
	return next
}

// burst is how far ahead of its rate a bucket lets its user get.
const burst = time.Second

// A bucket holds its user to a rate. Unlike x/time/rate's, it lets one taking of
// any size through and then stays shut until that is paid off, so no push is
// too large for ever. Nil is no limit.
type bucket struct {
	perSecond int64

	mu  sync.Mutex
	due time.Time // when all that was taken is paid off
}

// at returns a bucket of the given rate: b, if that is its own.
func (b *bucket) at(perSecond int64) *bucket {
	switch {
	case perSecond <= 0:
		return nil
	case b != nil && b.perSecond == perSecond:
		return b
	}
	return &bucket{perSecond: perSecond}
}

func (b *bucket) cost(n int64) time.Duration {
	return time.Duration(float64(n) / float64(b.perSecond) * float64(time.Second))
}

// take takes n, or returns how long to wait first.
func (b *bucket) take(now time.Time, n int64) (wait time.Duration) {
	if b == nil {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	debt := max(b.due.Sub(now), 0)
	if debt >= burst {
		return debt - burst + 1
	}
	b.due = now.Add(debt + b.cost(n))
	return 0
}

// refund gives back what was taken for work that did not happen.
func (b *bucket) refund(n int64) {
	if b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.due = b.due.Add(-b.cost(n))
	}
}
