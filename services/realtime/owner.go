package realtime

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/notify"
	"github.com/kerflog/kerf/services/realtime/internal/partition"
)

const (
	firstRestart = 10 * time.Millisecond
	lastRestart  = 2 * time.Second
)

// A replica reads one partition, as a primary or as a backup, until its Run returns.
type replica interface {
	comparable
	Run(ctx context.Context) error
	Status() partition.Status
}

// An owner keeps a replica running for each partition that the journal assigns to the process.
type owner[R replica] struct {
	journal journal.Consumer
	logger  *slog.Logger
	open    func(ctx context.Context, id uint32) (R, error)
	// shared says that other processes take partitions too. A call for one that is
	// not here then fails at once, so that the caller can go elsewhere.
	shared  bool
	changed notify.Signal // the fields below have

	mu      sync.Mutex
	owned   map[uint32]R // the zero R while one is being opened
	started bool         // it has been assigned a partition
	stopped bool
}

// Run serves until ctx ends, and returns when its partitions have stopped.
func (o *owner[R]) Run(ctx context.Context) error {
	defer o.update(func() { o.stopped = true })
	return o.journal.Assign(ctx, o.own)
}

func (o *owner[R]) update(change func()) {
	o.mu.Lock()
	if o.owned == nil {
		o.owned = map[uint32]R{}
	}
	change()
	o.mu.Unlock()
	o.changed.Broadcast()
}

// own keeps a partition running until it is taken away.
func (o *owner[R]) own(ctx context.Context, id uint32) {
	defer o.update(func() { delete(o.owned, id) })
	var none R
	o.update(func() { o.owned[id], o.started = none, true })
	for pause := firstRestart; ; pause = min(2*pause, lastRestart) {
		began := time.Now()
		r, err := o.open(ctx, id)
		if err == nil {
			o.update(func() { o.owned[id] = r })
			err = r.Run(ctx)
			o.update(func() { o.owned[id] = none })
		}
		if ctx.Err() != nil {
			if r != none && err != nil {
				o.logger.Warn("stopped without a last commit; the journal keeps the rows", "partition", id, "error", err)
			}
			return
		}
		o.logger.Warn("replaying a partition from its last commit", "partition", id, "cause", err)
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

func (o *owner[R]) partitions() map[uint32]R {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.owned)
}

// with calls use on a partition, and again on its successor if it stops
// meanwhile. Unless partitions are shared, it waits for one to open.
func (o *owner[R]) with(ctx context.Context, id uint32, use func(R) error) error {
	var r, last, none R
	for {
		var stopped bool
		if err := o.changed.Until(ctx, func() bool {
			o.mu.Lock()
			defer o.mu.Unlock()
			r, stopped = o.owned[id], o.stopped
			return stopped || o.shared || r != none && r != last
		}); err != nil {
			return err
		}
		switch {
		case stopped:
			return fault.Unavailable.Errorf("realtime has stopped")
		case r == none || r == last:
			return fault.Unavailable.Errorf("partition %d is not running here", id)
		}
		if err := use(r); !errors.Is(err, partition.ErrStopped) {
			return err
		}
		last = r
	}
}

// Ready returns nil once every partition of the node has replayed its backlog.
func (o *owner[R]) Ready() error {
	o.mu.Lock()
	running := (o.started || o.shared) && !o.stopped
	o.mu.Unlock()
	if !running {
		return fault.Unavailable.Errorf("realtime is not running")
	}
	for _, r := range o.Replicas() {
		if !r.GetReady() {
			return fault.Unavailable.Errorf("partition %d is being replayed", r.GetPartition())
		}
	}
	return nil
}

// Replicas describes the node's partitions, in order.
func (o *owner[R]) Replicas() (replicas []*clusterv1.Replica) {
	var none R
	owned := o.partitions()
	for _, id := range slices.Sorted(maps.Keys(owned)) {
		var status partition.Status
		if r := owned[id]; r != none {
			status = r.Status()
		}
		r := &clusterv1.Replica{Partition: id, Ready: status.Ready, Offset: status.Position.Offset}
		if !status.Oldest.IsZero() {
			r.Oldest = timestamppb.New(status.Oldest)
		}
		replicas = append(replicas, r)
	}
	return replicas
}
