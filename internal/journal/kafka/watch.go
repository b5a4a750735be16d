package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
)

const (
	// pollEvery is how often the brokers are asked while anyone waits for records.
	pollEvery = 50 * time.Millisecond

	// The special times of a ListOffsets request.
	latest   = -1
	earliest = -2
)

// A watcher lets callers share their questions to the brokers. One probe runs at
// a time, so the brokers' load does not grow with the number of queries.
type watcher struct {
	mu   sync.Mutex
	last *probe
}

// A probe is one look at the ends. Its results are set before done is closed.
type probe struct {
	began time.Time
	done  chan struct{}
	ends  []journal.Position
	err   error
}

func (p *probe) finished() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Ends implements journal.Watcher.
func (j *Journal) Ends(ctx context.Context) ([]journal.Position, error) {
	p, err := j.look(ctx, 0)
	if err != nil {
		return nil, err
	}
	return slices.Clone(p.ends), nil
}

// Wait implements journal.Watcher.
func (j *Journal) Wait(ctx context.Context, ends []journal.Position) ([]journal.Position, error) {
	// A shared probe may be older than the caller's ends, so only a fresh one may end the wait.
	for {
		p, err := j.look(ctx, pollEvery)
		if err == nil && !slices.EqualFunc(p.ends, ends, journal.Position.Same) {
			if p, err = j.look(ctx, 0); err == nil && !slices.EqualFunc(p.ends, ends, journal.Position.Same) {
				return slices.Clone(p.ends), nil
			}
		}
		if err == nil {
			err = pause(ctx, pollEvery)
		}
		if err != nil {
			return nil, err
		}
	}
}

// look returns a probe that began at most maxAge before the call.
func (j *Journal) look(ctx context.Context, maxAge time.Duration) (*probe, error) {
	for since := time.Now().Add(-maxAge); ; {
		p := j.probeSince(since)
		select {
		case <-p.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if !p.began.Before(since) {
			return p, p.err
		}
	}
}

// probeSince returns the last probe, or starts another if that is over and too old.
func (j *Journal) probeSince(since time.Time) *probe {
	w := &j.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last == nil || w.last.finished() && w.last.began.Before(since) {
		p := &probe{began: time.Now(), done: make(chan struct{})}
		w.last = p
		j.running.Go(func() {
			defer close(p.done)
			p.ends, p.err = j.readEnds(j.life)
		})
	}
	return w.last
}

func (j *Journal) readEnds(ctx context.Context) (ends []journal.Position, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for {
		var t *topology
		if t, err = j.refresh(ctx); err == nil {
			ends, err = j.listOffsets(ctx, t.slots, latest)
		}
		// A leader that was just elected does not know its end yet.
		if !kerr.IsRetriable(err) || pause(ctx, pollEvery) != nil {
			return ends, j.unavailable("find the ends of", err)
		}
	}
}

// listOffsets returns each slot's earliest or latest position.
func (j *Journal) listOffsets(ctx context.Context, slots []slot, which int64) ([]journal.Position, error) {
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel = 1 // as far as readers get, who skip open transactions
	missing := map[address]int{}
	for i, s := range slots {
		if s.dormant() {
			continue
		}
		missing[s.address] = i
		n := slices.IndexFunc(req.Topics, func(t kmsg.ListOffsetsRequestTopic) bool { return t.Topic == s.topic })
		if n < 0 {
			n, req.Topics = len(req.Topics), append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: s.topic})
		}
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = s.partition, which
		req.Topics[n].Partitions = append(req.Topics[n].Partitions, p)
	}
	resp, err := req.RequestWith(ctx, j.client)
	if err != nil {
		return nil, err
	}
	positions := make([]journal.Position, len(slots))
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			at := address{t.Topic, p.Partition}
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, fmt.Errorf("partition %d of %s: %w", at.partition, at.topic, err)
			}
			if i, asked := missing[at]; asked {
				positions[i] = slots[i].position(p.Offset, -1)
				delete(missing, at)
			}
		}
	}
	if len(missing) > 0 {
		return nil, errors.New("the brokers left a partition out of their answer")
	}
	return positions, nil
}

func (j *Journal) unavailable(action string, err error) error {
	if err == nil {
		return nil
	}
	return fault.Unavailable.Errorf("%s Kafka topic %s: %w", action, j.cfg.Topic, err)
}
