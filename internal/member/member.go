// Package member tells a datacenter's nodes about each other.
//
// Each node holds a lease in the catalog whose body describes it, and reads the
// others'. What it learns is only a hint of whom to ask: a node that is asked for
// a partition that it has lost says so, and a commit is fenced by the catalog.
// So a stale list costs a retry, never a wrong answer, and while the catalog is
// down the last list stays in use.
package member

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
)

const (
	leaseKind = "node"
	leaseTerm = 10 * time.Second
	// A node renews its lease and reads the others' each beat, and sooner when its own duties change.
	beat   = time.Second
	glance = 100 * time.Millisecond
	// callTimeout keeps a catalog that hangs from holding up a query or a shutdown.
	callTimeout = 3 * time.Second
)

// Leases is the part of the catalog that a Directory uses.
type Leases interface {
	Hold(ctx context.Context, l catalog.Lease, ttl time.Duration) (bool, error)
	Release(ctx context.Context, l catalog.Lease) error
	Leases(ctx context.Context, kind string) ([]catalog.Lease, error)
}

// A Directory announces one node and lists them all. It is safe for concurrent use.
type Directory struct {
	leases   Leases
	describe func() *clusterv1.Node
	logger   *slog.Logger

	mu        sync.Mutex
	nodes     []*clusterv1.Node // never changed in place
	readAt    time.Time
	announced bool
	failed    map[string]time.Time // by name: a node's Seen when a call to it last failed
}

// New returns the directory of the node that describe describes afresh on each call.
func New(leases Leases, describe func() *clusterv1.Node, logger *slog.Logger) *Directory {
	return &Directory{leases: leases, describe: describe, logger: logger, failed: map[string]time.Time{}}
}

// Run keeps the lease and the list current until ctx ends, and then gives the lease up.
func (d *Directory) Run(ctx context.Context) error {
	ticker := time.NewTicker(glance)
	defer ticker.Stop()
	var told *clusterv1.Node
	var failure error
	for ctx.Err() == nil {
		if self := d.describe(); told == nil || time.Since(told.GetSeen().AsTime()) >= beat || !sameDuties(self, told) {
			self.Seen, told = timestamppb.Now(), self
			err := d.announce(ctx, self)
			if err != nil && failure == nil && ctx.Err() == nil {
				d.logger.Warn("cannot announce this node, and will keep trying", "error", err)
			}
			failure = err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	_ = d.leases.Release(ctx, leaseOf(d.describe(), nil)) // or else it expires
	return nil
}

func sameDuties(a, b *clusterv1.Node) bool {
	return a.GetDraining() == b.GetDraining() && slices.EqualFunc(a.GetReplicas(), b.GetReplicas(), func(x, y *clusterv1.Replica) bool {
		return x.GetPartition() == y.GetPartition() && x.GetReady() == y.GetReady()
	})
}

// leaseOf makes the name the holder too, so that a restarted node need not wait for its old lease to expire.
func leaseOf(node *clusterv1.Node, body []byte) catalog.Lease {
	return catalog.Lease{Kind: leaseKind, Name: node.GetName(), Holder: node.GetName(), Body: body}
}

func (d *Directory) announce(ctx context.Context, self *clusterv1.Node) error {
	body, err := proto.Marshal(self)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := d.leases.Hold(ctx, leaseOf(self, body), leaseTerm); err != nil {
		return err
	}
	err = d.Refresh(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.announced = d.announced || err == nil
	return err
}

// Refresh reads the list again.
func (d *Directory) Refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	began := time.Now()
	leases, err := d.leases.Leases(ctx, leaseKind)
	if err != nil {
		return err
	}
	nodes := make([]*clusterv1.Node, len(leases))
	for i, l := range leases {
		nodes[i] = new(clusterv1.Node)
		if err := proto.Unmarshal(l.Body, nodes[i]); err != nil {
			return fault.Corrupt.Errorf("read the lease of node %q: %w", l.Name, err)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if began.After(d.readAt) {
		d.nodes, d.readAt = nodes, began
	}
	for name, seen := range d.failed {
		if !slices.ContainsFunc(d.nodes, func(n *clusterv1.Node) bool { return n.GetName() == name && !n.GetSeen().AsTime().After(seen) }) {
			delete(d.failed, name)
		}
	}
	return nil
}

// Ready returns nil once the node has announced itself and read the list.
func (d *Directory) Ready() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.announced {
		return fault.Unavailable.Errorf("the node has not yet joined the cluster")
	}
	return nil
}

// Nodes returns the nodes in order of name. The caller must not change them.
func (d *Directory) Nodes() []*clusterv1.Node {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.nodes
}

// Suspect notes that a call to a node has failed. It stays suspect until it
// shows life by renewing its lease, so a frozen node delays one query, not each.
func (d *Directory) Suspect(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, n := range d.nodes {
		if n.GetName() == name {
			d.failed[name] = n.GetSeen().AsTime()
		}
	}
}

// IsSuspect reports whether a node should be asked only if no other will do.
func (d *Directory) IsSuspect(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, failed := d.failed[name]
	return failed
}
