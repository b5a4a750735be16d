package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/catalog/sqlite"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/journal/local"
	"github.com/kerflog/kerf/internal/vfs"
)

// storage is the three places where a node's state lives.
type storage struct {
	journal journal.Journal
	backups journal.Consumer // nil unless the journal is shared
	catalog *catalog.Catalog
	store   blob.Store

	opened []io.Closer
}

// open opens the embedded storage in dir. Call close also after an error.
func (s *storage) open(ctx context.Context, dir string, logger *slog.Logger) error {
	// Logs hold secrets, so other users of the machine stay out.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// The journal comes first, since its lock keeps a second process out of the folder.
	j, err := local.Open(vfs.OS{}, filepath.Join(dir, "journal"), local.Options{Logger: logger})
	if err != nil {
		return fmt.Errorf("open the journal: %w", err)
	}
	s.journal, s.opened = j, append(s.opened, j)

	if s.catalog, err = sqlite.Open(ctx, filepath.Join(dir, "catalog.db"), catalog.Options{Exclusive: true}); err != nil {
		return fmt.Errorf("open the catalog: %w", err)
	}
	s.opened = append(s.opened, s.catalog)

	store, err := blob.OpenDir(vfs.OS{}, filepath.Join(dir, "stripes"))
	if err != nil {
		return fmt.Errorf("open the stripes: %w", err)
	}
	s.store, s.opened = store, append(s.opened, store)
	return nil
}

func (s *storage) close() (err error) {
	for _, part := range slices.Backward(s.opened) {
		err = errors.Join(err, part.Close())
	}
	return err
}
