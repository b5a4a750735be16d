package node

import (
	"context"

	"github.com/kerflog/kerf/services/realtime"
)

const roleRealtime = "realtime"

func (n *Node) addRealtime(context.Context) error {
	s := &n.storage
	r, err := realtime.New(n.cfg.Realtime, realtime.Deps{
		Logger: n.logger, Meter: n.meter, Journal: s.journal, Catalog: s.catalog, Store: s.store, Cache: n.cache, Engine: n.engine,
	})
	if err != nil {
		return err
	}
	n.tiers.realtime = r
	n.inner = append(n.inner, r.Run)
	n.checks = append(n.checks, r.Ready)
	return nil
}
