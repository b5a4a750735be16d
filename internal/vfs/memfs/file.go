package memfs

import (
	"io"
	"io/fs"
	"syscall"
)

// A file is an open handle on a node.
type file struct {
	fs     *FS
	name   string
	node   *node
	closed bool
}

// usable reports why the file cannot be used. The caller holds the lock.
func (f *file) usable() error {
	switch {
	case f.fs.crashed:
		return ErrCrashed
	case f.closed:
		return fs.ErrClosed
	}
	return nil
}

func (f *file) ReadAt(p []byte, off int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if err := f.usable(); err != nil {
		return 0, err
	}
	n := copy(p, f.node.data[min(off, int64(len(f.node.data))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) WriteAt(p []byte, off int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if err := f.usable(); err != nil {
		return 0, err
	}
	err := f.fs.admit(Write, f.name)
	if err != nil {
		p = p[:len(p)/2]
	}
	size := int64(len(f.node.data))
	if free := max(f.fs.capacity-f.fs.used("/"), 0); off+int64(len(p))-size > free {
		p, err = p[:max(size+free-off, 0)], &fs.PathError{Op: "write", Path: f.name, Err: syscall.ENOSPC}
	}
	f.node.resize(max(size, off+int64(len(p))))
	return copy(f.node.data[off:], p), err
}

func (n *node) resize(size int64) {
	n.data = append(n.data, make([]byte, max(size-int64(len(n.data)), 0))...)[:size]
}

// change runs apply if the operation is admitted.
func (f *file) change(op Op, apply func()) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if err := f.usable(); err != nil {
		return err
	}
	if err := f.fs.admit(op, f.name); err != nil {
		return err
	}
	apply()
	return nil
}

func (f *file) Truncate(size int64) error {
	return f.change(Truncate, func() { f.node.resize(size) })
}

func (f *file) Sync() error {
	return f.change(Sync, func() { f.node.synced = append(f.node.synced[:0], f.node.data...) })
}

func (f *file) Size() (int64, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if err := f.usable(); err != nil {
		return 0, err
	}
	return int64(len(f.node.data)), nil
}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	err := f.usable()
	f.closed = true
	return err
}
