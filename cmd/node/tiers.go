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
	federation *federator.Federation
}

// scanner returns the scanner of all of the datacenter's logs. Any role may use it.
func (n *Node) scanner() (_ *federator.Scanner, err error) {
	t := &n.tiers
	if t.scanner == nil {
		deps := federator.ScanDeps{Meter: n.meter, Catalog: n.storage.catalog, Journal: n.storage.journal, Realtime: t.realtime, Historical: t.historical}
		if c := n.peers.cluster; c != nil {
			deps.Realtime, deps.Historical, deps.Patience = c, c, c.Patience
		}
		t.scanner, err = federator.NewScanner(n.cfg.Scan, deps)
	}
	return t.scanner, err
}

// everywhere returns the logs of this datacenter and its remotes, as users see them. Any role may use it.
func (n *Node) everywhere() (federator.Source, error) {
	local, err := n.scanner()
	if err != nil || n.cfg.Cluster.Datacenter == "" {
		return local, err
	}
	if n.tiers.federation == nil {
		n.tiers.federation, err = federator.NewFederation(n.cfg.Cluster, local, n.peers.client)
	}
	return n.tiers.federation, err
}

// flush returns once all that the datacenter has acknowledged is in stripes. Any role may use it.
func (n *Node) flush(ctx context.Context) error {
	if c := n.peers.cluster; c != nil {
		return c.Flush(ctx, n.storage.journal, n.storage.catalog)
	}
	return n.tiers.realtime.Flush(ctx)
}
