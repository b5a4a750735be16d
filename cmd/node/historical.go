package node

import (
	"context"

	"github.com/kerflog/kerf/services/historical"
)

const roleHistorical = "historical"

func (n *Node) addHistorical(context.Context) error {
	n.tiers.historical = historical.New(historical.Deps{Store: n.storage.store, Cache: n.cache, Engine: n.engine})
	return nil
}
