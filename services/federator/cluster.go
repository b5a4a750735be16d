package federator

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/member"
	"github.com/kerflog/kerf/internal/peer"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/services/federator/internal/federation"
	"github.com/kerflog/kerf/services/federator/internal/placement"
)

// RoleHistorical is the role by which a Cluster knows the nodes that scan sections.
const RoleHistorical = placement.RoleHistorical

// ClusterConfig says how a query reaches other nodes and datacenters.
type ClusterConfig struct {
	FailoverTimeout time.Duration `name:"failover-timeout" default:"20s" help:"How long a query or a flush keeps trying while some part of the logs has no working node. Then it fails with a retryable error."`
	Datacenter      string        `name:"datacenter" placeholder:"NAME" help:"This datacenter's name. Queries see it as the label datacenter on every stream."`
	Remotes         []string      `name:"remote" placeholder:"NAME=ADDR" help:"Another datacenter to query, and the peer address of one of its federators. Repeat the name for each further federator."`
}

var datacenterName = regexp.MustCompile(`^[\w.-]+$`)

// Validate reports the first setting that cannot work.
func (c ClusterConfig) Validate() error {
	switch {
	case c.FailoverTimeout <= 0:
		return errors.New("--failover-timeout must be above zero")
	case (c.Datacenter != "" || len(c.Remotes) > 0) && !datacenterName.MatchString(c.Datacenter):
		return errors.New("--datacenter must name this datacenter in letters, digits, dots, dashes and underscores")
	}
	_, err := c.remotes()
	return err
}

// remotes returns the addresses by name. It skips this datacenter, so that one list serves them all.
func (c ClusterConfig) remotes() (map[string][]string, error) {
	addrs := map[string][]string{}
	for _, remote := range c.Remotes {
		name, addr, _ := strings.Cut(remote, "=")
		if _, _, err := net.SplitHostPort(addr); err != nil || !datacenterName.MatchString(name) || strings.Contains(addr, "/") {
			return nil, fmt.Errorf("--remote takes NAME=HOST:PORT, such as east=kerf.east.example:3101, not %q", remote)
		}
		if name != c.Datacenter {
			addrs[name] = append(addrs[name], addr)
		}
	}
	return addrs, nil
}

// A Cluster is the realtime and historical tiers of a datacenter whose roles run in many processes.
type Cluster = placement.Cluster

// NewCluster returns the cluster of the directory's nodes.
func NewCluster(cfg ClusterConfig, nodes *member.Directory, client *peer.Client, meter metric.Meter) (*Cluster, error) {
	return placement.New(nodes, client, cfg.FailoverTimeout, meter)
}

// A Source is logs that can be scanned and tailed: a *Scanner or a *Federation.
type Source = federation.Source

// A Federation is the scanner and the feed of several datacenters.
type Federation = federation.Federation

// NewFederation returns the federation of a named datacenter and its remotes.
func NewFederation(cfg ClusterConfig, local *Scanner, client *peer.Client) (*Federation, error) {
	remotes, err := cfg.remotes()
	datacenters := []federation.Datacenter{{Name: cfg.Datacenter, Source: local}}
	for name, addrs := range remotes {
		datacenters = append(datacenters, federation.NewRemote(name, addrs, client))
	}
	return federation.New(datacenters), err
}

// RemoteRoutes returns the routes by which other datacenters query this one.
func RemoteRoutes(cfg ClusterConfig, local *Scanner, memory *budget.Pool) []route.Route {
	return federation.Routes(federation.Datacenter{Name: cfg.Datacenter, Source: local}, memory)
}
