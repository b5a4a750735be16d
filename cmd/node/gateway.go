package node

import (
	"context"

	"github.com/kerflog/kerf/services/gateway"
	"github.com/kerflog/kerf/services/rollup"
)

const roleGateway = "gateway"

func (n *Node) addGateway(context.Context) error {
	g, err := gateway.New(n.cfg.Gateway, gateway.Deps{
		Logger: n.logger, Meter: n.meter, Journal: n.storage.journal,
		Admission: rollup.Admission{Catalog: n.storage.catalog}, Layouts: n.storage.layouts, Quotas: n.quotas,
	})
	if err != nil {
		return err
	}
	n.serve(g.Routes()...)
	n.run(g.Run)
	return nil
}
