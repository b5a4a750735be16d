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
	pin := &pinned{engine: n.engine, req: req, input: engine.Input{Datacenter: req.GetDatacenter()}}
	var err error
	pin.tails, err = pinTails(ctx, &n.owner, n.cfg, req, func(ctx context.Context, p *partition.Partition, want *scanv1.TailRequest, scope scan.Scope) (*scanv1.Tail, error) {
		return p.Pin(ctx, want, req.GetTenant(), scope, &pin.input)
	})
	if err != nil {
		return nil, err
	}
	return pin, nil
}

// pinTails calls pin on the partition of each tail that the request names.
func pinTails[R replica](
	ctx context.Context, o *owner[R], cfg Config, req *scanv1.ScanRequest,
	pin func(context.Context, R, *scanv1.TailRequest, scan.Scope) (*scanv1.Tail, error),
) ([]*scanv1.Tail, error) {
	scope, err := scan.ScopeOf(req.GetPlan())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, cfg.CatchUpTimeout, errBehind)
	defer cancel()
	tails := make([]*scanv1.Tail, len(req.GetTails()))
	for i, want := range req.GetTails() {
		err := o.with(ctx, want.GetPartition(), func(r R) (err error) {
			tails[i], err = pin(ctx, r, want, scope)
			return err
		})
		if errors.Is(err, errBehind) {
			return nil, fault.Unavailable.Errorf("partition %d has not caught up with the journal within catch-up-timeout (%s): try again",
				want.GetPartition(), cfg.CatchUpTimeout)
		}
		if err != nil {
			return nil, err
		}
	}
	return tails, nil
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
