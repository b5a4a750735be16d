package spool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
)

// A Writer gathers the sources' entries and positions into batches. It is safe
// for concurrent use.
type Writer struct {
	spool      *Spool
	batchBytes int
	entries    atomic.Int64

	mu       sync.Mutex
	tx       Tx
	sealed   Batch // the last one to be ended
	storing  sync.WaitGroup
	storeErr error // why sealed is not on disk; valid after storing.Wait
	failed   bool  // the open batch cannot be ended
	warnedAt time.Time
}

// A Tx takes entries, and the positions past them, into one batch.
type Tx struct {
	request   *request
	positions map[string][]byte
	maxLine   int
	entries   int64
	clock     int64
}

// NewWriter returns the spool's writer, which ends a batch at about
// batchBytes before compression. maxLine is the longest line that the receiver takes.
func NewWriter(s *Spool, batchBytes, maxLine int) *Writer {
	tx := Tx{request: newRequest(), positions: map[string][]byte{}, maxLine: maxLine}
	return &Writer{spool: s, batchBytes: batchBytes, tx: tx}
}

// Add copies an entry into the batch. A line that the receiver would refuse goes in pieces.
func (tx *Tx) Add(stream labels.Set, e entry.Entry) {
	for len(e.Line) > tx.maxLine {
		cut := tx.maxLine
		for cut > tx.maxLine-utf8.UTFMax && !utf8.RuneStart(e.Line[cut]) {
			cut--
		}
		tx.Add(stream, entry.Entry{Time: e.Time, Line: e.Line[:cut], Metadata: e.Metadata})
		e.Line = e.Line[cut:]
	}
	tx.request.add(stream, e)
	tx.entries++
}

// SetPosition notes where a source stands, and keeps value. An empty one forgets the key.
func (tx *Tx) SetPosition(key string, value []byte) { tx.positions[key] = value }

// Now returns the time for a line that has none of its own. It rises with each
// call, so lines come back in the order in which they were read.
func (tx *Tx) Now() int64 {
	tx.clock++
	return tx.clock
}

// Write waits for room in the buffer and calls fill. What one call adds
// survives a crash wholly or not at all. It fails only if ctx ends, and then
// fill has not run.
func (w *Writer) Write(ctx context.Context, fill func(*Tx)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.awaitRoom(ctx); err != nil {
		return err
	}
	w.write(fill)
	return nil
}

// Force is Write without the wait, for a little that could not be read again.
func (w *Writer) Force(fill func(*Tx)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.write(fill)
}

func (w *Writer) write(fill func(*Tx)) {
	w.tx.clock = max(w.tx.clock, time.Now().UnixNano())
	fill(&w.tx)
	w.entries.Store(w.tx.entries)
	if w.tx.request.bytes >= w.batchBytes {
		w.trySeal()
	}
}

// Entries returns how many entries were added since the start.
func (w *Writer) Entries() int64 { return w.entries.Load() }

// Run ends the open batch at each interval, until ctx ends.
func (w *Writer) Run(ctx context.Context, interval time.Duration) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			w.mu.Lock()
			w.trySeal()
			w.mu.Unlock()
		}
	}
}

// Flush makes the open batch durable, even if the buffer is full.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.seal(); err != nil {
		return err
	}
	return w.awaitStored()
}

// awaitRoom holds the sources back while the buffer is at its limit or its disk fails.
func (w *Writer) awaitRoom(ctx context.Context) error {
	for w.failed {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
			w.trySeal()
		}
	}
	s := w.spool
	if bytes, full := s.Size(); full {
		w.warn("the buffer is full: reading has stopped until the server takes some of it", "bytes", bytes)
		return s.await(ctx, func() bool { return s.bytes < s.maxBytes })
	}
	return ctx.Err()
}

func (w *Writer) trySeal() {
	err := w.seal()
	if w.failed = err != nil; w.failed {
		w.warn("the buffer cannot be written: reading has stopped until it can", "error", err)
	}
}

// seal ends the open batch. It is written and synced while the next one fills.
func (w *Writer) seal() error {
	request, err := w.tx.request.finish()
	if err = errors.Join(err, w.awaitStored()); err != nil || request == nil && len(w.tx.positions) == 0 {
		return err
	}
	w.sealed = Batch{append(w.sealed.Request[:0], request...), w.spool.last + 1, positionList(w.tx.positions)}
	w.tx.request.reset()
	clear(w.tx.positions)
	w.storing.Go(func() { w.storeErr = w.spool.store(w.sealed) })
	return nil
}

// awaitStored returns once the sealed batch is durable, trying again if that failed.
func (w *Writer) awaitStored() error {
	if w.storing.Wait(); w.storeErr == nil {
		return nil
	}
	if w.storeErr = w.spool.store(w.sealed); w.storeErr != nil {
		return fmt.Errorf("buffer a batch: %w", w.storeErr)
	}
	return nil
}

// warn logs once a minute at most: a slow server fills the buffer again after every batch.
func (w *Writer) warn(message string, args ...any) {
	if time.Since(w.warnedAt) >= time.Minute {
		w.warnedAt = time.Now()
		w.spool.log.Warn(message, args...)
	}
}
