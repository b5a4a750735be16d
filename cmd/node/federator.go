package node

import (
	"context"

	"github.com/kerflog/kerf/services/federator"
)

const roleFederator = "federator"

func (n *Node) addFederator(context.Context) error {
	logs, err := n.everywhere()
	if err != nil {
		return err
	}
	f := federator.New(n.cfg.Read, federator.Deps{Scanner: n.guarded(logs), Feed: logs, Budget: n.budget})
	n.serve(f.Routes()...)
	n.serve(federator.RemoteRoutes(n.cfg.Cluster, n.tiers.scanner, n.budget)...)
	n.run(f.Run)
	return nil
}
