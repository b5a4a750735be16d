// Package placement decides which node of a cluster reads what, and whom to ask
// when that node fails. A Cluster stands for the whole realtime tier and the
// whole historical tier, so the planner is the same in one process and in many.
package placement

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/peer"
)

const (
	firstPause = 10 * time.Millisecond
	lastPause  = 250 * time.Millisecond
)

// A Directory lists the nodes, as *member.Directory does.
type Directory interface {
	Nodes() []*clusterv1.Node
	Refresh(ctx context.Context) error
	Suspect(name string)
	IsSuspect(name string) bool
}

// A Cluster routes calls to nodes. It is safe for concurrent use.
type Cluster struct {
	nodes    Directory
	client   *peer.Client
	timeout  time.Duration
	failures metric.Int64Counter
}

// New returns a cluster that keeps trying for timeout after a call's first failure.
func New(nodes Directory, client *peer.Client, timeout time.Duration, meter metric.Meter) (*Cluster, error) {
	failures, err := meter.Int64Counter("kerf.cluster.peer_failures", metric.WithDescription("Calls that a node could not serve, by node."))
	return &Cluster{nodes: nodes, client: client, timeout: timeout, failures: failures}, err
}

// Patience returns a function that says whether to try again after an error. It
// first pauses and looks for changes in the cluster.
func (c *Cluster) Patience(ctx context.Context) func(error) bool {
	var deadline time.Time
	var pause time.Duration
	return func(err error) bool {
		if deadline.IsZero() {
			deadline = time.Now().Add(c.timeout)
		}
		if fault.KindOf(err) != fault.Unavailable || time.Now().After(deadline) {
			return false
		}
		if pause > 0 {
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return false
			}
			_ = c.nodes.Refresh(ctx) // the old list may still do
		}
		pause = min(max(2*pause, firstPause), lastPause)
		return true
	}
}

// note returns the error of a call to a node, and holds it against the node if another might do better.
func (c *Cluster) note(ctx context.Context, node *clusterv1.Node, err error) error {
	if err != nil && ctx.Err() == nil && fault.KindOf(err) == fault.Unavailable {
		c.nodes.Suspect(node.GetName())
		c.failures.Add(ctx, 1, metric.WithAttributes(attribute.String("node", node.GetName())))
	}
	return err
}

// handicap is 0 for a healthy node, and higher the less it should be asked.
func (c *Cluster) handicap(node *clusterv1.Node) int {
	switch {
	case c.nodes.IsSuspect(node.GetName()):
		return 2
	case node.GetDraining():
		return 1
	}
	return 0
}
