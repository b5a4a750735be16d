// Package realtime reads the journal, answers for the rows that are not yet in
// the catalog, and commits them as stripes.
//
// All that it holds can be rebuilt from the journal and the catalog, so it has
// one way to recover from anything: drop the partition and replay it.
package realtime

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"golang.org/x/sync/errgroup"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/stripe"
	"github.com/kerflog/kerf/services/realtime/internal/draft"
	"github.com/kerflog/kerf/services/realtime/internal/partition"
)

const (
	chunkBytes = 32 << 20
	// stopTimeout bounds the last commit. What it leaves is replayed by the next owner.
	stopTimeout = 20 * time.Second
)

// Catalog is the part of *catalog.Catalog that realtime uses.
type Catalog = partition.Catalog

// Deps is what realtime works with.
type Deps struct {
	Logger  *slog.Logger
	Meter   metric.Meter
	Journal journal.Consumer
	Catalog Catalog
	Store   blob.Store
	Cache   *stripe.Cache
	Engine  *engine.Engine
	// Shared says that other processes take partitions too.
	Shared bool
}

// A Node is the primary of the partitions that the journal assigns to it. When
// its Run returns, they have made their last commits.
type Node struct {
	owner[*partition.Partition]
	cfg    Config
	engine *engine.Engine
	opts   partition.Options
}

// New returns a node, which does nothing until Run.
func New(cfg Config, deps Deps) (*Node, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	meter := cmp.Or[metric.Meter](deps.Meter, noop.Meter{})
	metrics, err := partition.NewMetrics(meter)
	if err != nil {
		return nil, err
	}
	n := &Node{cfg: cfg, engine: deps.Engine}
	n.opts = partition.Options{
		Logger: cmp.Or(deps.Logger, slog.New(slog.DiscardHandler)), Metrics: metrics,
		Journal: deps.Journal, Catalog: deps.Catalog, Store: deps.Store, Cache: deps.Cache,
		Sealer: draft.NewSealer(runtime.GOMAXPROCS(0)), HeadBytes: n.headShare,
		ChunkRows: cfg.ChunkRows, ChunkBytes: chunkBytes, IdleSeal: cfg.IdleSeal,
		StripeBytes: cfg.StripeBytes, CommitAge: cfg.CommitAge,
		DedupeWindow: cfg.DedupeWindow, DedupeIDs: cfg.DedupeBatches, StopTimeout: stopTimeout,
	}
	n.journal, n.logger, n.shared = deps.Journal, n.opts.Logger, deps.Shared
	n.open = func(ctx context.Context, id uint32) (*partition.Partition, error) {
		return partition.Open(ctx, id, n.opts)
	}
	return n, n.registerGauges(meter)
}

// headShare divides the memory for heads evenly, so that partitions never wait for each other.
func (n *Node) headShare() int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cfg.HeadMemoryMiB << 20 / int64(max(len(n.owned), 1))
}

// Flush returns once all that the journal had acknowledged is in stripes, for a
// node that owns every partition.
func (n *Node) Flush(ctx context.Context) error {
	ends, err := n.opts.Journal.Ends(ctx)
	if err != nil {
		return err
	}
	g, ctx := errgroup.WithContext(ctx)
	for id, end := range ends {
		g.Go(func() error { return n.FlushPartition(ctx, uint32(id), end) })
	}
	return g.Wait()
}

// FlushPartition returns once a partition's records before end are in stripes.
func (n *Node) FlushPartition(ctx context.Context, id uint32, end journal.Position) error {
	return n.with(ctx, id, func(p *partition.Partition) error { return p.Flush(ctx, end) })
}
