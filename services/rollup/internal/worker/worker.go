// Package worker is rollup's background loop.
//
// A round looks at one catalog snapshot, and does what it finds to do: it begins
// edits whose delay is over, cuts to the size caps, rewrites the stripes that
// have edited or expired rows, merges small ones, deletes unused objects and
// closes edits. All state is in the catalog, so a crash loses only the job at
// hand. Leases keep instances off each other's jobs; the catalog's swap makes it
// harmless if they fail to.
package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/services/rollup/internal/manifest"
)

const (
	// The catalog's version is looked at this often, and sooner while something is under way.
	idleTick = 5 * time.Second
	busyTick = 500 * time.Millisecond
	// An unchanged catalog still gets a round this often, since rows expire and groups go quiet.
	roundEvery = time.Minute
	// The manifest is renewed this often, for the documents that change without a version.
	manifestEvery = time.Hour
)

// Options is a worker's settings and what it works with.
type Options struct {
	EditDelay, Grace time.Duration
	MaxBytes         int64

	Logger    *slog.Logger
	Meter     metric.Meter
	Catalog   *catalog.Catalog
	Store     blob.Store
	Journal   journal.Watcher
	Manifests *manifest.Keeper
	Flush     func(context.Context) error
	// Swept reports whether every process has emptied its caches since a catalog version.
	Swept func(ctx context.Context, version int64) (bool, error)
}

// A Worker does one job at a time, on one core.
type Worker struct {
	Options
	id      string
	wake    chan struct{}
	metrics metrics

	mu          sync.Mutex // held during a round; guards the rest
	pacer       pacer
	notBefore   map[string]time.Time // by stripe: when to try again after a failure
	unexpired   expiryMemo
	manifestDue time.Time
	unfinished  bool // the last round left edits or unused objects
}

// New returns a worker.
func New(opts Options) (*Worker, error) {
	w := &Worker{
		Options: opts, id: rand.Text(), wake: make(chan struct{}, 1), notBefore: map[string]time.Time{},
		pacer: pacer{catalog: opts.Catalog, journal: opts.Journal}, manifestDue: opts.Catalog.Now().Add(manifestEvery),
	}
	return w, w.metrics.register(opts.Meter)
}

// Wake has Run look at the catalog now.
func (w *Worker) Wake() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Run works until ctx ends. Its first round is a tick away, which keeps it out of start-up.
func (w *Worker) Run(ctx context.Context) {
	var version int64
	var last time.Time
	for tick, unfinished := idleTick, false; ; {
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		case <-time.After(tick):
		}
		snapshot, err := w.Catalog.Refresh(ctx)
		if err == nil && (unfinished || snapshot.Version != version || time.Since(last) >= roundEvery) {
			version, last = snapshot.Version, time.Now()
			unfinished, err = w.CatchUp(ctx)
		}
		if tick = idleTick; err != nil && ctx.Err() == nil {
			w.Logger.Warn("rollup will try again", "error", err)
		} else if unfinished && w.Catalog.Exclusive() {
			tick = busyTick
		}
	}
}

// CatchUp runs rounds until one changes nothing. It reports whether anything is
// left that only waits: an edit, or an object that a query may still read.
func (w *Worker) CatchUp(ctx context.Context) (unfinished bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer fault.Recover(&err)
	for {
		r := &round{Worker: w}
		if err := r.run(ctx); err != nil || !r.changed {
			return w.unfinished, err
		}
	}
}

// A round is one pass over a snapshot.
type round struct {
	*Worker
	snapshot    *catalog.Snapshot
	now         time.Time
	changed     bool
	hasManifest bool

	lease  *catalog.Lease // of the job at hand, unless the catalog is exclusive
	leased time.Time
}

// run goes on after a step has failed: on a full disk, collecting is what makes room for rewriting.
func (r *round) run(ctx context.Context) (errs error) {
	for _, step := range []func(context.Context) error{
		r.beginEdits, r.capSizes, r.rewrite, r.retractEdits, r.renewManifest, r.collect, r.closeEdits,
	} {
		var err error
		if r.snapshot, err = r.Catalog.Refresh(ctx); err != nil {
			return errors.Join(errs, err)
		}
		r.now = r.Catalog.Now()
		errs = errors.Join(errs, step(ctx))
	}
	return errs
}

// done notes the outcome of a change to the catalog. Losing to another instance is no error.
func (r *round) done(err error) error {
	r.changed = r.changed || err == nil
	if errors.Is(err, catalog.ErrConflict) {
		return nil
	}
	return err
}
