// Package draft builds one stripe from a stretch of a partition, and keeps every
// row queryable on the way.
//
//	Append ──► head ──seal──► being encoded ──► chunk in the stripe ──Finish──► object
//
// A row is in exactly one of these places, and moves under the draft's lock, so
// a View sees it once.
package draft

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	stripev1 "github.com/kerflog/kerf/gen/kerf/stripe/v1"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/notify"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/stripe"
)

// Deps is what the drafts of one partition share.
type Deps struct {
	Store  blob.Store
	Cache  *stripe.Cache
	Sealer *Sealer
	// ChunkRows and ChunkBytes are the sizes at which a head is sealed.
	ChunkRows, ChunkBytes int
	// Held counts the bytes of the rows that are not yet in a stripe.
	Held *atomic.Int64
	// Sealed is told when Held has fallen and a stripe has grown.
	Sealed *notify.Signal
}

// A Draft is a stripe in the making. It is safe for concurrent use.
type Draft struct {
	deps  Deps
	spool *spool
	seals sync.WaitGroup

	mu        sync.Mutex // taken before the spool's
	tenants   map[string]map[string]*app
	open      map[*lane]struct{} // the lanes that have a head
	openBytes int64
	apps      int
	writer    *stripe.Writer
	err       error // the first failure, or the discarding
	scratch   appendScratch
}

// New returns an empty draft. It touches the store only once it has something to write.
func New(ctx context.Context, deps Deps) *Draft {
	s := newSpool(ctx, deps.Store, catalog.NewKey())
	return &Draft{
		deps: deps, spool: s, writer: stripe.NewWriter(s, s, deps.Cache),
		tenants: map[string]map[string]*app{}, open: map[*lane]struct{}{},
	}
}

// Size returns the bytes of the stripe so far.
func (d *Draft) Size() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.writer.Size()
}

// View adds to in the tenant's rows that may be within the scope. It returns one
// past the offset of the last record that brought any, or 0.
func (d *Draft) View(tenant string, scope scan.Scope, in *engine.Input) (changed int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	apps := d.tenants[tenant]
	if name, ok := scope.OnlyApp(); ok && apps[name] != nil {
		apps = map[string]*app{name: apps[name]}
	} else if ok {
		return 0
	}
	for name, a := range apps {
		inScope := false
		for i := range a.lanes {
			if l := &a.lanes[i]; l.within(scope) && scope.HasApp(name) {
				inScope, changed, in.Heads = true, max(changed, l.lastOffset+1), l.appendRows(in.Heads)
			}
		}
		if !inScope {
			continue
		}
		if s := d.writer.Section(tenant, name); s != nil {
			in.Sections = append(in.Sections, s)
		}
	}
	return changed
}

// Finish seals every head and completes the stripe, which Upload then stores. It
// returns no stripe if there are no rows. Nothing may be appended afterwards.
func (d *Draft) Finish(origin *stripev1.Origin) ([]catalog.Stripe, error) {
	d.SealLargest(0)
	d.seals.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err != nil || len(d.tenants) == 0 {
		return nil, d.err
	}
	d.writer.Origin = origin
	infos, err := d.writer.Finish()
	if err != nil {
		return nil, err
	}
	sections := make([]*catalog.Section, len(infos))
	for i, info := range infos {
		first, last := d.tenants[info.Tenant][info.App].offsets()
		sections[i] = catalog.NewSection(info, first, last)
	}
	return []catalog.Stripe{{Key: d.spool.Key(), Size: d.spool.size(), Sections: sections}}, nil
}

// Upload makes the finished stripe an object. It may be called again after a fault.Unavailable.
func (d *Draft) Upload(ctx context.Context) error { return d.spool.commit(ctx) }

// Close frees the draft. Views that are in use stay readable if it was uploaded.
func (d *Draft) Close() error {
	d.mu.Lock()
	d.err = context.Canceled
	d.deps.Held.Add(-d.openBytes)
	d.mu.Unlock()
	d.seals.Wait()
	return d.spool.close()
}

// seal hands a lane's head to the sealer. The caller holds mu.
func (d *Draft) seal(l *lane) {
	h, bytes := l.head, int64(l.head.Bytes())
	l.head, l.sealing = nil, append(l.sealing, h)
	delete(d.open, l)
	d.openBytes -= bytes
	d.seals.Add(1)
	d.deps.Sealer.submit(func(encoder *chunk.Encoder) {
		defer d.seals.Done()
		if !d.failed() {
			d.addChunk(l, h, encoder.Encode(h.Snapshot()))
			d.spool.spill()
		}
		d.deps.Held.Add(-bytes)
		d.deps.Sealed.Broadcast()
	})
}

func (d *Draft) failed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.err != nil
}

// addChunk puts a chunk in the place of its rows.
func (d *Draft) addChunk(l *lane, h *head, encoded *chunk.Encoded) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.err != nil {
		return
	}
	if d.err = d.writer.Add(l.app.tenant, l.app.name, encoded); d.err != nil {
		return
	}
	l.sealing = slices.DeleteFunc(l.sealing, func(other *head) bool { return other == h })
	if !h.viewed {
		h.Recycle()
	}
}
