package node

import (
	"context"

	"github.com/kerflog/kerf/internal/peer"
	"github.com/kerflog/kerf/services/realtime"
)

const roleRealtime = "realtime"

func (n *Node) addRealtime(context.Context) error {
	s := &n.storage
	r, err := realtime.New(n.cfg.Realtime, realtime.Deps{
		Logger: n.logger, Meter: n.meter, Journal: s.journal, Catalog: s.catalog, Store: s.store, Cache: n.cache, Engine: n.engine,
		Shared: n.peers.cluster != nil,
	})
	if err != nil {
		return err
	}
	n.tiers.realtime, n.self.replicas = r, r.Replicas
	n.serve(append(r.Routes(), peer.ScanRoute(peer.Realtime, r, n.budget))...)
	n.inner = append(n.inner, r.Run)
	n.checks = append(n.checks, r.Ready)
	return nil
}
