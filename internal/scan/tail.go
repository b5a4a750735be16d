package scan

import (
	"context"
	"slices"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/journal"
)

// A Pinner serves the tails of partitions: the rows that are not yet in the
// catalog. Pinning is the first step of realtime's Scan, and between processes
// it is that stream's first response. The caller looks at what was pinned
// before any work is done, and may plan again or use a cached result instead.
type Pinner interface {
	// Pin fixes the rows of req.Tails that the scan will see.
	Pin(ctx context.Context, req *scanv1.ScanRequest) (Pinned, error)
}

// Pinned is a scan whose rows are fixed.
type Pinned interface {
	// Tails describes each requested tail, in the order of the request.
	Tails() []*scanv1.Tail
	// Run runs the scan, at most once, and not if a tail has a gap.
	Run(ctx context.Context, emit Emit) error
	// Close releases the rows.
	Close()
}

// HasGap reports whether any tail does not begin where it was asked to.
func HasGap(tails []*scanv1.Tail) bool { return slices.ContainsFunc(tails, (*scanv1.Tail).GetGap) }

// PositionMessage returns the message for a position.
func PositionMessage(p journal.Position) *scanv1.Position {
	return &scanv1.Position{Topic: p.Topic, Offset: p.Offset}
}

// PositionOf reads a position from its message.
func PositionOf(m *scanv1.Position) journal.Position {
	return journal.Position{Topic: m.GetTopic(), Offset: m.GetOffset()}
}
