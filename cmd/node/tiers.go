package node

import (
	"context"

	"github.com/kerflog/kerf/services/federator"
	"github.com/kerflog/kerf/services/historical"
	"github.com/kerflog/kerf/services/realtime"
)

// tiers is how a node's roles reach the logs.
type tiers struct {
	realtime   *realtime.Node
	historical *historical.Node
	scanner    *federator.Scanner
}

// scanner returns the scanner of all of the datacenter's logs. Any role may use it.
func (n *Node) scanner() (_ *federator.Scanner, err error) {
	if t := &n.tiers; t.scanner == nil {
		t.scanner, err = federator.NewScanner(n.cfg.Scan, federator.ScanDeps{
			Meter: n.meter, Catalog: n.storage.catalog, Journal: n.storage.journal, Realtime: t.realtime, Historical: t.historical,
		})
	}
	return n.tiers.scanner, err
}

// flush returns once all that the datacenter has acknowledged is in stripes. Any role may use it.
func (n *Node) flush(ctx context.Context) error { return n.tiers.realtime.Flush(ctx) }
