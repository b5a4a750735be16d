package draft

import (
	"context"
	"fmt"
	"sync"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/fault"
)

const (
	// spillBytes is how much a spool gathers for one write.
	spillBytes = 256 << 10
	// Chunks are spilled after the draft's lock is released. A stripe's indexes come
	// all at once, so past this size Write spills, rather than hold a copy of them.
	maxPendingBytes = 4 << 20
)

// A spool holds a growing stripe: its beginning in an upload and the rest in
// memory. Writing to it never fails, so a full disk stops commits but neither
// sealing nor queries. It is the stripe.Source of the draft's sections.
type spool struct {
	key    string
	store  blob.Store
	create func() (blob.Upload, error)

	uploading sync.Mutex // held to write to the upload; taken before mu

	mu        sync.RWMutex
	upload    blob.Upload // nil until the first spill
	spilled   int64
	pending   []byte // what follows the spilled bytes
	committed bool
	closed    bool
}

func newSpool(ctx context.Context, store blob.Store, key string) *spool {
	return &spool{key: key, store: store, create: func() (blob.Upload, error) { return store.Create(ctx, key) }}
}

func (s *spool) Key() string { return s.key }

func (s *spool) size() int64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.spilled + int64(len(s.pending))
}

func (s *spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	s.pending = append(s.pending, p...)
	large := len(s.pending) >= maxPendingBytes
	s.mu.Unlock()
	if large {
		s.spill()
	}
	return len(p), nil
}

func (s *spool) ReadAt(ctx context.Context, p []byte, off int64) error {
	s.mu.RLock()
	if s.closed && s.committed {
		s.mu.RUnlock()
		return s.store.ReadAt(ctx, s.key, p, off)
	}
	defer s.mu.RUnlock()
	if s.closed {
		return fault.Unavailable.Errorf("the partition was dropped while it was being read: try again")
	}
	if off < 0 || off+int64(len(p)) > s.spilled+int64(len(s.pending)) {
		return fault.Corrupt.Errorf("stripe %s ends before byte %d", s.key, off+int64(len(p)))
	}
	onDisk := min(max(s.spilled-off, 0), int64(len(p)))
	copy(p[onDisk:], s.pending[max(off-s.spilled, 0):])
	if onDisk > 0 {
		if _, err := s.upload.ReadAt(p[:onDisk], off); err != nil {
			return fmt.Errorf("read stripe %s at offset %d: %w", s.key, off, err)
		}
	}
	return nil
}

// spill moves the pending bytes to the upload if they are many and nobody else is at it.
func (s *spool) spill() {
	if s.uploading.TryLock() {
		defer s.uploading.Unlock()
		_ = s.writePending(spillBytes) // they stay in memory, and commit reports the cause
	}
}

// writePending writes the pending bytes if there are at least minBytes. The caller holds uploading.
func (s *spool) writePending(minBytes int) (err error) {
	s.mu.RLock()
	upload, pending := s.upload, s.pending
	s.mu.RUnlock()
	if len(pending) < minBytes {
		return nil
	}
	if upload == nil {
		if upload, err = s.create(); err != nil {
			return err
		}
	}
	n, err := upload.Write(pending)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.upload, s.spilled = upload, s.spilled+int64(n)
	if n > 0 {
		s.pending = append(s.pending[:0], s.pending[n:]...)
	}
	return err
}

// commit makes the stripe an object.
func (s *spool) commit(ctx context.Context) error {
	s.uploading.Lock()
	defer s.uploading.Unlock()
	err := s.writePending(1)
	if err == nil {
		err = s.upload.Commit(ctx)
	}
	if err != nil {
		return fmt.Errorf("store stripe %s: %w", s.key, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.committed = true
	return nil
}

func (s *spool) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed, s.pending = true, nil
	if s.upload == nil {
		return nil
	}
	return s.upload.Close()
}
