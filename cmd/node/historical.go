package node

import (
	"context"

	"github.com/kerflog/kerf/internal/peer"
	"github.com/kerflog/kerf/services/federator"
	"github.com/kerflog/kerf/services/historical"
)

const roleHistorical = federator.RoleHistorical

func (n *Node) addHistorical(context.Context) error {
	n.tiers.historical = historical.New(historical.Deps{Store: n.storage.store, Cache: n.cache, Engine: n.engine})
	n.serve(peer.ScanRoute(peer.Historical, n.tiers.historical, n.budget))
	return nil
}
