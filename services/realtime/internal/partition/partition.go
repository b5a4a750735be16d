// Package partition turns one partition of the journal into stripes.
//
// A Partition lives from a checkpoint until it is stopped or anything goes wrong
// that a retry cannot cure. It has no repair code: its owner drops it and opens
// another, which replays the journal, just as after a crash.
//
// The uncommitted records are in at most two stretches: the open one, which the
// consumer appends to, and before it a closed one that is being committed.
package partition

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/notify"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/stripe"
	"github.com/kerflog/kerf/services/realtime/internal/dedupe"
	"github.com/kerflog/kerf/services/realtime/internal/draft"
)

// ErrStopped reports a call to a partition that has stopped. Its successor may serve it.
var ErrStopped = errors.New("the partition has stopped")

// Catalog is the part of the catalog that a partition uses.
type Catalog interface {
	Checkpoint(ctx context.Context, partition uint32) (catalog.Checkpoint, error)
	Register(ctx context.Context, key string) error
	Commit(ctx context.Context, commit catalog.Commit) error
}

// Options is what a node's partitions share.
type Options struct {
	Logger  *slog.Logger
	Metrics *Metrics
	Journal journal.Consumer
	Catalog Catalog
	Store   blob.Store
	Cache   *stripe.Cache
	Sealer  *draft.Sealer

	// HeadBytes returns a partition's present share of the node's budget for heads.
	HeadBytes             func() int64
	ChunkRows, ChunkBytes int
	IdleSeal              time.Duration
	StripeBytes           int64
	CommitAge             time.Duration
	DedupeWindow          time.Duration
	DedupeIDs             int
	StopTimeout           time.Duration
}

// A stretch is the records from one position to another, and the draft of their stripe.
type stretch struct {
	*draft.Draft
	from, to     journal.Position
	began        time.Time // when it got its first record
	ids          []catalog.BatchID
	journalBytes int64
	keepIDsSince int64 // set when it is closed
	// overtaken says that another owner seems to have committed. An early commit
	// finds out, and the loser starts over from the winner's position.
	overtaken bool
}

func (s *stretch) empty() bool { return s.from.Same(s.to) }

// A Partition is safe for concurrent use.
type Partition struct {
	Options
	id      uint32
	reader  journal.Reader
	backlog journal.Position // the journal's end when the partition was opened
	held    atomic.Int64     // bytes of rows that are not yet in a stripe
	changed notify.Signal    // anything below, or held, has changed
	due     chan struct{}    // wakes the committer

	mu           sync.Mutex // taken before a draft's
	open, closed *stretch   // closed may be nil
	window       *dedupe.Window
	complete     time.Time
	flushTo      journal.Position // commit at once on getting here
	committed    journal.Position
	failures     int   // of attempts to commit
	failure      error // the last
	stopped      bool
}

// Open resumes a partition from its checkpoint. The caller must then call Run.
func Open(ctx context.Context, id uint32, opts Options) (*Partition, error) {
	checkpoint, err := opts.Catalog.Checkpoint(ctx, id)
	if err != nil {
		return nil, err
	}
	ends, err := opts.Journal.Ends(ctx)
	if err != nil {
		return nil, err
	}
	p := &Partition{
		Options: opts, id: id, due: make(chan struct{}, 1), committed: checkpoint.Position,
		window: dedupe.New(opts.DedupeWindow, opts.DedupeIDs),
	}
	if int(id) < len(ends) {
		p.backlog = ends[id]
	}
	p.Logger = opts.Logger.With("partition", id)
	for _, b := range checkpoint.IDs {
		p.window.Admit(b)
	}
	if p.reader, err = opts.Journal.Read(ctx, id, checkpoint.Position); err != nil {
		return nil, err
	}
	p.open = p.newStretch(ctx, checkpoint.Position)
	if start := p.reader.Start(); !start.Same(checkpoint.Position) {
		p.jumpTo(ctx, start)
	}
	return p, nil
}

// jumpTo follows a journal that does not go on from the checkpoint. The jump is
// committed at once, since the old position may come to mean other records.
func (p *Partition) jumpTo(ctx context.Context, start journal.Position) {
	if from := p.open.from; from.Topic != "" {
		p.Metrics.resets.Add(ctx, 1)
		p.Logger.Error("the journal was created anew or has lost records; any that were not yet in a stripe are gone",
			"committed_topic", from.Topic, "committed_offset", from.Offset, "topic", start.Topic, "offset", start.Offset)
	}
	p.open.to = start
	p.rotate(ctx)
}

func (p *Partition) newStretch(ctx context.Context, from journal.Position) *stretch {
	// A draft may still be uploading while the partition stops.
	return &stretch{from: from, to: from, Draft: draft.New(context.WithoutCancel(ctx), draft.Deps{
		Store: p.Store, Cache: p.Cache, Sealer: p.Sealer,
		ChunkRows: p.ChunkRows, ChunkBytes: p.ChunkBytes, Held: &p.held, Sealed: &p.changed,
	})}
}

// Run consumes and commits until it fails, or until ctx ends. Then it tries to
// commit what it has, so that the next owner has little to replay.
func (p *Partition) Run(ctx context.Context) error {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(p.StopTimeout, cancel) })()

	g, running := errgroup.WithContext(ctx)
	g.Go(func() error { return p.consume(running) })
	g.Go(func() error { return p.tend(running) })
	var commitErr error
	g.Go(func() error {
		commitErr = p.commitWhenDue(running, lingering)
		return commitErr
	})
	err := g.Wait()
	switch {
	case ctx.Err() != nil:
		if err = commitErr; err == nil {
			err = p.commitRest(ctx, lingering)
		}
	case errors.Is(err, journal.ErrLost): // memory has the last copy of these rows
		err = errors.Join(err, p.commitRest(ctx, lingering))
	}
	return errors.Join(err, p.stop())
}

func (p *Partition) stop() error {
	p.mu.Lock()
	p.stopped = true
	stretches := p.stretches()
	p.mu.Unlock()
	p.changed.Broadcast()
	err := p.reader.Close()
	for _, s := range stretches {
		err = errors.Join(err, s.Close())
	}
	return err
}

// stretches returns the uncommitted stretches in order. The caller holds mu.
func (p *Partition) stretches() []*stretch {
	if p.closed == nil {
		return []*stretch{p.open}
	}
	return []*stretch{p.closed, p.open}
}

// await waits until done, which is called under mu, reports true.
func (p *Partition) await(ctx context.Context, done func() bool) error {
	stopped := false
	err := p.changed.Until(ctx, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		stopped = p.stopped
		return stopped || done()
	})
	if stopped {
		return ErrStopped
	}
	return err
}

// Pin adds to in the tenant's rows of the requested tail that may be within the scope.
func (p *Partition) Pin(ctx context.Context, req *scanv1.TailRequest, tenant string, scope scan.Scope, in *engine.Input) (*scanv1.Tail, error) {
	start, waitFor := scan.PositionOf(req.GetStart()), scan.PositionOf(req.GetWaitFor())
	tail := &scanv1.Tail{Partition: p.id, Gap: true}
	return tail, p.await(ctx, func() bool {
		if !p.open.to.Reached(waitFor) {
			return false
		}
		if !p.complete.IsZero() {
			tail.CompleteUntil = p.complete.UnixNano()
		}
		for _, s := range p.stretches() {
			if tail.Gap = tail.GetGap() && !s.from.Same(start); !tail.GetGap() {
				tail.Changed = max(tail.GetChanged(), s.View(tenant, scope, in))
			}
		}
		if tail.GetGap() && !p.open.from.Reached(start) {
			p.open.overtaken = true
			p.wakeIfDue()
		}
		return true
	})
}

// Status describes a partition.
type Status struct {
	Ready     bool             // it has read all that was in the journal when it was opened
	Position  journal.Position // past what it has read
	HeadBytes int64
	Oldest    time.Time // when it read its oldest uncommitted record; zero if there is none
}

// Status returns the partition's state.
func (p *Partition) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Status{
		Ready: !p.stopped && p.open.to.Reached(p.backlog), Position: p.open.to,
		HeadBytes: p.held.Load(), Oldest: p.stretches()[0].began,
	}
}
