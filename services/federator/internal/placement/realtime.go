package placement

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	"github.com/kerflog/kerf/gen/kerf/cluster/v1/clusterv1connect"
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/peer"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/wire"
)

// readers returns the best node for each partition: one that is healthy, then
// one that has caught up, then the primary.
func (c *Cluster) readers(backupsToo bool) map[uint32]*clusterv1.Node {
	best, ranks := map[uint32]*clusterv1.Node{}, map[uint32]int{}
	for _, n := range c.nodes.Nodes() {
		handicap := c.handicap(n)
		for _, r := range n.GetReplicas() {
			id, rank := r.GetPartition(), 4*handicap
			if !r.GetReady() {
				rank += 2
			}
			if r.GetBackup() {
				rank++
			}
			if (backupsToo || !r.GetBackup()) && (best[id] == nil || rank < ranks[id]) {
				best[id], ranks[id] = n, rank
			}
		}
	}
	return best
}

// Pin implements scan.Pinner, with one call to each node that is needed.
func (c *Cluster) Pin(ctx context.Context, req *scanv1.ScanRequest) (scan.Pinned, error) {
	readers := c.readers(true)
	parts := map[*clusterv1.Node]*part{}
	all := &pinned{cluster: c, plan: req.GetPlan(), tails: make([]*scanv1.Tail, len(req.GetTails()))}
	for i, tail := range req.GetTails() {
		node := readers[tail.GetPartition()]
		if node == nil {
			return nil, fault.Unavailable.Errorf("partition %d has neither a primary nor a backup", tail.GetPartition())
		}
		if parts[node] == nil {
			parts[node] = &part{node: node, req: scan.Forward(req)}
			all.parts = append(all.parts, parts[node])
		}
		p := parts[node]
		p.req.Tails, p.places = append(p.req.Tails, tail), append(p.places, i)
	}
	g, ctx := errgroup.WithContext(ctx)
	for _, p := range all.parts {
		g.Go(func() (err error) {
			if p.pinned, err = c.client.Scanner(p.node.GetAddress(), peer.Realtime).Pin(ctx, p.req); err != nil {
				return c.note(ctx, p.node, err)
			}
			for i, tail := range p.pinned.Tails() {
				all.tails[p.places[i]] = tail
			}
			return nil
		})
	}
	if err := g.Wait(); err != nil {
		all.Close()
		return nil, err
	}
	return all, nil
}

// A part is the tails that one node has pinned.
type part struct {
	node   *clusterv1.Node
	req    *scanv1.ScanRequest
	places []int // of its tails in the whole request
	pinned scan.Pinned
}

type pinned struct {
	cluster *Cluster
	plan    *planv1.Plan
	parts   []*part
	tails   []*scanv1.Tail
}

func (p *pinned) Tails() []*scanv1.Tail { return p.tails }

func (p *pinned) Run(ctx context.Context, emit scan.Emit) error {
	var sources []scan.Source
	for _, part := range p.parts {
		if slices.ContainsFunc(part.pinned.Tails(), func(t *scanv1.Tail) bool { return t.GetChanged() > 0 }) {
			sources = append(sources, func(ctx context.Context, emit scan.Emit) error {
				return p.cluster.note(ctx, part.node, part.pinned.Run(ctx, emit))
			})
		}
	}
	return scan.Merge(ctx, p.plan, sources, emit)
}

func (p *pinned) Close() {
	for _, part := range p.parts {
		if part.pinned != nil {
			part.pinned.Close()
		}
	}
}

// Flush returns once all that the journal had acknowledged is in stripes, and in
// this process's snapshot of the catalog.
func (c *Cluster) Flush(ctx context.Context, watcher journal.Watcher, cat *catalog.Catalog) error {
	ends, err := watcher.Ends(ctx)
	if err != nil {
		return err
	}
	again := c.Patience(ctx)
	for {
		snapshot, err := cat.Refresh(ctx)
		if err == nil {
			var asked int
			if asked, err = c.flushPast(ctx, snapshot, ends); err == nil && asked == 0 {
				return nil
			}
		}
		if err != nil && !again(err) {
			return err
		}
	}
}

// flushPast asks the primaries of the partitions that the snapshot does not hold up to their ends.
func (c *Cluster) flushPast(ctx context.Context, snapshot *catalog.Snapshot, ends []journal.Position) (asked int, err error) {
	primaries := c.readers(false)
	var g errgroup.Group
	for id := range uint32(len(ends)) {
		if snapshot.Position(id).Reached(ends[id]) {
			continue
		}
		asked++
		g.Go(func() error {
			node := primaries[id]
			if node == nil {
				return fault.Unavailable.Errorf("partition %d has no primary", id)
			}
			client := clusterv1connect.NewPrimaryServiceClient(c.client, c.client.URL(node.GetAddress()), wire.ClientOptions())
			_, err := client.Flush(ctx, &clusterv1.FlushRequest{Partition: id, End: scan.PositionMessage(ends[id])})
			return c.note(ctx, node, peer.Error(ctx, node.GetAddress(), err))
		})
	}
	return asked, g.Wait()
}
