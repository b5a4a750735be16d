package blob_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/blob/blobtest"
	"github.com/kerflog/kerf/internal/vfs"
	"github.com/kerflog/kerf/internal/vfs/memfs"
)

func open(t *testing.T, fsys vfs.FS, dir string) *blob.Dir {
	t.Helper()
	d, err := blob.OpenDir(fsys, dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() })
	return d
}

func TestDir(t *testing.T) {
	blobtest.Run(t, func(t *testing.T) blob.Store { return open(t, vfs.OS{}, t.TempDir()) })
}

func TestACrashKeepsObjectsAndDropsUploads(t *testing.T) {
	for seed := range uint64(20) {
		fsys := memfs.New()
		d := open(t, fsys, "/data/store")
		u, err := d.Create(t.Context(), "unfinished")
		if err != nil {
			t.Fatal(err)
		}
		_, _ = u.Write([]byte("staged"))
		blobtest.Put(t, d, "whole", []byte("kept"))
		open(t, fsys, "/data/store") // another process leaves a live upload alone
		if used := fsys.Used("/"); used != 10 {
			t.Fatalf("%d bytes before the crash, want 10", used)
		}

		fsys = fsys.Crash(rand.New(rand.NewPCG(seed, 0)))
		got := make([]byte, 4)
		if err := open(t, fsys, "/data/store").ReadAt(t.Context(), "whole", got, 0); err != nil || string(got) != "kept" || fsys.Used("/") != 4 {
			t.Fatalf("seed %d: read %q, %v, with %d bytes in use", seed, got, err, fsys.Used("/"))
		}
	}
}

func TestMoreObjectsThanOpenFiles(t *testing.T) {
	d := open(t, memfs.New(), "/store")
	for i := range 600 {
		blobtest.Put(t, d, fmt.Sprint(i), []byte{byte(i)})
	}
	for i := range 1200 {
		got := []byte{0}
		if err := d.ReadAt(t.Context(), fmt.Sprint(i%600), got, 0); err != nil || got[0] != byte(i%600) {
			t.Fatalf("object %d reads %v, %v", i%600, got, err)
		}
	}
}
