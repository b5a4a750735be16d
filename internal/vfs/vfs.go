// Package vfs is the file system as Kerf's storage sees it, so that tests can
// put in its place one that crashes, fails and fills up (see memfs).
//
// The rules are POSIX's. A file's bytes are durable after its Sync, and its
// name after SyncDir of its directory. Until then a crash may keep any part.
package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
)

// ErrLocked reports a lock that another holder has.
var ErrLocked = errors.New("locked by another process")

// An FS is a file system. A missing file is fs.ErrNotExist.
type FS interface {
	// Create opens a file for reading and writing, making it if it is missing.
	// It keeps the contents of one that exists.
	Create(name string) (File, error)
	// Open opens a file for reading.
	Open(name string) (File, error)
	Remove(name string) error
	Rename(from, to string) error
	// Mkdir makes one directory, or fails with fs.ErrExist.
	Mkdir(dir string) error
	// List returns the sorted names in a directory.
	List(dir string) ([]string, error)
	SyncDir(dir string) error
	// Lock makes the file if it is missing and locks it, until the result is
	// closed or the process ends. It does not wait, but fails with ErrLocked.
	Lock(name string) (io.Closer, error)
}

// A File is an open file. It is safe for concurrent use, and stays readable
// when it is renamed or removed.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes the contents durable. After an error, what was written since the
	// last success may be lost even if a later Sync succeeds.
	Sync() error
}

// MkdirAll durably makes a directory and its missing parents.
func MkdirAll(fsys FS, dir string) error {
	parent := filepath.Dir(filepath.Clean(dir))
	err := fsys.Mkdir(dir)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = MkdirAll(fsys, parent); err == nil {
			err = fsys.Mkdir(dir)
		}
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		// Whoever made it may have died before syncing. The parent need not be ours to open.
		if err = fsys.SyncDir(parent); errors.Is(err, fs.ErrPermission) {
			return nil
		}
		return err
	case err != nil:
		return err
	}
	return fsys.SyncDir(parent)
}

// ReadFile returns a file's contents.
func ReadFile(fsys FS, name string) ([]byte, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	n, err := f.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil // it shrank meanwhile
	}
	return data[:n], err
}

// WriteFile durably replaces a file. A crash leaves the old contents or the new.
func WriteFile(fsys FS, name string, data []byte) error {
	temp := name + ".tmp"
	f, err := fsys.Create(temp)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, 0)
	if err = errors.Join(err, f.Truncate(int64(len(data))), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := fsys.Rename(temp, name); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(name))
}
