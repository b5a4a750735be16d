// Package node composes Kerf's services into one process.
//
//	gateway -> journal -> realtime -> stripes and catalog
//	                          ^              ^
//	          federator ------+-> historical-+
//
// Each role is one file, whose function builds the service and hands the node
// its routes and goroutines; roles.go lists them. What roles share, such as the
// scanner, they get from the node, and so never learn whether the other roles
// are in this process or another.
//
// It is what `kerf serve` runs, and it changes nothing process-wide, so a test
// can run several nodes side by side.
package node

import (
	"context"
	"errors"
	"log/slog"

	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/errgroup"

	"github.com/kerflog/kerf/internal/access"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/quota"
	"github.com/kerflog/kerf/internal/route"
	"github.com/kerflog/kerf/internal/server"
	"github.com/kerflog/kerf/internal/stripe"
	"github.com/kerflog/kerf/internal/telemetry"
)

// A task is a service's goroutine. It returns once its context has ended; an error stops the node.
type task = func(context.Context) error

// A Node is one process's services, with its listeners bound and its storage open.
type Node struct {
	cfg    Config
	logger *slog.Logger
	meter  metric.Meter

	server  *server.Server
	backend server.Backend
	guard   *access.Guard
	quotas  *quota.Keeper
	storage storage
	cache   *stripe.Cache
	engine  *engine.Engine
	budget  *budget.Pool // the memory of all queries
	tiers   tiers
	self    self
	peers   peers

	// Outer tasks stop with the listeners. Inner ones serve them, and stop after.
	outer, inner []task
	checks       []func() error // each says why the node is not ready
}

// Open prepares a node, which does nothing until Run. The caller must call Close.
func Open(ctx context.Context, cfg Config, logger *slog.Logger) (*Node, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	meter, metrics, err := telemetry.NewMetrics()
	if err != nil {
		return nil, err
	}
	cfg = cfg.Sized()
	n := &Node{
		cfg: cfg, logger: logger, meter: meter,
		cache:  stripe.NewCache(cfg.Memory.StripeCacheMiB << 20),
		engine: engine.New(cfg.Engine),
		budget: budget.NewPool(cfg.Memory.AllQueriesMiB<<20, cfg.Memory.QueryMiB<<20),
	}
	n.backend = server.Backend{Metrics: metrics, Ready: n.ready, Flush: n.flush}
	if err := cfg.checkExposure(); err != nil {
		return nil, err
	}
	if err = n.storage.open(ctx, cfg.DataDir, cfg.Backends, logger, meter); err == nil {
		n.run(n.storage.sweep)
		err = n.compose(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) compose(ctx context.Context) error {
	n.checks = append(n.checks, n.self.ready)
	if err := n.listen(ctx); err != nil {
		return err
	}
	if err := n.connect(ctx); err != nil {
		return err
	}
	if err := n.addRoles(ctx); err != nil {
		return err
	}
	n.run(n.sweeper().Run)
	n.serve(n.statusRoute())
	return nil
}

// serve mounts a service's routes: those for peers on their own listener, the rest on the public ones.
func (n *Node) serve(routes ...route.Route) {
	for _, rt := range routes {
		if rt.Scope == route.Read || rt.Scope == route.Peer {
			rt.Handler = n.peers.tracer.Handler(rt.Handler)
		}
		if rt.Scope == route.Peer {
			n.peers.routes = append(n.peers.routes, rt)
		} else {
			n.backend.Routes = append(n.backend.Routes, rt)
		}
	}
}

// run gives a service a goroutine. It can still scan and flush while it stops.
func (n *Node) run(t task) { n.outer = append(n.outer, t) }

func (n *Node) ready(context.Context) error {
	for _, check := range n.checks {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// Addrs returns the addresses on which the node listens.
func (n *Node) Addrs() []string { return n.server.Addrs() }

// Run serves until ctx ends or a service fails. It stops from the outside in:
// first whatever faces clients, and only then realtime, which running requests
// need and whose last commit should hold all that they wrote.
func (n *Node) Run(ctx context.Context) error {
	front := func(ctx context.Context) error { return n.server.Serve(ctx, n.backend) }
	return runLayers(ctx, []task{n.drain}, append(n.outer, front), n.inner, n.peerTasks())
}

// runLayers runs every task. When ctx ends or one fails it stops the layers in
// order, each once the one before has returned.
func runLayers(ctx context.Context, layers ...[]task) error {
	stopping, stop := context.WithCancel(ctx)
	defer stop()
	var all errgroup.Group
	turn := stopping
	for _, layer := range layers {
		ctx := turn
		next, done := context.WithCancel(context.WithoutCancel(ctx))
		all.Go(func() error {
			defer done()
			var g errgroup.Group
			for _, t := range layer {
				g.Go(func() error {
					err := t(ctx)
					if err != nil {
						stop()
					}
					return err
				})
			}
			<-ctx.Done()
			return g.Wait()
		})
		turn = next
	}
	return all.Wait()
}

// Close releases the listeners and the storage. Run must have returned.
func (n *Node) Close() error {
	if n.server != nil {
		n.server.Close()
	}
	n.peers.close()
	return n.storage.close()
}
