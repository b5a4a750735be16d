// Package logtest holds logs in memory and scans them with the real engine, for the ruler's tests.
package logtest

import (
	"context"
	"sync"
	"time"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/engine"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
)

// Logs is a scanner whose consumption can be paused, as when realtime lags.
type Logs struct {
	engine *engine.Engine

	mu    sync.Mutex
	rows  chunk.Buffer
	stale *chunk.Rows // what had been read, while paused
}

// New returns empty logs.
func New() *Logs { return &Logs{engine: engine.New(engine.Config{Threads: 1})} }

// Push acknowledges an app's line.
func (l *Logs) Push(app string, at time.Time, line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rows.Append(labels.FromStrings(labels.App, app), entry.Entry{Time: at.UnixNano(), Line: line}, entry.Arrival{Offset: int64(l.rows.Len())})
}

// Pause stops or resumes consumption. Meanwhile consistent scans fail, and others lack the new lines.
func (l *Logs) Pause(paused bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !paused {
		l.stale = nil
	} else if l.stale == nil {
		l.stale = l.rows.Snapshot()
	}
}

// Scan runs a plan.
func (l *Logs) Scan(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	l.mu.Lock()
	rows, stale := l.rows.Snapshot(), l.stale
	l.mu.Unlock()
	if stale != nil {
		if rows = stale; req.GetConsistent() {
			return fault.Unavailable.Errorf("realtime is behind")
		}
	}
	return l.engine.Run(ctx, req, engine.Input{Heads: []*chunk.Rows{rows}}, emit)
}
