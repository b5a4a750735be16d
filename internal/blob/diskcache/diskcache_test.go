package diskcache

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	_ "gocloud.dev/blob/memblob" // mem://

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/blob/blobtest"
	"github.com/kerflog/kerf/internal/blob/cloud"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/vfs"
	"github.com/kerflog/kerf/internal/vfs/memfs"
)

// An origin counts its requests, and lets a test hold them up or fail them.
type origin struct {
	*cloud.Store
	requests atomic.Int64
	before   func(ctx context.Context, request int64) error
}

func (o *origin) ReadUpTo(ctx context.Context, key string, p []byte, off int64) (int, error) {
	if n := o.requests.Add(1); o.before != nil {
		if err := o.before(ctx, n); err != nil {
			return 0, err
		}
	}
	return o.Store.ReadUpTo(ctx, key, p, off)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// data is the object "a" of every origin.
var data = func() []byte {
	b := make([]byte, 40*blockBytes+123)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

func emptyOrigin(t *testing.T) *origin {
	store, err := cloud.Open(t.Context(), "mem://", t.TempDir())
	check(t, err)
	return &origin{Store: store}
}

func newOrigin(t *testing.T) *origin {
	o := emptyOrigin(t)
	blobtest.Put(t, o, "a", data)
	return o
}

func open(t *testing.T, o Origin, fsys vfs.FS, blocks int64) *Cache {
	c, err := Open(o, Options{FS: fsys, Dir: "/cache", MaxBytes: blocks * (blockBytes + entryBytes)})
	check(t, err)
	t.Cleanup(func() { _ = c.Close() }) // its file system may have crashed
	return c
}

func read(t *testing.T, c *Cache, from, to int) {
	t.Helper()
	got := make([]byte, to-from)
	if err := c.ReadAt(t.Context(), "a", got, int64(from)); err != nil || !bytes.Equal(got, data[from:to]) {
		t.Errorf("bytes %d to %d differ: %v", from, to, err)
	}
}

func (o *origin) want(t *testing.T, requests int64) {
	t.Helper()
	if got := o.requests.Swap(0); got != requests {
		t.Errorf("%d requests were made, want %d", got, requests)
	}
}

func TestSuite(t *testing.T) {
	for _, blocks := range []int64{1, 100} {
		blobtest.Run(t, func(t *testing.T) blob.Store { return open(t, emptyOrigin(t), memfs.New(), blocks) })
	}
}

// Tests that count requests run on a fake clock, where none is slow enough to be hedged.
func TestRunsAreMergedAndOutlastTheProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, fsys := newOrigin(t), memfs.New()
		c := open(t, o, fsys, 100)
		read(t, c, 5*blockBytes+1, 5*blockBytes+2)
		read(t, c, 5*blockBytes, 6*blockBytes)
		o.want(t, 1)
		read(t, c, 1, len(data))
		o.want(t, 3) // the run before that block, and the long one after it in two
		read(t, open(t, o, fsys.Kill(), 100), 0, len(data))
		o.want(t, 0)
	})
}

func TestAWalkIsReadAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOrigin(t)
		c := open(t, o, memfs.New(), 100)
		for from := 0; from < len(data); from += blockBytes {
			read(t, c, from, min(from+blockBytes, len(data)))
		}
		o.want(t, 8) // of 1, 1, 1, 3, 6, 12, 16 and 1 blocks
	})
}

func TestReadersShareARequestThatOutlivesTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, release := newOrigin(t), make(chan struct{})
		o.before = func(context.Context, int64) error { <-release; return nil }
		c := open(t, o, memfs.New(), 100)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := c.ReadAt(ctx, "a", make([]byte, 9), 0); !errors.Is(err, context.Canceled) {
			t.Errorf("a read that gave up returned %v", err)
		}
		var readers sync.WaitGroup
		for i := range 8 {
			readers.Go(func() { read(t, c, i, i+100) })
		}
		synctest.Wait()
		close(release)
		readers.Wait()
		o.want(t, 1)
	})
}

func TestASlowRequestIsRepeatedAndAFailureIsNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOrigin(t)
		o.before = func(ctx context.Context, request int64) error {
			switch request {
			case 1:
				return fault.Unavailable.Errorf("away")
			case 2:
				<-ctx.Done()
			}
			return ctx.Err()
		}
		c := open(t, o, memfs.New(), 100)
		if err := c.ReadAt(t.Context(), "a", make([]byte, 1), 0); fault.KindOf(err) != fault.Unavailable {
			t.Errorf("a failed request gave %v", err)
		}
		read(t, c, 0, 1)
		o.want(t, 3)
	})
}

func TestAPeerIsAskedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := emptyOrigin(t)
		writer, reader := open(t, o, memfs.New(), 100), open(t, o, memfs.New(), 100)
		reader.SetPeer(writer.ReadCached)
		blobtest.Put(t, writer, "a", data)
		read(t, reader, blockBytes, len(data))
		o.want(t, 0)
		check(t, writer.disk.erase(objectOf("a")))
		read(t, reader, 0, len(data))
		o.want(t, 1)
	})
}

func TestDeletedObjectsAreErased(t *testing.T) {
	o, fsys := emptyOrigin(t), memfs.New()
	c := open(t, o, fsys, 100)
	keys := []string{"deleted here", "deleted elsewhere", "kept"}
	for i, text := range keys {
		blobtest.Put(t, c, string(rune('a'+i)), []byte(text))
	}
	check(t, c.Delete(t.Context(), "a"))
	check(t, c.Sweep(t.Context(), func(context.Context) ([]string, error) { return []string{"a", "c"}, nil }))
	blocks, err := vfs.ReadFile(fsys, "/cache/blocks")
	check(t, err)
	if bytes.Contains(blocks, []byte("deleted")) || !bytes.Contains(blocks, []byte("kept")) || c.disk.usedBytes() != blockBytes {
		t.Errorf("the wrong copies are left, in %d bytes", c.disk.usedBytes())
	}
}

func TestReadsAreRightThroughEvictionFaultsAndCrashes(t *testing.T) {
	o, fsys, rng := newOrigin(t), memfs.New(), rand.New(rand.NewPCG(1, 2))
	for round := range 30 {
		blocks := 1 + rng.Int64N(30)
		c := open(t, o, fsys, blocks)
		var calls atomic.Int64
		fsys.Inject(func(memfs.Op, string) error {
			if calls.Add(1)%11 == 0 {
				return errors.New("a bad disk")
			}
			return nil
		})
		var readers sync.WaitGroup
		for reader := range 4 {
			readers.Go(func() {
				rng := rand.New(rand.NewPCG(uint64(round), uint64(reader)))
				for range 20 {
					from := rng.IntN(len(data))
					read(t, c, from, min(from+rng.IntN(3*blockBytes), len(data)))
				}
			})
		}
		readers.Wait()
		if used := fsys.Used("/cache"); used > blocks*(blockBytes+entryBytes) {
			t.Fatalf("a cache of %d blocks takes %d bytes", blocks, used)
		}
		fsys.Inject(nil)
		check(t, fsys.SyncDir("/cache"))
		fsys = fsys.Crash(rng)
	}
}

func FuzzIndex(f *testing.F) {
	e := newEntry(blockID{objectOf("a"), 0}, data[:blockBytes])
	f.Add(e[:], []byte("not the block"))
	f.Fuzz(func(t *testing.T, index, blocks []byte) {
		fsys := memfs.New()
		check(t, errors.Join(vfs.MkdirAll(fsys, "/cache"), vfs.WriteFile(fsys, "/cache/index", index), vfs.WriteFile(fsys, "/cache/blocks", blocks)))
		read(t, open(t, newOrigin(t), fsys, 4), 0, 5*blockBytes)
	})
}
