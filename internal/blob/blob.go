// Package blob is the object store that holds stripes.
//
// An object is written once, under a key that is never used again, and then
// only read in ranges and at last deleted. Which objects count is the catalog's
// business: the store itself is never asked during a query.
package blob

import (
	"context"
	"io"
	"iter"
	"regexp"

	"github.com/kerflog/kerf/internal/fault"
)

var validKey = regexp.MustCompile(`^[\w-][\w.-]*$`)

// CheckKey returns a fault.Invalid error unless key can name an object.
func CheckKey(key string) error {
	if !validKey.MatchString(key) {
		return fault.Invalid.Errorf("%q is not an object key", key)
	}
	return nil
}

// EndsBefore returns the error for a read past an object's end.
func EndsBefore(key string, end int64) error {
	return fault.Corrupt.Errorf("object %s ends before byte %d", key, end)
}

// A Store holds immutable objects. It is safe for concurrent use. A key is a
// file name: letters, digits, '-', '_' and '.', not beginning with a dot.
type Store interface {
	// Create begins an object, which does not exist until the upload is committed.
	Create(ctx context.Context, key string) (Upload, error)
	// ReadAt fills p from an object. A missing object is fault.NotFound, and one
	// that ends too soon is fault.Corrupt.
	ReadAt(ctx context.Context, key string, p []byte, off int64) error
	// Delete removes an object. It is no error if there is none.
	Delete(ctx context.Context, key string) error
	// List yields every object in order of key, and stops after an error.
	List(ctx context.Context) iter.Seq2[Info, error]
}

// Info describes an object.
type Info struct {
	Key  string
	Size int64
}

// An Upload is an object being written. It is staged on the local disk, so that
// realtime can query a stripe while it grows. ReadAt may run alongside Write and
// Commit; other calls must not overlap.
type Upload interface {
	// Write appends. After an error it may be called again, with the bytes that it did not count.
	io.Writer
	// ReaderAt reads what was written, until Close.
	io.ReaderAt
	// Commit makes the object durable and visible, whole. After an error it may or
	// may not exist. If the error is fault.Unavailable, Commit may be called again.
	Commit(ctx context.Context) error
	// Close ends the upload, and discards it if it was not committed.
	io.Closer
}

// An Object is one object of a store, as a source for the stripe reader.
type Object struct {
	store Store
	key   string
}

// At returns the object with the given key.
func At(store Store, key string) Object { return Object{store, key} }

// Key returns the object's key.
func (o Object) Key() string { return o.key }

// ReadAt fills p from the object.
func (o Object) ReadAt(ctx context.Context, p []byte, off int64) error {
	return o.store.ReadAt(ctx, o.key, p, off)
}
