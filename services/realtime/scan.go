package realtime

import (
	"context"
	"errors"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/services/realtime/internal/partition"
)

var errBehind = errors.New("realtime is behind the journal")

// Scan implements scan.Scanner for the tails that the request names. Its first
// response describes them, and is the last if one has a gap.
func (n *Node) Scan(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	p, err := n.Pin(ctx, req)
	if err != nil {
		return err
	}
	defer p.Close()
	gap := scan.HasGap(p.Tails())
	if err := emit(&scanv1.ScanResponse{Tails: p.Tails()}); err != nil || gap {
		return err
	}
	return p.Run(ctx, emit)
}

// Pin implements scan.Pinner.
func (n *Node) Pin(ctx context.Context, req *scanv1.ScanRequest) (scan.Pinned, error) {
	scope, err := scan.ScopeOf(req.GetPlan())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, n.cfg.CatchUpTimeout, errBehind)
	defer cancel()
	pin := &pinned{engine: n.engine, req: req, tails: make([]*scanv1.Tail, len(req.GetTails()))}
	for i, want := range req.GetTails() {
		err := n.with(ctx, want.GetPartition(), func(p *partition.Partition) (err error) {
			pin.tails[i], err = p.Pin(ctx, want, req.GetTenant(), scope, &pin.input)
			return err
		})
		if errors.Is(err, errBehind) {
			return nil, fault.Unavailable.Errorf("partition %d has not caught up with the journal within catch-up-timeout (%s): try again",
				want.GetPartition(), n.cfg.CatchUpTimeout)
		}
		if err != nil {
			return nil, err
		}
	}
	return pin, nil
}

// pinned needs no reference counts: heads are immutable memory, and the sections
// of a draft follow it into the store.
type pinned struct {
	engine *engine.Engine
	req    *scanv1.ScanRequest
	tails  []*scanv1.Tail
	input  engine.Input
}

func (p *pinned) Tails() []*scanv1.Tail { return p.tails }

func (p *pinned) Run(ctx context.Context, emit scan.Emit) error {
	return p.engine.Run(ctx, p.req, p.input, emit)
}

func (p *pinned) Close() { p.input = engine.Input{} }
