// Package quota counts what tenants and apps use, and holds them to their settings.
//
// Settings and daily counts are documents in the catalog. Each process works on
// a copy in memory, so no push or query waits for the catalog: it reads others'
// settings every second, and adds its own counts to the stored ones every few.
// Daily quotas therefore hold over all processes, a few seconds late. Rates and
// concurrency hold in each process alone.
//
// A push is judged whole, once it is decoded. A verdict on each entry would let
// a large push use up the quota, fail, and do the same on every retry.
package quota

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	"github.com/kerflog/kerf/internal/catalog"
)

const (
	saveEvery   = 10 * time.Second
	saveTimeout = 5 * time.Second
)

// Deps is what a Keeper needs from its process.
type Deps struct {
	Logger  *slog.Logger
	Catalog *catalog.Catalog
	Now     func() time.Time // nil means time.Now
}

// A Keeper is one process's view of settings and usage. It is safe for concurrent use.
type Keeper struct {
	deps     Deps
	settings catalog.Collection[*adminv1.Settings]
	ledger   *ledger

	loading  sync.Mutex // held across a read of the catalog, so that an older one never wins
	policies atomic.Pointer[map[string]*policy]
}

// Open loads the settings and today's counts. Run must follow.
func Open(ctx context.Context, deps Deps) (*Keeper, error) {
	if deps.Now == nil {
		deps.Now = time.Now
	}
	k := &Keeper{deps: deps, settings: catalog.NewCollection[*adminv1.Settings](deps.Catalog, "settings"), ledger: newLedger(deps.Catalog)}
	k.policies.Store(&map[string]*policy{})
	if err := k.load(ctx); err != nil {
		return nil, err
	}
	return k, k.ledger.load(ctx, dayOf(deps.Now()))
}

// Run follows the settings and saves the counts until ctx ends, and then saves
// once more. End ctx after the last push and query.
func (k *Keeper) Run(ctx context.Context) error {
	var follower sync.WaitGroup
	defer follower.Wait()
	follower.Go(func() { k.deps.Catalog.Follow(ctx, k.deps.Logger, "settings", k.load) })
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(saveEvery):
		}
		saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
		if err := k.ledger.save(saving, dayOf(k.deps.Now())); err != nil {
			k.deps.Logger.Warn("usage is not saved yet", "error", err)
		}
		cancel()
	}
	return nil
}

// policyOf returns a tenant's policy, which is empty if it has no settings.
func (k *Keeper) policyOf(tenant string) *policy {
	if p := (*k.policies.Load())[tenant]; p != nil {
		return p
	}
	return noPolicy
}

func (k *Keeper) load(ctx context.Context) error {
	k.loading.Lock()
	defer k.loading.Unlock()
	docs, err := k.settings.All(ctx)
	if err != nil {
		return err
	}
	policies := make(map[string]*policy, len(docs))
	for _, doc := range docs {
		p := k.policyOf(doc.Tenant)
		if p.revision != doc.Revision {
			p = p.changed(doc.Body, doc.Revision)
		}
		policies[doc.Tenant] = p
	}
	k.policies.Store(&policies)
	return nil
}
