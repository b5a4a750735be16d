package node

import (
	"context"

	"github.com/kerflog/kerf/services/federator"
)

const roleFederator = "federator"

func (n *Node) addFederator(context.Context) error {
	scanner, err := n.scanner()
	if err != nil {
		return err
	}
	f := federator.New(n.cfg.Read, federator.Deps{Scanner: scanner, Feed: scanner, Budget: n.budget})
	n.serve(f.Routes()...)
	n.run(f.Run)
	return nil
}
