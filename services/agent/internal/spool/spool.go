// Package spool is the agent's memory: the lines that the server has not yet
// acknowledged, and how far each source has been read.
//
// The two are never stored apart. A batch file holds a finished request, with
// its timestamps and idempotency key, together with the positions just past its
// lines. Only a durable batch is sent, and only an acknowledged one moves the
// positions file:
//
//	sources -> Writer -> buffer/N -> Next, send, Ack -> positions
//
// After a crash, then, a line is either in a batch, which is sent again
// unchanged and recognised by the server, or past every saved position, and is
// read again. Damage to either file can only move a position back.
package spool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/kerflog/kerf/internal/notify"
	"github.com/kerflog/kerf/internal/vfs"
)

// blockBytes is what the smallest file costs on disk.
const blockBytes = 4096

// A Spool is an open state directory. One Writer fills it, and one sender
// empties it with Next and Ack.
type Spool struct {
	dir       string
	maxBytes  int64
	log       *slog.Logger
	lock      io.Closer
	acked     *ledger // the sender's
	recovered map[string][]byte
	last      uint64 // the newest batch's sequence; the Writer's
	writeBuf  []byte // the Writer's
	readBuf   []byte // the sender's
	changed   notify.Signal

	mu    sync.Mutex
	queue []queued
	bytes int64
}

type queued struct {
	sequence uint64
	bytes    int64
}

// Open locks a state directory, creating it if need be, and recovers its state.
// Sources are made to wait while the buffer holds maxBytes or more.
func Open(dir string, maxBytes int64, log *slog.Logger) (*Spool, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	// The buffer holds log lines, which other users may not be allowed to read.
	if err := os.MkdirAll(filepath.Join(dir, "buffer"), 0o700); err != nil {
		return nil, fmt.Errorf("create the state directory: %w", err)
	}
	lock, err := vfs.OS{}.Lock(filepath.Join(dir, "lock"))
	if err != nil {
		return nil, fmt.Errorf("open the state directory %s, of which each agent needs its own: %w", dir, err)
	}
	s := &Spool{dir: dir, maxBytes: maxBytes, log: log, lock: lock}
	if s.acked, err = openLedger(filepath.Join(dir, "positions"), log); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	if err := s.recoverBuffer(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// recoverBuffer queues the batches that were not acknowledged, and plays their
// positions over the acknowledged ones.
func (s *Spool) recoverBuffer() error {
	sequences, err := s.listBuffer()
	if err != nil {
		return err
	}
	s.last, s.recovered = s.acked.sequence, maps.Clone(s.acked.positions)
	var damaged []uint64
	for _, sequence := range sequences {
		s.last = sequence
		batch, err := s.read(sequence)
		if errors.Is(err, errDamaged) {
			s.log.Warn("a buffered batch is damaged: reading its lines again, which may repeat later ones", "error", err)
			damaged = append(damaged, sequence)
			continue
		} else if err != nil {
			return err
		}
		// Positions that lie past lost lines must never take effect.
		if len(damaged) == 0 {
			apply(s.recovered, batch.positions)
			s.enqueue(sequence, len(s.readBuf))
		} else if err := s.store(Batch{Request: batch.Request, sequence: sequence}); err != nil {
			return err
		}
	}
	// Removed last: until here, a crash must find the damage again.
	for _, sequence := range damaged {
		if err := os.Remove(s.path(sequence)); err != nil {
			return err
		}
	}
	return nil
}

// listBuffer returns the waiting batches in order, and removes what a crash left behind.
func (s *Spool) listBuffer() ([]uint64, error) {
	entries, err := os.ReadDir(filepath.Join(s.dir, "buffer"))
	if err != nil {
		return nil, err
	}
	var sequences []uint64
	for _, e := range entries {
		sequence, err := strconv.ParseUint(e.Name(), 10, 64)
		if err == nil && sequence > s.acked.sequence {
			sequences = append(sequences, sequence)
		} else if err == nil || filepath.Ext(e.Name()) == ".tmp" {
			if err := os.Remove(filepath.Join(s.dir, "buffer", e.Name())); err != nil {
				return nil, err
			}
		}
	}
	return sequences, nil
}

// Dir returns the directory's absolute path.
func (s *Spool) Dir() string { return s.dir }

// Fresh reports whether the directory had never been used.
func (s *Spool) Fresh() bool { return s.acked.fresh }

// Positions returns where the sources stood when the spool was opened.
func (s *Spool) Positions() map[string][]byte { return s.recovered }

// Size returns the disk space that unacknowledged batches take, and whether that fills the buffer.
func (s *Spool) Size() (bytes int64, full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes, s.bytes >= s.maxBytes
}

// Next waits for the oldest batch that is not acknowledged. It is valid until the next call.
func (s *Spool) Next(ctx context.Context) (Batch, error) {
	var sequence uint64
	err := s.await(ctx, func() bool {
		if len(s.queue) > 0 {
			sequence = s.queue[0].sequence
		}
		return len(s.queue) > 0
	})
	if err != nil {
		return Batch{}, err
	}
	return s.read(sequence)
}

// Ack records that the batch from Next was delivered. After an error it may be called again.
func (s *Spool) Ack(batch Batch) error {
	if err := s.acked.append(batch.sequence, batch.positions); err != nil {
		return err
	}
	if err := os.Remove(s.path(batch.sequence)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	s.update(func() {
		s.bytes -= s.queue[0].bytes
		s.queue = s.queue[1:]
	})
	return nil
}

// Drained waits until every batch is acknowledged.
func (s *Spool) Drained(ctx context.Context) error {
	return s.await(ctx, func() bool { return len(s.queue) == 0 })
}

// Close releases the directory. The Writer and the sender must have stopped.
func (s *Spool) Close() error { return errors.Join(s.acked.close(), s.lock.Close()) }

// store makes a batch durable and hands it to the sender.
func (s *Spool) store(batch Batch) (err error) {
	if s.writeBuf, err = writeBatch(s.writeBuf, s.path(batch.sequence), batch); err != nil {
		return err
	}
	s.last = batch.sequence
	s.enqueue(batch.sequence, len(s.writeBuf))
	return nil
}

func (s *Spool) enqueue(sequence uint64, size int) {
	bytes := int64(size+blockBytes-1) / blockBytes * blockBytes
	s.update(func() {
		s.queue = append(s.queue, queued{sequence, bytes})
		s.bytes += bytes
	})
}

func (s *Spool) read(sequence uint64) (batch Batch, err error) {
	if s.readBuf, err = readFile(s.readBuf, s.path(sequence)); err != nil {
		return Batch{}, err
	}
	if batch, err = decodeBatch(s.readBuf); err != nil {
		return Batch{}, fmt.Errorf("read %s: %w", s.path(sequence), err)
	}
	return batch, nil
}

func (s *Spool) path(sequence uint64) string {
	return filepath.Join(s.dir, "buffer", fmt.Sprintf("%020d", sequence))
}

func (s *Spool) update(change func()) {
	s.mu.Lock()
	change()
	s.mu.Unlock()
	s.changed.Broadcast()
}

// await blocks until ready, which is called under the lock, reports true.
func (s *Spool) await(ctx context.Context, ready func() bool) error {
	return s.changed.Until(ctx, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return ready()
	})
}
