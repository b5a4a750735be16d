package backup

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
)

// fileBytes is the size at which the next file begins. Space is freed a file at a time.
const fileBytes = 16 << 20

// A spill appends records to nameless files. They are never synced, since the
// journal is the durable copy, so most never leave the page cache.
type spill struct {
	dir  string
	file *file // nil before the first write
	size int64
}

// A file is closed, and so removed, when its writer and its last record have released it.
type file struct {
	*os.File
	users atomic.Int64
}

func (f *file) retain() { f.users.Add(1) }

func (f *file) release() {
	if f.users.Add(-1) == 0 {
		_ = f.Close() // nothing in it is needed
	}
}

// An extent is where a record lies.
type extent struct {
	file *file
	at   int64
	size int
}

// write stores a value. The caller releases the extent's file.
func (s *spill) write(value []byte) (extent, error) {
	if s.file == nil || s.size >= fileBytes {
		if err := s.next(); err != nil {
			return extent{}, fmt.Errorf("start a backup file: %w", err)
		}
	}
	e := extent{s.file, s.size, len(value)}
	if _, err := s.file.WriteAt(value, s.size); err != nil {
		return extent{}, fmt.Errorf("write a backup file: %w", err)
	}
	s.size += int64(len(value))
	s.file.retain()
	return e, nil
}

func (s *spill) next() error {
	f, err := os.CreateTemp(s.dir, ".backup-*")
	if err != nil {
		return err
	}
	if err := os.Remove(f.Name()); err != nil {
		return errors.Join(err, f.Close())
	}
	s.close()
	s.file, s.size = &file{File: f}, 0
	s.file.retain()
	return nil
}

func (s *spill) close() {
	if s.file != nil {
		s.file.release()
	}
}

// read returns the record's bytes, reusing buf.
func (e extent) read(buf []byte) ([]byte, error) {
	buf = slices.Grow(buf[:0], e.size)[:e.size]
	_, err := e.file.ReadAt(buf, e.at)
	return buf, err
}
