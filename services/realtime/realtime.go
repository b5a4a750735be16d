// Package realtime reads the journal, answers for the rows that are not yet in
// the catalog, and commits them as stripes.
//
// All that it holds can be rebuilt from the journal and the catalog, so it has
// one way to recover from anything: drop the partition and replay it.
package realtime

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"runtime"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"golang.org/x/sync/errgroup"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/notify"
	"github.com/kerflog/kerf/internal/stripe"
	"github.com/kerflog/kerf/services/realtime/internal/draft"
	"github.com/kerflog/kerf/services/realtime/internal/partition"
)

const (
	chunkBytes = 32 << 20
	// stopTimeout bounds the last commit. What it leaves is replayed by the next owner.
	stopTimeout = 20 * time.Second

	firstRestart = 10 * time.Millisecond
	lastRestart  = 5 * time.Second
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
}

// A Node serves the partitions that the journal assigns to it.
type Node struct {
	cfg     Config
	engine  *engine.Engine
	opts    partition.Options
	changed notify.Signal // the fields below have

	mu      sync.Mutex
	owned   map[uint32]*partition.Partition // nil while one is being opened
	started bool                            // it has been assigned a partition
	stopped bool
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
	n := &Node{cfg: cfg, engine: deps.Engine, owned: map[uint32]*partition.Partition{}}
	n.opts = partition.Options{
		Logger: cmp.Or(deps.Logger, slog.New(slog.DiscardHandler)), Metrics: metrics,
		Journal: deps.Journal, Catalog: deps.Catalog, Store: deps.Store, Cache: deps.Cache,
		Sealer: draft.NewSealer(runtime.GOMAXPROCS(0)), HeadBytes: n.headShare,
		ChunkRows: cfg.ChunkRows, ChunkBytes: chunkBytes, IdleSeal: cfg.IdleSeal,
		StripeBytes: cfg.StripeBytes, CommitAge: cfg.CommitAge,
		DedupeWindow: cfg.DedupeWindow, DedupeIDs: cfg.DedupeBatches, StopTimeout: stopTimeout,
	}
	return n, n.registerGauges(meter)
}

// Run serves until ctx ends, and returns when its partitions have made their last commits.
func (n *Node) Run(ctx context.Context) error {
	defer n.update(func() { n.stopped = true })
	return n.opts.Journal.Assign(ctx, n.own)
}

func (n *Node) update(change func()) {
	n.mu.Lock()
	change()
	n.mu.Unlock()
	n.changed.Broadcast()
}

// own keeps a partition running until it is taken away.
func (n *Node) own(ctx context.Context, id uint32) {
	defer n.update(func() { delete(n.owned, id) })
	for pause := firstRestart; ; pause = min(2*pause, lastRestart) {
		n.update(func() { n.owned[id], n.started = nil, true })
		began := time.Now()
		p, err := partition.Open(ctx, id, n.opts)
		if err == nil {
			n.update(func() { n.owned[id] = p })
			err = p.Run(ctx)
		}
		if ctx.Err() != nil {
			if p != nil && err != nil {
				n.opts.Logger.Warn("stopped without a last commit; the journal keeps the rows", "partition", id, "error", err)
			}
			return
		}
		n.opts.Logger.Warn("replaying a partition from its last commit", "partition", id, "cause", err)
		if time.Since(began) > time.Minute {
			pause = firstRestart
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// headShare divides the memory for heads evenly, so that partitions never wait for each other.
func (n *Node) headShare() int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cfg.HeadMemoryMiB << 20 / int64(max(len(n.owned), 1))
}

func (n *Node) partitions() map[uint32]*partition.Partition {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.owned)
}

// with calls use on a partition, waiting for it to open, and again on its
// successor if it stops meanwhile.
func (n *Node) with(ctx context.Context, id uint32, use func(*partition.Partition) error) error {
	var p, last *partition.Partition
	for {
		var stopped bool
		if err := n.changed.Until(ctx, func() bool {
			n.mu.Lock()
			defer n.mu.Unlock()
			p, stopped = n.owned[id], n.stopped
			return stopped || p != nil && p != last
		}); err != nil {
			return err
		}
		if stopped {
			return fault.Unavailable.Errorf("realtime has stopped")
		}
		if err := use(p); !errors.Is(err, partition.ErrStopped) {
			return err
		}
		last = p
	}
}

// Ready returns nil once every partition of the node has replayed its backlog.
func (n *Node) Ready() error {
	n.mu.Lock()
	running := n.started && !n.stopped
	n.mu.Unlock()
	if !running {
		return fault.Unavailable.Errorf("realtime is not running")
	}
	for id, p := range n.partitions() {
		if p == nil || !p.Status().Ready {
			return fault.Unavailable.Errorf("partition %d is being replayed", id)
		}
	}
	return nil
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
