package partition

import (
	"context"
	"time"

	stripev1 "github.com/kerflog/kerf/gen/kerf/stripe/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
)

const (
	// A stretch is also full when its records take this many times a stripe's
	// size, or are this many. Both bound the work of a replay.
	journalBytesPerStripe = 4
	maxStretchBatches     = 1 << 18

	firstRetry = 10 * time.Millisecond
	lastRetry  = time.Second
)

// Flush returns once everything before end is committed, or an attempt at that has failed.
func (p *Partition) Flush(ctx context.Context, end journal.Position) error {
	p.mu.Lock()
	failures := p.failures
	if !p.flushTo.Reached(end) {
		p.flushTo = end
	}
	p.wakeIfDue()
	p.mu.Unlock()
	var failure error
	if err := p.await(ctx, func() bool {
		done := p.committed.Reached(end)
		if !done && p.failures > failures {
			failure = p.failure
		}
		return done || failure != nil
	}); err != nil {
		return err
	}
	return fault.Unavailable.Wrap(failure)
}

// fullness returns how many times over a stretch has reached the size for a commit.
func (p *Partition) fullness(s *stretch) int64 {
	return max(s.Size()/p.StripeBytes, s.journalBytes/(journalBytesPerStripe*p.StripeBytes), int64(len(s.ids)/maxStretchBatches))
}

// isDue reports whether the open stretch should be committed. The caller holds mu.
func (p *Partition) isDue() bool {
	s := p.open
	flushing := s.to.Reached(p.flushTo) && !s.from.Reached(p.flushTo)
	return !s.empty() && (flushing || s.overtaken || p.fullness(s) >= 1 || time.Since(s.began) >= p.CommitAge)
}

func (p *Partition) wakeIfDue() {
	if p.isDue() {
		select {
		case p.due <- struct{}{}:
		default:
		}
	}
}

// rotate closes the open stretch and begins the next. The caller holds mu.
func (p *Partition) rotate(ctx context.Context) {
	p.closed, p.open = p.open, p.newStretch(ctx, p.open.to)
	p.closed.keepIDsSince = p.window.Oldest()
	p.changed.Broadcast()
}

// nextToCommit returns the closed stretch, first closing the open one if it is due, or nil.
func (p *Partition) nextToCommit(ctx context.Context) *stretch {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed == nil && p.isDue() {
		p.rotate(ctx)
	}
	return p.closed
}

// commitWhenDue commits stretches until running ends. A commit in progress may
// then go on for as long as lingering lasts.
func (p *Partition) commitWhenDue(running, lingering context.Context) error {
	p.trim(lingering, p.committed) // the last owner may have stopped short of it
	for running.Err() == nil {
		if s := p.nextToCommit(running); s != nil {
			if err := p.commit(running, lingering, s); err != nil {
				return err
			}
			continue
		}
		select {
		case <-p.due:
		case <-running.Done():
		}
	}
	return nil
}

// commitRest commits what a partition that has stopped consuming still holds.
func (p *Partition) commitRest(running, lingering context.Context) error {
	p.mu.Lock()
	p.flushTo = p.open.to
	p.mu.Unlock()
	for s := p.nextToCommit(running); s != nil; s = p.nextToCommit(running) {
		if err := p.commit(running, lingering, s); err != nil {
			return err
		}
	}
	return nil
}

// commit publishes the closed stretch. Each step is safe to repeat, and a crash
// between any two leaves at most an object that the catalog knows to be unused.
func (p *Partition) commit(running, ctx context.Context, s *stretch) error {
	stripes, err := s.Finish(&stripev1.Origin{Partition: p.id, Topic: s.to.Topic, Start: s.start(), End: s.to.Offset})
	if err != nil {
		p.fail(ctx, err)
		return err
	}
	var steps []func() error
	for _, stripe := range stripes {
		steps = append(steps, func() error { return p.Catalog.Register(ctx, stripe.Key) }, func() error { return s.Upload(ctx) })
	}
	steps = append(steps, func() error {
		return p.Catalog.Commit(ctx, catalog.Commit{
			Partition: p.id, From: s.from, To: s.to, Stripes: stripes, IDs: s.ids, KeepIDsSince: s.keepIDsSince,
		})
	})
	for _, step := range steps {
		if err := p.persist(running, step); err != nil {
			return err
		}
	}
	p.Metrics.commits.Add(ctx, 1)
	p.Metrics.storedBytes.Add(ctx, s.Size())
	p.trim(ctx, s.to)
	p.mu.Lock()
	p.closed, p.committed = nil, s.to
	p.mu.Unlock()
	p.changed.Broadcast()
	return s.Close()
}

// start returns the stretch's first offset in the topic in which it ends.
func (s *stretch) start() int64 {
	if s.from.Topic != s.to.Topic {
		return 0
	}
	return s.from.Offset
}

// persist repeats a step for as long as a retry may help and the partition runs.
// Meanwhile the rows stay queryable.
func (p *Partition) persist(running context.Context, step func() error) error {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		err := step()
		if err == nil {
			return nil
		}
		if p.fail(running, err); fault.KindOf(err) != fault.Unavailable {
			return err
		}
		if pause == firstRetry {
			p.Logger.Warn("cannot commit, and will keep trying", "error", err)
		}
		select {
		case <-time.After(pause):
		case <-running.Done():
			return err
		}
	}
}

// fail tells those who wait for a flush that an attempt has failed.
func (p *Partition) fail(ctx context.Context, err error) {
	p.Metrics.commitFailures.Add(ctx, 1)
	p.mu.Lock()
	p.failures, p.failure = p.failures+1, err
	p.mu.Unlock()
	p.changed.Broadcast()
}

// trim frees the journal's committed records. If it cannot, the next commit's trim will.
func (p *Partition) trim(ctx context.Context, before journal.Position) {
	if err := p.Journal.Trim(ctx, p.id, before); err != nil {
		p.Logger.Warn("cannot trim the journal", "error", err)
	}
}
