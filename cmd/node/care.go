package node

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/blob/cloud"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/vfs"
	"github.com/kerflog/kerf/services/rollup/care"
)

// Place says where a server keeps its logs, for the commands that work on them directly.
type Place struct {
	DataDir string `name:"data-dir" env:"KERF_DATA_DIR" default:"data" placeholder:"DIR" help:"The server's data folder."`
	Catalog string `name:"catalog" env:"KERF_CATALOG" placeholder:"URL" help:"The server's --catalog, if it has one."`
	Store   string `name:"store" env:"KERF_STORE" placeholder:"URL" help:"The server's --store, if it has one."`
}

func (p Place) catalogPlace() string {
	return cmp.Or(p.Catalog, filepath.Join(p.DataDir, "catalog.db"))
}
func (p Place) storePlace() string { return cmp.Or(p.Store, filepath.Join(p.DataDir, "stripes")) }

// RequireCatalog refuses a place without one, which opening would silently create.
func (p Place) RequireCatalog() error { return require(p.catalogPlace()) }

// RequireStore is RequireCatalog for the store.
func (p Place) RequireStore() error { return require(p.storePlace()) }

func require(place string) error {
	if isURL(place) {
		return nil
	}
	if _, err := os.Stat(place); err != nil {
		return fault.Invalid.Errorf("%w: give --data-dir, --catalog and --store as the server has them", err)
	}
	return nil
}

// Use opens the catalog and the store for a call. It takes no lock and no
// journal, so a server may be running, and it reads a bucket past any cache.
func (p Place) Use(ctx context.Context, use func(care.Storage) error) (err error) {
	if err := os.MkdirAll(p.DataDir, 0o700); err != nil {
		return err
	}
	var s storage
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.openCatalog(ctx, p.DataDir, p.catalogPlace()); err != nil {
		return err
	}
	return p.UseStore(ctx, p.storePlace(), func(store blob.Store) error { return use(care.Storage{Catalog: s.catalog, Store: store}) })
}

// UseStore opens a folder or a bucket for a call.
func (p Place) UseStore(ctx context.Context, place string, use func(blob.Store) error) error {
	if isURL(place) {
		bucket, err := cloud.Open(ctx, place, filepath.Join(p.DataDir, "uploads"))
		if err != nil {
			return err
		}
		return errors.Join(use(bucket), bucket.Close())
	}
	if err := os.MkdirAll(place, 0o700); err != nil {
		return err
	}
	dir, err := blob.OpenDir(vfs.OS{}, place)
	if err != nil {
		return err
	}
	return errors.Join(use(dir), dir.Close())
}
