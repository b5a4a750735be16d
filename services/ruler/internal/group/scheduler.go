package group

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/services/ruler/internal/deliver"
	"github.com/kerflog/kerf/services/ruler/internal/eval"
)

const (
	leaseKind = "ruler"
	leaseTTL  = 15 * time.Second
	// pollEvery is how often a ruler that shares its catalog renews its lease and looks for changes.
	pollEvery = 3 * time.Second
	// retryAfter is the pause after an error of the catalog or of a query.
	retryAfter = time.Second
)

// Leases is the part of a catalog by which rulers know of each other.
type Leases interface {
	Hold(ctx context.Context, l catalog.Lease, ttl time.Duration) (bool, error)
	Leases(ctx context.Context, kind string) ([]catalog.Lease, error)
	Release(ctx context.Context, l catalog.Lease) error
}

// Options is what a Scheduler and its workers use.
type Options struct {
	Logger  *slog.Logger
	Metrics *Metrics
	Store   *Store
	// Leases is nil if no other process uses the catalog. Then nothing is polled.
	Leases       Leases
	Evaluator    *eval.Evaluator
	Destinations []deliver.Destination
	RemoteWriter *deliver.RemoteWriter // nil if there is none
	// DelayAlert is the delay at which a group's lateness becomes an alert.
	DelayAlert time.Duration
	// OutageWait is how long after the start a group that is so late, or fires on silence, waits for senders to catch up.
	OutageWait time.Duration
}

// A Scheduler runs this ruler's share of the groups.
//
// Each ruler holds one lease, and a group belongs to the holder with whom it
// hashes highest. A lease for each group would cost a write for each, again and again.
type Scheduler struct {
	Options
	lease   catalog.Lease
	started time.Time
	running map[key]*job
}

// A job runs workers for one group, one after another.
type job struct {
	stop context.CancelFunc
	done chan struct{}
	// listed passes on the revision that the scheduler has last seen.
	listed chan int64
}

// NewScheduler returns a scheduler, which does nothing until Run.
func NewScheduler(opts Options) *Scheduler {
	id := rand.Text()
	return &Scheduler{Options: opts, lease: catalog.Lease{Kind: leaseKind, Name: id, Holder: id}, running: map[key]*job{}}
}

// Run returns once ctx has ended and all workers have stopped.
func (s *Scheduler) Run(ctx context.Context) {
	s.started = time.Now()
	var jobs sync.WaitGroup
	for ctx.Err() == nil {
		changed := s.Store.changed.Next()
		var poll <-chan time.Time
		err := s.assign(ctx, &jobs)
		if err != nil && ctx.Err() == nil {
			s.Logger.Warn("rule groups cannot be listed", "error", err)
		}
		if err != nil || s.Leases != nil {
			poll = time.After(pollEvery)
		}
		select {
		case <-changed:
		case <-poll:
		case <-ctx.Done():
		}
	}
	jobs.Wait()
	if s.Leases != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = s.Leases.Release(ctx, s.lease) // otherwise it expires
	}
}

// assign starts and stops jobs so that this ruler runs its share.
func (s *Scheduler) assign(ctx context.Context, jobs *sync.WaitGroup) error {
	docs, err := s.Store.records.Revisions(ctx)
	if err != nil {
		return err
	}
	rulers := []catalog.Lease{s.lease}
	if s.Leases != nil && len(docs) > 0 {
		if _, err := s.Leases.Hold(ctx, s.lease, leaseTTL); err != nil {
			return err
		}
		if rulers, err = s.Leases.Leases(ctx, leaseKind); err != nil {
			return err
		}
	}
	before := s.running
	s.running = map[key]*job{}
	for _, d := range docs {
		k := keyOf(d)
		if owner(k, rulers) != s.lease.Name {
			continue
		}
		if s.running[k] = before[k]; before[k] == nil || before[k].ended() {
			s.running[k] = s.start(ctx, k, jobs)
		}
		delete(before, k)
		s.running[k].tell(d.Revision)
	}
	for _, j := range before {
		j.stop()
	}
	return nil
}

func owner(k key, rulers []catalog.Lease) (name string) {
	var best uint64
	for _, l := range rulers {
		if score := xxh3.HashString(l.Name + k.tenant + "\n" + k.name); score >= best {
			best, name = score, l.Name
		}
	}
	return name
}

func (s *Scheduler) start(ctx context.Context, k key, jobs *sync.WaitGroup) *job {
	ctx, stop := context.WithCancel(ctx)
	j := &job{stop: stop, done: make(chan struct{}), listed: make(chan int64, 1)}
	jobs.Go(func() {
		defer s.Store.changed.Broadcast() // the group may have been made anew meanwhile
		defer close(j.done)
		defer stop()
		for {
			err := s.work(ctx, k, j.listed)
			if ctx.Err() != nil || fault.KindOf(err) == fault.NotFound {
				return
			}
			if !errors.Is(err, catalog.ErrConflict) {
				s.Logger.Warn("a rule group starts over", "tenant", k.tenant, "group", k.name, "error", err)
				sleep(ctx, retryAfter)
			}
		}
	})
	return j
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// tell replaces any revision that the job has not yet taken.
func (j *job) tell(revision int64) {
	select {
	case <-j.listed:
	default:
	}
	j.listed <- revision
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
