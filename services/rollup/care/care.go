// Package care backs up, restores, verifies and rebuilds a Kerf's storage.
//
// It works on the catalog and the store themselves, not through a server, so it
// serves when none can start. It is also safe beside running ones: stripes never
// change, and one that vanishes meanwhile has been replaced in the catalog.
package care

import (
	"context"
	"errors"
	"io"
	"strings"

	manifestv1 "github.com/kerflog/kerf/gen/kerf/manifest/v1"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/services/rollup/internal/manifest"
)

// copyBytes is the size of one read of an object that is being copied.
const copyBytes = 8 << 20

// Storage is a catalog with its store.
type Storage struct {
	Catalog *catalog.Catalog
	Store   blob.Store
}

// A Summary counts what a catalog lists.
type Summary struct{ Stripes, Lines, Bytes int64 }

func summarize(m *manifestv1.Manifest) (s Summary) {
	for _, stripe := range m.GetStripes() {
		s.Stripes, s.Bytes = s.Stripes+1, s.Bytes+stripe.GetSize()
		for _, section := range stripe.GetSections() {
			s.Lines += section.GetRows()
		}
	}
	return s
}

// A listing is a store's objects in order of key.
type listing []blob.Info

func list(ctx context.Context, store blob.Store) (l listing, _ error) {
	for info, err := range store.List(ctx) {
		if err != nil {
			return nil, err
		}
		l = append(l, info)
	}
	return l, nil
}

func (l listing) sizes() map[string]int64 {
	sizes := make(map[string]int64, len(l))
	for _, info := range l {
		sizes[info.Key] = info.Size
	}
	return sizes
}

func (l listing) withPrefix(prefix string) (found listing) {
	for _, info := range l {
		if strings.HasPrefix(info.Key, prefix) {
			found = append(found, info)
		}
	}
	return found
}

// copyStripe writes a whole stripe to another store, or nothing.
func copyStripe(ctx context.Context, from, to blob.Store, s *manifestv1.Stripe) (err error) {
	upload, err := to.Create(ctx, s.GetKey())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, upload.Close()) }()
	if err := copyBytesOf(ctx, from, s, upload); err != nil {
		return err
	}
	return upload.Commit(ctx)
}

func copyBytesOf(ctx context.Context, from blob.Store, s *manifestv1.Stripe, to io.Writer) error {
	buffer := make([]byte, min(copyBytes, s.GetSize()))
	for off := int64(0); off < s.GetSize(); off += copyBytes {
		part := buffer[:min(copyBytes, s.GetSize()-off)]
		if err := errors.Join(ctx.Err(), from.ReadAt(ctx, s.GetKey(), part, off)); err != nil {
			return err
		}
		if _, err := to.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// replaced reports whether the catalog no longer lists a stripe as live.
func (s Storage) replaced(ctx context.Context, key string) bool {
	objects, err := s.Catalog.Objects(ctx)
	return err == nil && !objects[key].Live
}

// checkEmpty refuses a catalog in use before any work is done for it.
func (s Storage) checkEmpty(ctx context.Context) error {
	snapshot, err := s.Catalog.Refresh(ctx)
	if err == nil && len(snapshot.Tenants()) > 0 {
		return catalog.ErrNotEmpty
	}
	return err
}

// load fills the catalog, and leaves a manifest of it in the store.
func (s Storage) load(ctx context.Context, m *manifestv1.Manifest) error {
	if err := s.Catalog.Load(ctx, m); err != nil {
		return err
	}
	return (&manifest.Keeper{Catalog: s.Catalog, Store: s.Store}).Save(ctx)
}
