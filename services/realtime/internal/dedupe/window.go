// Package dedupe recognises a batch that a partition has taken before.
//
// It goes by the journal's clock and not the process's, so a replay drops
// exactly the batches that the first reading dropped.
package dedupe

import (
	"time"

	"github.com/kerflog/kerf/internal/catalog"
)

// A Window remembers recent batches. It belongs to one goroutine.
type Window struct {
	span   int64
	maxIDs int
	seen   map[[16]byte]struct{}
	queue  []catalog.BatchID // oldest first
}

// New returns a window that remembers a batch for span, but at most the newest maxIDs.
func New(span time.Duration, maxIDs int) *Window {
	return &Window{span: span.Nanoseconds(), maxIDs: maxIDs, seen: map[[16]byte]struct{}{}}
}

// Admit reports whether a batch is new, and remembers it if so.
func (w *Window) Admit(b catalog.BatchID) bool {
	for len(w.queue) > 0 && w.queue[0].Time < b.Time-w.span {
		w.forgetOldest()
	}
	if _, repeat := w.seen[b.ID]; repeat {
		return false
	}
	if len(w.queue) == w.maxIDs {
		w.forgetOldest()
	}
	w.seen[b.ID] = struct{}{}
	w.queue = append(w.queue, b)
	return true
}

func (w *Window) forgetOldest() {
	delete(w.seen, w.queue[0].ID)
	w.queue = w.queue[1:]
}

// Oldest returns the time of the oldest batch that is remembered, or 0.
func (w *Window) Oldest() int64 {
	if len(w.queue) == 0 {
		return 0
	}
	return w.queue[0].Time
}
