package node

import (
	"context"

	"github.com/kerflog/kerf/services/rollup"
)

const roleRollup = "rollup"

func (n *Node) addRollup(context.Context) error {
	scanner, err := n.scanner()
	if err != nil {
		return err
	}
	deps := rollup.Deps{
		Logger: n.logger, Meter: n.meter, Catalog: n.storage.catalog, Store: n.storage.store,
		Scanner: n.guarded(scanner), Budget: n.budget, Flush: n.flush, Sweeper: n.sweeper(),
	}
	if n.cfg.has(roleRealtime) || n.cfg.has(roleGateway) {
		deps.Journal = n.storage.journal
	}
	r, err := rollup.New(n.cfg.Rollup, deps)
	if err != nil {
		return err
	}
	n.serve(r.Routes()...)
	n.run(r.Run)
	return nil
}

// sweeper returns what empties the node's caches at the end of an edit. Every node runs one.
func (n *Node) sweeper() *rollup.Sweeper {
	return &rollup.Sweeper{Logger: n.logger, Catalog: n.storage.catalog, Sweep: func(ctx context.Context) error {
		n.cache.Clear()
		n.engine.ClearCache()
		if n.tiers.scanner != nil {
			n.tiers.scanner.ClearCache()
		}
		if n.storage.diskCache == nil {
			return nil
		}
		return n.storage.diskCache.Sweep(ctx, n.storage.catalog.Keys)
	}}
}
