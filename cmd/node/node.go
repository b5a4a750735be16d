// Package node composes Kerf's services into one process.
//
//	gateway -> journal -> realtime -> stripes and catalog
//	                          ^              ^
//	          federator ------+-> historical-+
//
// It is what `kerf serve` runs, and it changes nothing process-wide, so a test
// can run several nodes side by side.
package node

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"go.opentelemetry.io/otel/metric"
	"golang.org/x/sync/errgroup"

	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/server"
	"github.com/kerflog/kerf/internal/stripe"
	"github.com/kerflog/kerf/internal/telemetry"
	"github.com/kerflog/kerf/services/federator"
	"github.com/kerflog/kerf/services/gateway"
	"github.com/kerflog/kerf/services/historical"
	"github.com/kerflog/kerf/services/realtime"
)

// A Node is one process's services, with its listeners bound and its storage open.
type Node struct {
	server  *server.Server
	backend server.Backend
	storage storage

	gateway   *gateway.Gateway
	realtime  *realtime.Node
	federator *federator.Federator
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
	n := &Node{backend: server.Backend{Metrics: metrics}}
	if n.server, err = server.Listen(cfg.Server, server.Deps{Logger: logger, Meter: meter}); err != nil {
		return nil, err
	}
	if err = n.storage.open(ctx, cfg.DataDir, logger); err == nil {
		err = n.compose(cfg.Sized(), logger, meter)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) compose(cfg Config, logger *slog.Logger, meter metric.Meter) (err error) {
	s := &n.storage
	cache, eng := stripe.NewCache(cfg.Memory.StripeCacheMiB<<20), engine.New(cfg.Engine)

	if n.gateway, err = gateway.New(cfg.Gateway, gateway.Deps{Logger: logger, Meter: meter, Journal: s.journal}); err != nil {
		return err
	}
	if n.realtime, err = realtime.New(cfg.Realtime, realtime.Deps{
		Logger: logger, Meter: meter, Journal: s.journal, Catalog: s.catalog, Store: s.store, Cache: cache, Engine: eng,
	}); err != nil {
		return err
	}
	scanner, err := federator.NewScanner(cfg.Scan, federator.ScanDeps{
		Meter: meter, Catalog: s.catalog, Journal: s.journal, Realtime: n.realtime,
		Historical: historical.New(historical.Deps{Store: s.store, Cache: cache, Engine: eng}),
	})
	if err != nil {
		return err
	}
	n.federator = federator.New(cfg.Read, federator.Deps{
		Scanner: scanner, Feed: scanner, Budget: budget.NewPool(cfg.Memory.AllQueriesMiB<<20, cfg.Memory.QueryMiB<<20),
	})

	n.backend.Routes = slices.Concat(n.gateway.Routes(), n.federator.Routes())
	n.backend.Ready = func(context.Context) error { return n.realtime.Ready() }
	n.backend.Flush = n.realtime.Flush
	return nil
}

// Addrs returns the addresses on which the node listens.
func (n *Node) Addrs() []string { return n.server.Addrs() }

// Run serves until ctx ends or a service fails. It stops from the outside in:
// first whatever faces clients, and only then realtime, which running requests
// need and whose last commit should hold all that they wrote.
func (n *Node) Run(ctx context.Context) error {
	inner, stopInner := context.WithCancel(context.WithoutCancel(ctx))
	defer stopInner()
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error { return n.realtime.Run(inner) })
	all.Go(func() error {
		defer stopInner()
		outer, ctx := errgroup.WithContext(ctx)
		outer.Go(func() error { return n.server.Serve(ctx, n.backend) })
		outer.Go(func() error { return n.gateway.Run(ctx) })
		outer.Go(func() error { return n.federator.Run(ctx) })
		return outer.Wait()
	})
	return all.Wait()
}

// Close releases the listeners and the storage. Run must have returned.
func (n *Node) Close() error {
	n.server.Close()
	return n.storage.close()
}
