package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
		{roleBackup, (*Node).addBackup},
		{roleHistorical, (*Node).addHistorical},
		{roleGateway, (*Node).addGateway},
		{roleFederator, (*Node).addFederator},
		{roleRollup, (*Node).addRollup},
		{roleRuler, (*Node).addRuler},
		{roleConsole, (*Node).addConsole},
	}
}

// has reports whether the node runs a role.
func (c Config) has(name string) bool {
	if len(c.Roles) == 0 {
		return name != roleBackup
	}
	return slices.Contains(c.Roles, name)
}

func (c Config) validateRoles() error {
	var known []string
	for _, r := range roles() {
		known = append(known, r.name)
	}
	for _, name := range c.Roles {
		if !slices.Contains(known, name) {
			return fmt.Errorf("--roles has %q, which is none of %s", name, strings.Join(known, ", "))
		}
	}
	if c.has(roleBackup) && c.has(roleRealtime) {
		return errors.New("--roles has both realtime and backup: a backup is of use only in another process")
	}
	return nil
}

func (n *Node) addRoles(ctx context.Context) error {
	for _, r := range roles() {
		if !n.cfg.has(r.name) {
			continue
		}
		if err := r.add(n, ctx); err != nil {
			return fmt.Errorf("start the %s: %w", r.name, err)
		}
		n.self.roles = append(n.self.roles, r.name)
	}
	return nil
}
