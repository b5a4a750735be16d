package postgres

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kerflog/kerf/internal/catalog"
)

// The suite runs on a real server in test/backends. Without one, this holds the
// schema to the one on which SQLite passes it.
func TestTheSchemaIsSQLites(t *testing.T) {
	dialect := strings.NewReplacer(` COLLATE "C"`, "", "BYTEA", "BLOB", "INTEGER", "BIGINT")
	words := func(fsys fs.FS) (all []string) {
		names, _ := fs.Glob(fsys, "migrations/*.sql")
		for _, name := range names {
			text, err := fs.ReadFile(fsys, name)
			if err != nil {
				t.Fatal(err)
			}
			all = append(append(all, name), strings.Fields(dialect.Replace(string(text)))...)
		}
		return all
	}
	if got, want := words(embedded), words(os.DirFS("../sqlite")); len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("the migrations differ in more than their types:\n%s\n%s", got, want)
	}
}

func TestABrokenURLIsNotQuoted(t *testing.T) {
	for _, url := range []string{"postgres://kerf:hun/ter2@127.0.0.1/kerf", "postgres://kerf:hun%ter2@127.0.0.1", "postgres://127.0.0.1:x/?password=hunter2"} {
		if _, err := Open(t.Context(), url, catalog.Options{}); err == nil || strings.Contains(err.Error(), "hun") || strings.Contains(err.Error(), "ter2") {
			t.Errorf("Open gave %v", err)
		}
	}
}
