package historical

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/scan"
)

// firstWaveSections is how many sections a scan of rows opens before it has seen a row.
const firstWaveSections = 128

// scanInWaves cuts the plan's range into stretches and scans them from the
// requested end, so that the latest lines of half a year open few sections.
// Each wave takes in more sections than the last.
func (n *Node) scanInWaves(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	wave := scan.Forward(req)
	wave.Plan = proto.CloneOf(req.GetPlan())
	plan, rows := wave.GetPlan(), wave.GetPlan().GetRows()
	w := walk{start: plan.GetStart(), end: plan.GetEnd(), forward: rows.GetForward()}
	for size := firstWaveSections; w.start < w.end; size = min(4*size, maxOpenSections) {
		plan.Start, plan.End = w.next(req.GetSections(), size)
		sections := slices.DeleteFunc(slices.Clone(req.GetSections()), func(s *scanv1.Section) bool {
			return s.GetMaxTime() < plan.GetStart() || s.GetMinTime() >= plan.GetEnd()
		})
		var emitted int64
		if err := n.run(ctx, wave, sections, func(r *scanv1.ScanResponse) error {
			emitted += int64(len(r.GetRows()))
			return emit(r)
		}); err != nil {
			return err
		}
		if rows.GetLimit() > 0 {
			if rows.Limit -= emitted; rows.GetLimit() == 0 {
				break
			}
		}
	}
	return nil
}

// A walk is the times [start, end) that are still to be scanned.
type walk struct {
	start, end int64
	forward    bool
}

// next takes the stretch off the walk's near end in which about size more sections come into view.
func (w *walk) next(sections []*scanv1.Section, size int) (start, end int64) {
	var edges []int64 // where the walk first meets a section
	for _, s := range sections {
		edge := s.GetMaxTime()
		if w.forward {
			edge = s.GetMinTime()
		}
		if w.start < edge && edge < w.end-1 {
			edges = append(edges, edge)
		}
	}
	slices.Sort(edges)
	start, end = w.start, w.end
	switch {
	case len(edges) <= size:
		w.start = w.end
	case w.forward:
		end = edges[size]
		w.start = end
	default:
		start = edges[len(edges)-1-size] + 1
		w.end = start
	}
	return start, end
}
