package quota

import (
	"context"
	"sync"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/access"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
)

// A dashboard sends all its panels at once, so a query waits this long for its turn before it is refused.
const maxQueueTime = 10 * time.Second

// Limit returns a scanner that counts query time, and holds each tenant to its
// rate and concurrency of queries.
//
// A query is one admitted call, however many scans it makes: it counts once
// toward the rate, and holds a slot while any of its scans runs. So a live tail
// holds none while it waits. The server's own scans are counted but not limited.
func (k *Keeper) Limit(next scan.Scanner) scan.Scanner { return &limiter{keeper: k, next: next} }

type limiter struct {
	keeper  *Keeper
	next    scan.Scanner
	queries sync.Map // of *query by queryKey, for tenants with limits
}

type queryKey struct {
	call   context.Context
	tenant string
}

// A query is one call's standing with one tenant's limits.
type query struct {
	mu      sync.Mutex // held while it waits for a slot, since all its scans need that one
	counted bool       // toward the rate
	scans   int
	slots   chan struct{} // of which it holds one
}

func (l *limiter) Scan(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	k, tenant := l.keeper, req.GetTenant()
	p := k.policyOf(tenant)
	if call := access.Call(ctx); call != nil && (p.queries != nil || p.slots != nil) {
		q := l.queryOf(queryKey{call, tenant})
		if err := q.enter(ctx, tenant, p, k.deps.Now()); err != nil {
			return err
		}
		defer q.leave()
	}
	began := k.deps.Now()
	defer func() { k.ledger.addScan(dayOf(began), tenant, p, onlyApp(req.GetPlan()), k.deps.Now().Sub(began)) }()
	return l.next.Scan(ctx, req, emit)
}

func (l *limiter) queryOf(key queryKey) *query {
	q, known := l.queries.LoadOrStore(key, new(query))
	if !known {
		context.AfterFunc(key.call, func() { l.queries.Delete(key) })
	}
	return q.(*query)
}

func (q *query) enter(ctx context.Context, tenant string, p *policy, now time.Time) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.counted {
		if wait := p.queries.take(now, 1); wait > 0 {
			return fault.RetryIn(wait, fault.Throttled.Errorf("the tenant %q is past its limit of %d queries a second", tenant, p.queries.perSecond))
		}
		q.counted = true
	}
	if q.scans == 0 && p.slots != nil {
		select {
		case p.slots <- struct{}{}:
			q.slots = p.slots
		case <-time.After(maxQueueTime):
			return fault.Throttled.Errorf("the tenant %q has been at its limit of %d queries at once for %v", tenant, cap(p.slots), maxQueueTime)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	q.scans++
	return nil
}

func (q *query) leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.scans--; q.scans == 0 && q.slots != nil {
		<-q.slots
		q.slots = nil
	}
}

// onlyApp returns the app that a plan names, or "".
func onlyApp(plan *planv1.Plan) string {
	for _, m := range plan.GetSelector() {
		if m.GetName() == labels.App && m.GetOp() == planv1.Op_OP_EQUAL {
			return string(m.GetValue())
		}
	}
	return ""
}
