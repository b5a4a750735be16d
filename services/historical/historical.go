// Package historical scans committed sections.
//
// It holds no state of its own. A request names its sections, which never
// change, so any historical can serve any of them, and all that it keeps is in
// the stripe cache.
package historical

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/stripe"
)

const (
	// maxOpenSections bounds the indexes that a scan holds at once, where its plan allows.
	maxOpenSections = 2048

	// Cached indexes open in well under a microsecond each, so goroutines would
	// only cost time. Opening goes parallel once it proves slower than this.
	slowOpen     = time.Millisecond
	openParallel = 32
)

// Deps is what a historical works with.
type Deps struct {
	Store  blob.Store
	Cache  *stripe.Cache
	Engine *engine.Engine
}

// A Node is a scan.Scanner of the sections that each request names.
type Node struct{ deps Deps }

// New returns a historical.
func New(deps Deps) *Node { return &Node{deps} }

// Scan implements scan.Scanner.
func (n *Node) Scan(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	for _, s := range req.GetSections() {
		if s.GetTenant() != req.GetTenant() {
			return fault.Invalid.Errorf("section %d is not one of tenant %q", s.GetId(), req.GetTenant())
		}
	}
	sections := req.GetSections()
	if req.GetPlan().GetRows() != nil && len(sections) > firstWaveSections {
		return n.scanInWaves(ctx, req, emit)
	}
	// Other results may arrive in any order and overlap, so any split will do.
	for ; len(sections) > maxOpenSections; sections = sections[maxOpenSections:] {
		if err := n.run(ctx, req, sections[:maxOpenSections], emit); err != nil {
			return err
		}
	}
	return n.run(ctx, req, sections, emit)
}

func (n *Node) run(ctx context.Context, req *scanv1.ScanRequest, sections []*scanv1.Section, emit scan.Emit) error {
	opened, err := n.open(ctx, sections)
	if err != nil {
		return err
	}
	in := engine.Input{Datacenter: req.GetDatacenter(), Sections: opened, Versions: make([]int64, len(sections))}
	for i, s := range sections {
		in.Versions[i] = s.GetVersion()
	}
	return n.deps.Engine.Run(ctx, req, in, emit)
}

func (n *Node) open(ctx context.Context, sections []*scanv1.Section) ([]*stripe.Section, error) {
	opened := make([]*stripe.Section, len(sections))
	open := func(ctx context.Context, i int) (err error) {
		source := blob.At(n.deps.Store, sections[i].GetKey())
		opened[i], err = stripe.OpenSection(ctx, n.deps.Cache, source, catalog.SectionInfo(sections[i]))
		return err
	}
	next := 0
	for last := time.Now(); next < len(sections) && time.Since(last) < slowOpen; next++ {
		last = time.Now()
		if err := open(ctx, next); err != nil {
			return nil, err
		}
	}
	if next == len(sections) {
		return opened, nil
	}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(openParallel)
	for i := next; i < len(sections); i++ {
		g.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return open(ctx, i)
		})
	}
	return opened, g.Wait()
}
