package node

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/internal/build"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/member"
	"github.com/kerflog/kerf/internal/peer"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/telemetry"
	"github.com/kerflog/kerf/services/federator"
)

// self is what a node says about itself.
type self struct {
	name, address string
	roles         []string
	started       time.Time
	replicas      func() []*clusterv1.Replica // nil if it reads no partitions
	draining      atomic.Bool
}

func (s *self) describe() *clusterv1.Node {
	node := &clusterv1.Node{
		Name: s.name, Address: s.address, Roles: s.roles, Version: build.Version,
		Started: timestamppb.New(s.started), Seen: timestamppb.Now(), Draining: s.draining.Load(),
	}
	if s.replicas != nil {
		node.Replicas = s.replicas()
	}
	return node
}

// peers is a node's ties to other processes. A single process has none of them.
type peers struct {
	server    *peer.Server
	routes    []route.Route
	client    *peer.Client
	directory *member.Directory // set with cluster
	cluster   *federator.Cluster
	tracer    *telemetry.Tracer
}

// connect binds the peer address and, if the journal is shared, joins the cluster.
func (n *Node) connect(ctx context.Context) (err error) {
	cfg, p := n.cfg, &n.peers
	if cfg.Peer.Listen != "" {
		if p.server, err = peer.Listen(cfg.Peer, n.logger); err != nil {
			return err
		}
		n.self.address = p.server.Addr()
	}
	host, _ := os.Hostname() // only for display
	n.self.name, n.self.started = cmp.Or(cfg.Name, n.self.address, host), time.Now()
	if p.tracer, err = telemetry.NewTracer(ctx, cfg.Trace, n.self.name); err != nil {
		return err
	}
	if cfg.Peer.HasCredentials() {
		if p.client, err = peer.NewClient(cfg.Peer, p.tracer.Transport); err != nil {
			return err
		}
	}
	if p.server == nil || n.storage.backups == nil {
		if !cfg.has(roleRealtime) || !cfg.has(roleHistorical) {
			return errors.New("a node without the roles realtime and historical must be part of a cluster: set --kafka-brokers and --peer-listen")
		}
		return nil
	}
	p.directory = member.New(n.storage.catalog, n.self.describe, n.logger)
	n.checks = append(n.checks, p.directory.Ready)
	n.shareDiskCache()
	p.cluster, err = federator.NewCluster(cfg.Cluster, p.directory, p.client, n.meter)
	return err
}

// peerTasks returns the tasks that stop last, since other nodes need this one until its last commit.
func (n *Node) peerTasks() (tasks []task) {
	p := &n.peers
	if p.server != nil {
		tasks = append(tasks, func(ctx context.Context) error { return p.server.Serve(ctx, p.routes, n.cfg.Server.StopTimeout) })
	}
	if p.directory != nil {
		tasks = append(tasks, p.directory.Run)
	}
	return tasks
}

// drain is the first task to stop. It turns work away while the node can still do it.
func (n *Node) drain(ctx context.Context) error {
	<-ctx.Done()
	n.self.draining.Store(true)
	time.Sleep(n.cfg.DrainDelay)
	return nil
}

func (s *self) ready() error {
	if s.draining.Load() {
		return fault.Unavailable.Errorf("the server is stopping")
	}
	return nil
}

// statusRoute serves ClusterService.
func (n *Node) statusRoute() route.Route {
	r := &member.Reporter{
		Datacenter: n.cfg.Cluster.Datacenter, Journal: n.storage.journal, Catalog: n.storage.catalog,
		Nodes:   func() []*clusterv1.Node { return []*clusterv1.Node{n.self.describe()} },
		Remotes: func(context.Context) []*clusterv1.Remote { return nil },
	}
	if d := n.peers.directory; d != nil {
		r.Nodes = d.Nodes
	}
	if f := n.tiers.federation; f != nil {
		r.Remotes = f.Remotes
	}
	return r.Route()
}

// PeerAddr returns the address at which other nodes reach this one, or "".
func (n *Node) PeerAddr() string { return n.self.address }

func (p *peers) close() {
	if p.server != nil {
		p.server.Close()
	}
	if p.client != nil {
		p.client.Close()
	}
	p.tracer.Close()
}
