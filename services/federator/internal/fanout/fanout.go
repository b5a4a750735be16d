// Package fanout decides what a scan reads, and where.
//
// A row is either in a section or in its partition's tail, and each commit moves
// rows from the one to the other. To see every row once, a scan takes one
// catalog snapshot, reads its sections, and asks realtime for exactly what lies
// past its positions. If a commit came between, realtime no longer has that
// tail and says so, and the scan is planned again before anything is emitted.
package fanout

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/edit"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/scan"
)

const (
	// maxPlans bounds the attempts. The first retry nearly always succeeds; later
	// ones wait for a node that is behind the catalog to start over.
	maxPlans  = 12
	planPause = 2 * time.Millisecond // before the third attempt; it doubles from there
)

// A Planner makes views. It is safe for concurrent use.
type Planner struct {
	Catalog    *catalog.Catalog
	Journal    journal.Watcher
	Realtime   scan.Pinner
	Historical scan.Scanner
	// Consistent makes every view hold all that was acknowledged before it was planned.
	Consistent bool
}

// A View is the fixed set of rows that one scan reads.
type View struct {
	// CompleteUntil is the time before which every acknowledged entry is in the view.
	CompleteUntil int64

	read       catalog.Read
	historical scan.Scanner
	req        *scanv1.ScanRequest
	sections   []*scanv1.Section
	asked      []*scanv1.TailRequest
	pinned     scan.Pinned // nil if no tail was asked for
}

// Plan returns the view for a request. The caller closes it.
func (p *Planner) Plan(ctx context.Context, req *scanv1.ScanRequest) (*View, error) {
	read := p.Catalog.BeginRead()
	v, err := p.plan(ctx, req)
	if err != nil {
		read.End()
		return nil, err
	}
	v.read = read
	return v, nil
}

func (p *Planner) plan(ctx context.Context, req *scanv1.ScanRequest) (*View, error) {
	scope, err := scan.ScopeOf(req.GetPlan())
	if err != nil {
		return nil, err
	}
	began := time.Now().UnixNano()
	consistent := p.Consistent || req.GetConsistent() || len(req.GetPlan().GetArrivals()) > 0
	var ends []journal.Position // nil if the view waits for nothing
	if consistent || len(req.GetWaitFor()) > 0 {
		if ends, err = p.Journal.Ends(ctx); err != nil {
			return nil, err
		}
	}
	snapshot, err := p.Catalog.Snapshot(ctx)
	for attempt := 0; err == nil; attempt++ {
		v := &View{CompleteUntil: began, historical: p.Historical, req: p.withEdits(req, snapshot), asked: p.tails(req.GetPlan(), snapshot, ends)}
		if !consistent {
			waitOnlyFor(req.GetWaitFor(), v.asked)
		}
		if err := v.pin(ctx, p.Realtime, consistent); err != nil {
			return nil, err
		}
		if !scan.HasGap(v.tails()) {
			v.sections = snapshot.Sections(req.GetTenant(), scope)
			return v, nil
		}
		v.unpin()
		if err = pause(ctx, attempt); err == nil {
			snapshot, err = p.Catalog.Refresh(ctx)
		}
	}
	return nil, err
}

// withEdits returns the request for the tiers, with the edits and expiries that its range can see.
func (p *Planner) withEdits(req *scanv1.ScanRequest, snapshot *catalog.Snapshot) *scanv1.ScanRequest {
	req = scan.Forward(req)
	req.Edits = slices.DeleteFunc(snapshot.Edits(req.GetTenant(), p.Catalog.Now()), func(e *planv1.Edit) bool {
		return !edit.Overlaps(e, req.GetPlan().GetStart(), req.GetPlan().GetEnd()-1)
	})
	return req
}

// pause waits after an attempt that met a gap, or gives up.
func pause(ctx context.Context, attempt int) error {
	switch attempt {
	case 0:
		return nil
	case maxPlans - 1:
		return fault.Unavailable.Errorf("realtime and the catalog disagree on where the recent logs begin: try again")
	}
	select {
	case <-time.After(planPause << (attempt - 1)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// tails returns the tails that may hold rows which the snapshot lacks.
func (p *Planner) tails(plan *planv1.Plan, snapshot *catalog.Snapshot, ends []journal.Position) (asked []*scanv1.TailRequest) {
	partitions := len(ends)
	if ends == nil {
		partitions = p.Journal.Partitions()
	}
	for id := range uint32(partitions) {
		start := snapshot.Position(id)
		if ends != nil && (start.Same(ends[id]) || ends[id].Offset == 0) || !mayArrive(plan, id) {
			continue
		}
		tail := &scanv1.TailRequest{Partition: id, Start: scan.PositionMessage(start)}
		if ends != nil {
			tail.WaitFor = scan.PositionMessage(ends[id])
		}
		asked = append(asked, tail)
	}
	return asked
}

// waitOnlyFor lowers the waits for the journal's ends to those for a push.
func waitOnlyFor(mark journal.Mark, tails []*scanv1.TailRequest) {
	for _, tail := range tails {
		if end := tail.GetWaitFor(); end != nil {
			end.Offset = min(end.GetOffset(), mark[tail.GetPartition()])
		}
	}
}

// mayArrive reports whether a plan sees rows of a partition.
func mayArrive(plan *planv1.Plan, partition uint32) bool {
	return len(plan.GetArrivals()) == 0 ||
		slices.ContainsFunc(plan.GetArrivals(), func(r *planv1.ArrivalRange) bool { return r.GetPartition() == partition })
}

func (v *View) pin(ctx context.Context, realtime scan.Pinner, consistent bool) (err error) {
	if len(v.asked) == 0 {
		return nil
	}
	req := scan.Forward(v.req)
	req.Tails = v.asked
	if v.pinned, err = realtime.Pin(ctx, req); err != nil || consistent {
		return err
	}
	for _, tail := range v.tails() {
		v.CompleteUntil = min(v.CompleteUntil, max(tail.GetCompleteUntil(), 1)) // 0 would read as unset
	}
	return nil
}

func (v *View) tails() []*scanv1.Tail {
	if v.pinned == nil {
		return nil
	}
	return v.pinned.Tails()
}

func hasRows(tail *scanv1.Tail) bool { return tail.GetChanged() > 0 }

// Data names the view's rows: a request gives equal results on views with equal
// data. Pushes and commits that the plan cannot see do not change it.
func (v *View) Data() []byte {
	data := binary.AppendUvarint(make([]byte, 0, 64+8*len(v.sections)), uint64(len(v.sections)))
	for _, s := range v.sections {
		data = binary.AppendVarint(data, s.GetId())
	}
	data = binary.AppendUvarint(data, uint64(len(v.req.GetEdits())))
	for _, e := range v.req.GetEdits() {
		data = binary.AppendUvarint(data, uint64(proto.Size(e)))
		data, _ = proto.MarshalOptions{Deterministic: true}.MarshalAppend(data, e) // it was read from the same encoding
	}
	for i, tail := range v.tails() {
		if start := v.asked[i].GetStart(); hasRows(tail) {
			for _, n := range []int64{int64(tail.GetPartition()), start.GetOffset(), tail.GetChanged(), int64(len(start.GetTopic()))} {
				data = binary.AppendVarint(data, n)
			}
			data = append(data, start.GetTopic()...)
		}
	}
	return data
}

// Run scans the view, at most once.
func (v *View) Run(ctx context.Context, emit scan.Emit) error {
	var sources []scan.Source
	if slices.ContainsFunc(v.tails(), hasRows) {
		sources = append(sources, v.pinned.Run)
	}
	// With no data at all the plan still runs, so that a faulty one always fails.
	if len(v.sections) > 0 || len(sources) == 0 {
		req := scan.Forward(v.req)
		req.Sections = v.sections
		sources = append(sources, func(ctx context.Context, emit scan.Emit) error { return v.historical.Scan(ctx, req, emit) })
	}
	return scan.Merge(ctx, v.req.GetPlan(), sources, emit)
}

// Close releases the view's rows.
func (v *View) Close() {
	v.unpin()
	v.read.End()
}

func (v *View) unpin() {
	if v.pinned != nil {
		v.pinned.Close()
	}
}
