package placement

import (
	"context"
	"slices"

	"github.com/zeebo/xxh3"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/peer"
	"github.com/kerflog/kerf/internal/scan"
)

// RoleHistorical is the role of the nodes that scan sections.
const RoleHistorical = "historical"

// Scan implements scan.Scanner for the sections that the request names. Each goes
// to its owner. Those of a node that fails go to the next in their ranks.
func (c *Cluster) Scan(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	historicals := slices.DeleteFunc(slices.Clone(c.nodes.Nodes()), func(n *clusterv1.Node) bool {
		return !slices.Contains(n.GetRoles(), RoleHistorical)
	})
	if len(historicals) == 0 {
		return fault.Unavailable.Errorf("no node has the role historical")
	}
	return c.scanAmong(ctx, historicals, req, emit)
}

func (c *Cluster) scanAmong(ctx context.Context, nodes []*clusterv1.Node, req *scanv1.ScanRequest, emit scan.Emit) error {
	fit := c.fittest(nodes)
	var sources []scan.Source
	for i, sections := range divide(req.GetSections(), fit) {
		// With no sections at all one node still runs the plan, so that a faulty one always fails.
		if len(sections) > 0 || i == 0 && len(req.GetSections()) == 0 {
			share := scan.Forward(req)
			share.Sections = sections
			sources = append(sources, func(ctx context.Context, emit scan.Emit) error { return c.scanAt(ctx, fit[i], nodes, share, emit) })
		}
	}
	return scan.Merge(ctx, req.GetPlan(), sources, emit)
}

// scanAt scans at one of the nodes and, if that fails, among the others.
func (c *Cluster) scanAt(ctx context.Context, owner *clusterv1.Node, nodes []*clusterv1.Node, req *scanv1.ScanRequest, emit scan.Emit) error {
	failed := false
	attempt := func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
		if failed {
			return c.scanAmong(ctx, slices.DeleteFunc(slices.Clone(nodes), func(n *clusterv1.Node) bool { return n == owner }), req, emit)
		}
		return c.note(ctx, owner, c.client.Scanner(owner.GetAddress(), peer.Historical).Scan(ctx, req, emit))
	}
	return scan.Retry(ctx, scan.Func(attempt), req, emit, func(err error) bool {
		again := !failed && len(nodes) > 1 && fault.KindOf(err) == fault.Unavailable
		failed = true
		return again
	})
}

// fittest returns the nodes that share the lowest handicap.
func (c *Cluster) fittest(nodes []*clusterv1.Node) (fit []*clusterv1.Node) {
	best := 0
	for _, n := range nodes {
		switch h := c.handicap(n); {
		case len(fit) == 0 || h < best:
			fit, best = append(fit[:0], n), h
		case h == best:
			fit = append(fit, n)
		}
	}
	return fit
}

// divide returns each node's sections, by rendezvous hashing: a section belongs
// to the node with which it hashes highest. A node that joins or leaves thus
// moves only its own share, and the others' caches stay warm.
func divide(sections []*scanv1.Section, nodes []*clusterv1.Node) [][]*scanv1.Section {
	seeds := make([]uint64, len(nodes))
	for i, n := range nodes {
		seeds[i] = xxh3.HashString(n.GetName())
	}
	shares := make([][]*scanv1.Section, len(nodes))
	for _, s := range sections {
		owner, highest := 0, uint64(0)
		for i, seed := range seeds {
			if score := xxh3.HashStringSeed(s.GetKey(), seed+uint64(s.GetIndexOffset())); score > highest {
				owner, highest = i, score
			}
		}
		shares[owner] = append(shares[owner], s)
	}
	return shares
}
