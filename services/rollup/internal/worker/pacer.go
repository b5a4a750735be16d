package worker

import (
	"context"
	"slices"
	"time"

	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/journal"
)

const (
	// After this much work the pacer looks whether others want the machine.
	workSlice = 20 * time.Millisecond
	// If so it rests for this many times as long, which leaves rollup a quarter of a core.
	restFactor = 3
	maxRest    = 2 * time.Second
)

// A pacer yields to this process's queries, and to ingest if it is given the journal.
type pacer struct {
	catalog *catalog.Catalog
	journal journal.Watcher

	since time.Time
	ends  []journal.Position
}

func (p *pacer) start() { p.since = time.Now() }

func (p *pacer) yield(ctx context.Context) {
	worked := time.Since(p.since)
	if worked < workSlice {
		return
	}
	if p.ingesting(ctx) || p.catalog.Reading() {
		select {
		case <-time.After(min(restFactor*worked, maxRest)):
		case <-ctx.Done():
		}
	}
	p.start()
}

func (p *pacer) ingesting(ctx context.Context) bool {
	if p.journal == nil {
		return false
	}
	before := p.ends
	p.ends, _ = p.journal.Ends(ctx) // a journal that is down takes nothing in
	return before != nil && !slices.Equal(before, p.ends)
}
