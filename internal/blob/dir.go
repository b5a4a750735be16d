package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path/filepath"
	"strings"
	"sync"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/vfs"
)

const (
	// stagedPrefix marks the file of an upload. No key begins with it.
	stagedPrefix = ".upload-"
	// maxOpenFiles bounds the descriptors kept open between reads.
	maxOpenFiles = 256
)

// A Dir is a Store in a directory. An upload is staged beside its final name,
// so that committing it copies nothing.
type Dir struct {
	fs  vfs.FS
	dir string

	mu    sync.RWMutex // read-locked while a file is in use
	files map[string]vfs.File
}

// OpenDir opens or creates a store, and removes the uploads of dead processes.
func OpenDir(fsys vfs.FS, dir string) (*Dir, error) {
	d := &Dir{fs: fsys, dir: dir, files: map[string]vfs.File{}}
	if err := d.prepare(); err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	return d, nil
}

func (d *Dir) prepare() error {
	if err := vfs.MkdirAll(d.fs, d.dir); err != nil {
		return err
	}
	names, err := d.fs.List(d.dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !strings.HasPrefix(name, stagedPrefix) {
			continue
		}
		path := filepath.Join(d.dir, name)
		lock, err := d.fs.Lock(path)
		if err == nil {
			err = errors.Join(d.fs.Remove(path), lock.Close())
		}
		if err != nil && !errors.Is(err, vfs.ErrLocked) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Close closes the files that reads left open.
func (d *Dir) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key := range d.files {
		d.forget(key)
	}
	return nil
}

// forget closes an object's file, if it is open. The caller holds mu.
func (d *Dir) forget(key string) {
	if f := d.files[key]; f != nil {
		_ = f.Close() // it was only read
		delete(d.files, key)
	}
}

func (d *Dir) path(key string) (string, error) {
	return filepath.Join(d.dir, key), CheckKey(key)
}

// ReadAt implements Store.
func (d *Dir) ReadAt(_ context.Context, key string, p []byte, off int64) error {
	switch err := d.readAt(key, p, off); {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fault.NotFound.Errorf("object %s is missing from %s", key, d.dir)
	case errors.Is(err, io.EOF):
		return EndsBefore(key, off+int64(len(p)))
	default:
		return fmt.Errorf("read object %s at offset %d: %w", key, off, err)
	}
}

func (d *Dir) readAt(key string, p []byte, off int64) error {
	for {
		d.mu.RLock()
		if f := d.files[key]; f != nil {
			_, err := f.ReadAt(p, off)
			d.mu.RUnlock()
			return err
		}
		d.mu.RUnlock()
		if err := d.open(key); err != nil {
			return err
		}
	}
}

// open adds an object's file to the open ones, in place of a random one if they are too many.
func (d *Dir) open(key string) error {
	path, err := d.path(key)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files[key] != nil {
		return nil
	}
	f, err := d.fs.Open(path)
	if err != nil {
		return err
	}
	for other := range d.files {
		if len(d.files) < maxOpenFiles {
			break
		}
		d.forget(other)
	}
	d.files[key] = f
	return nil
}

// Delete implements Store.
func (d *Dir) Delete(_ context.Context, key string) error {
	path, err := d.path(key)
	if err != nil {
		return err
	}
	if err := d.fs.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("delete object %s: %w", key, err)
	}
	d.mu.Lock()
	d.forget(key)
	d.mu.Unlock()
	return d.fs.SyncDir(d.dir)
}

// List implements Store.
func (d *Dir) List(context.Context) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		names, err := d.fs.List(d.dir)
		if err != nil {
			yield(Info{}, fmt.Errorf("list objects: %w", err))
			return
		}
		for _, key := range names {
			if CheckKey(key) != nil {
				continue
			}
			size, err := d.size(key)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if !yield(Info{key, size}, err) || err != nil {
				return
			}
		}
	}
}

func (d *Dir) size(key string) (int64, error) {
	f, err := d.fs.Open(filepath.Join(d.dir, key))
	if err != nil {
		return 0, err
	}
	size, err := f.Size()
	return size, errors.Join(err, f.Close())
}

// Create implements Store.
func (d *Dir) Create(_ context.Context, key string) (Upload, error) {
	final, err := d.path(key)
	if err != nil {
		return nil, err
	}
	u := &dirUpload{fs: d.fs, staged: filepath.Join(d.dir, stagedPrefix+key), final: final}
	// The lock tells another process's OpenDir that the upload is alive.
	if u.lock, err = d.fs.Lock(u.staged); err != nil {
		return nil, fault.Unavailable.Errorf("create object %s: %w", key, err)
	}
	if u.file, err = d.fs.Create(u.staged); err != nil {
		return nil, fault.Unavailable.Errorf("create object %s: %w", key, errors.Join(err, u.lock.Close()))
	}
	return u, nil
}

type dirUpload struct {
	fs            vfs.FS
	staged, final string
	lock          io.Closer
	file          vfs.File
	size          int64
	renamed       bool
}

func (u *dirUpload) Write(p []byte) (int, error) {
	n, err := u.file.WriteAt(p, u.size)
	u.size += int64(n)
	return n, fault.Unavailable.Wrap(err)
}

func (u *dirUpload) ReadAt(p []byte, off int64) (int, error) { return u.file.ReadAt(p, off) }

func (u *dirUpload) Commit(context.Context) error {
	if !u.renamed {
		// A failed fsync may have dropped the bytes, so it is not worth a retry.
		if err := u.file.Sync(); err != nil {
			return err
		}
		switch err := u.fs.Rename(u.staged, u.final); {
		case errors.Is(err, fs.ErrNotExist):
			return err
		case err != nil:
			return fault.Unavailable.Wrap(err)
		}
		u.renamed = true
	}
	return fault.Unavailable.Wrap(u.fs.SyncDir(filepath.Dir(u.final)))
}

func (u *dirUpload) Close() error {
	err := u.file.Close()
	if !u.renamed {
		err = errors.Join(err, u.fs.Remove(u.staged))
	}
	return errors.Join(err, u.lock.Close())
}
