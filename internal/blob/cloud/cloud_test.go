package cloud

import (
	"strings"
	"testing"

	_ "gocloud.dev/blob/memblob" // mem://

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/blob/blobtest"
)

func TestSuite(t *testing.T) {
	blobtest.Run(t, func(t *testing.T) blob.Store {
		s, err := Open(t.Context(), "mem://bucket/some/prefix", t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		return s
	})
}

func TestABadURLIsNotQuoted(t *testing.T) {
	for _, url := range []string{"mem://key:hunter2@bucket", "mem://key:hunter2/x@bucket", "mem://bucket?sig=hunter2", "ftp://bucket?sig=hunter2"} {
		if _, err := Open(t.Context(), url, t.TempDir()); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Open gave %v", err)
		}
	}
}
