package scan

import (
	"context"

	"google.golang.org/protobuf/proto"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
)

// Retry runs a scan, and runs it again for as long as again approves of the
// error. Wherever an attempt breaks off, emit gets each part of the result once:
// rows resume after the last one that was emitted, and the other results, which
// cannot be taken back, are held until their attempt has succeeded.
func Retry(ctx context.Context, s Scanner, req *scanv1.ScanRequest, emit Emit, again func(error) bool) error {
	if req.GetPlan().GetRows() != nil {
		return retryRows(ctx, s, req, emit, again)
	}
	for {
		held := Held{Account: budget.From(ctx)}
		err := s.Scan(ctx, req, held.Add)
		if err == nil {
			return held.Replay(ctx, emit)
		}
		if held.Drop(); ctx.Err() != nil || !again(err) {
			return err
		}
	}
}

func retryRows(ctx context.Context, s Scanner, req *scanv1.ScanRequest, emit Emit, again func(error) bool) error {
	for {
		var last *planv1.Place
		var emitted int64
		var emitErr error
		err := s.Scan(ctx, req, func(r *scanv1.ScanResponse) error {
			if rows := r.GetRows(); len(rows) > 0 {
				last, emitted = proto.CloneOf(rows[len(rows)-1].GetPlace()), emitted+int64(len(rows))
			}
			emitErr = emit(r)
			return emitErr
		})
		limit := req.GetPlan().GetRows().GetLimit()
		switch {
		case err == nil || emitErr != nil || ctx.Err() != nil:
			return err
		case limit > 0 && emitted >= limit:
			return nil
		case !again(err):
			return err
		case emitted > 0:
			req = proto.CloneOf(req)
			rest := req.GetPlan().GetRows()
			rest.After, rest.Limit = last, max(limit-emitted, 0)
		}
	}
}

// Held is responses that wait to be emitted, charged to a query's account.
type Held struct {
	Account *budget.Account

	responses []*scanv1.ScanResponse
	bytes     int64
}

// Add is an Emit that keeps the response.
func (h *Held) Add(r *scanv1.ScanResponse) error {
	size := int64(proto.Size(r))
	h.responses, h.bytes = append(h.responses, r), h.bytes+size
	return h.Account.Grow(size)
}

// Replay is a Source that emits the responses, once.
func (h *Held) Replay(_ context.Context, emit Emit) error {
	responses := h.responses
	h.Drop() // whoever receives them charges for what it keeps
	for i, r := range responses {
		responses[i] = nil
		if err := emit(r); err != nil {
			return err
		}
	}
	return nil
}

// Drop forgets the responses.
func (h *Held) Drop() {
	h.Account.Shrink(h.bytes)
	h.responses, h.bytes = nil, 0
}
