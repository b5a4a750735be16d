package node

import (
	"context"
	"fmt"
)

// A role is a service that a node may run.
type role struct {
	name string
	add  func(*Node, context.Context) error
}

// roles returns them in the order in which they are added. The tiers come
// first, since the others scan through them.
func roles() []role {
	return []role{
		{roleRealtime, (*Node).addRealtime},
		{roleHistorical, (*Node).addHistorical},
		{roleGateway, (*Node).addGateway},
		{roleFederator, (*Node).addFederator},
		{roleConsole, (*Node).addConsole},
	}
}

func (n *Node) addRoles(ctx context.Context) error {
	for _, r := range roles() {
		if err := r.add(n, ctx); err != nil {
			return fmt.Errorf("start the %s: %w", r.name, err)
		}
	}
	return nil
}
