package node

import (
	"context"

	"github.com/kerflog/kerf/services/ruler"
)

const roleRuler = "ruler"

func (n *Node) addRuler(ctx context.Context) error {
	scanner, err := n.scanner()
	if err != nil {
		return err
	}
	scheme := "http://"
	if n.server.TLS() != nil {
		scheme = "https://"
	}
	r, err := ruler.New(ctx, n.cfg.Ruler, ruler.Deps{
		Logger: n.logger, Meter: n.meter, Catalog: n.storage.catalog, Budget: n.budget,
		Scanner: scanner, Guarded: n.guarded(scanner), URL: scheme + n.Addrs()[0],
	})
	if err != nil {
		return err
	}
	n.serve(r.Routes()...)
	n.run(r.Run)
	return nil
}
