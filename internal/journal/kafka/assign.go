package kafka

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kerflog/kerf/internal/journal"
)

const (
	// sessionTimeout is the least that brokers allow by default. A member that dies keeps its partitions so long.
	sessionTimeout = 6 * time.Second
	heartbeatEvery = 500 * time.Millisecond
	leaveTimeout   = 2 * time.Second
)

// Assign implements journal.Consumer, in the configured group.
func (j *Journal) Assign(ctx context.Context, own func(ctx context.Context, partition uint32)) error {
	return j.InGroup(j.cfg.Group).Assign(ctx, own)
}

// InGroup returns the journal as a member of another consumer group sees it.
// Each group has every partition.
func (j *Journal) InGroup(name string) journal.Consumer { return group{j, name} }

type group struct {
	*Journal
	name string
}

func (g group) Assign(ctx context.Context, own func(ctx context.Context, partition uint32)) error {
	for ctx.Err() == nil {
		m := &member{journal: g.Journal, own: own, given: map[address]bool{}, owners: map[uint32]owner{}}
		if err := m.run(ctx, g.name); err != nil {
			return err
		}
	}
	return nil
}

// A member is one stay in a group. It fetches nothing.
type member struct {
	journal *Journal
	own     func(ctx context.Context, partition uint32)

	mu     sync.Mutex // held while owners stop, so that a partition never has two here
	given  map[address]bool
	owners map[uint32]owner
}

// An owner is a running call of own.
type owner struct {
	stop context.CancelFunc
	done chan struct{}
}

// run stays in the group until ctx ends or a topic's id changes, which a client cannot follow.
func (m *member) run(ctx context.Context, name string) error {
	j := m.journal
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The client outlives ctx, so that the group waits for the owners' last commits.
	life, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	mark := func(given bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			m.update(ctx, partitions, given)
		}
	}
	joined := j.topology.Load().topics
	names := slices.Collect(maps.Keys(joined))
	client, err := j.newClient(
		kgo.WithContext(life), kgo.ConsumerGroup(name), kgo.ConsumeTopics(names...), kgo.DisableAutoCommit(),
		kgo.ConsumeStartOffset(kgo.NewOffset().AtEnd()), kgo.MetadataMaxAge(2*refreshEvery),
		kgo.SessionTimeout(sessionTimeout), kgo.HeartbeatInterval(heartbeatEvery),
		kgo.OnPartitionsAssigned(mark(true)), kgo.OnPartitionsRevoked(mark(false)), kgo.OnPartitionsLost(mark(false)),
	)
	if err != nil {
		return err
	}
	client.PauseFetchTopics(names...)
	var reporter sync.WaitGroup
	reporter.Go(func() { m.report(ctx, client, name) })

	_ = j.reshaped.Until(ctx, func() bool { // fails only when ctx ends
		client.ForceMetadataRefresh()
		m.update(ctx, nil, false)
		return !maps.EqualFunc(joined, j.topology.Load().topics, func(a, b topic) bool { return a.id == b.id })
	})
	cancel()
	m.update(ctx, nil, false)
	reporter.Wait()
	defer time.AfterFunc(leaveTimeout, disconnect).Stop()
	client.Close()
	return nil
}

// report logs the group's errors, such as a refusal to let this member in. The client tries again by itself.
func (m *member) report(ctx context.Context, client *kgo.Client, name string) {
	for pause(ctx, refreshEvery) == nil {
		if err := client.PollFetches(ctx).Err(); err != nil && ctx.Err() == nil {
			m.journal.deps.Logger.Warn("trouble in the consumer group", "group", name, "error", err)
		}
	}
}

// update notes partitions as given or taken, and starts and stops owners to
// match. It returns when those that must stop have, which is all once ctx has ended.
func (m *member) update(ctx context.Context, partitions map[string][]int32, given bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, list := range partitions {
		for _, p := range list {
			m.given[address{name, p}] = given
		}
	}
	var stopping []owner
	for i, s := range m.journal.topology.Load().slots {
		if s.dormant() {
			s.address = address{m.journal.cfg.Topic, 0}
		}
		o, running := m.owners[uint32(i)]
		switch wanted := m.given[s.address] && ctx.Err() == nil; {
		case wanted && !running:
			m.owners[uint32(i)] = m.start(ctx, uint32(i))
		case running && !wanted:
			o.stop()
			stopping = append(stopping, o)
			delete(m.owners, uint32(i))
		}
	}
	for _, o := range stopping {
		<-o.done
	}
}

func (m *member) start(ctx context.Context, partition uint32) owner {
	ctx, stop := context.WithCancel(ctx)
	o := owner{stop, make(chan struct{})}
	go func() {
		defer close(o.done)
		m.own(ctx, partition)
	}()
	return o
}
