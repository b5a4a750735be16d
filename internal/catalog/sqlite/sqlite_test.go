package sqlite

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/catalog/catalogtest"
)

func TestSuite(t *testing.T) {
	catalogtest.Run(t, func(t *testing.T) catalogtest.Opener {
		path := filepath.Join(t.TempDir(), "catalog.db")
		return func(opts catalog.Options) (*catalog.Catalog, error) { return Open(t.Context(), path, opts) }
	})
}

func TestANewerSchemaIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?name#%20.db")
	db, err := open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := os.Stat(path); err != nil {
		t.Fatal(err)
	}
	if _, err := db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), path, catalog.Options{}); err == nil || !strings.Contains(err.Error(), "upgrade Kerf") {
		t.Fatalf("Open gave %v", err)
	}
}
