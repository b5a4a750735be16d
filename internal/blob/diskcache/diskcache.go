// Package diskcache keeps a remote store's bytes on the local disk.
//
// Objects are cut into aligned blocks. A read takes the blocks that the disk
// has, joins the requests that are already under way for others, and fetches
// each run of the rest in one request.
//
// Nothing is ever synced, and no failure of the disk fails a read. Each block is
// checked against a checksum that covers its identity too, so whatever a crash
// or a race with eviction leaves behind is just a miss.
package diskcache

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"sync"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/vfs"
)

// blockBytes is the unit of fetching and of eviction. A query reads a few small
// columns of each chunk, so larger blocks would mostly fetch their neighbours.
const blockBytes = 32 << 10

// An Origin is the store behind the cache.
type Origin interface {
	blob.Store
	// ReadUpTo is ReadAt, but fills less of p where the object ends.
	ReadUpTo(ctx context.Context, key string, p []byte, off int64) (int, error)
}

// A Peer asks another process's cache for what ReadUpTo would give. It reports
// false if it cannot, for whatever reason, and the origin is then asked.
type Peer func(ctx context.Context, key string, p []byte, off int64) (n int, ok bool)

// Options says where a cache is.
type Options struct {
	FS       vfs.FS
	Dir      string
	MaxBytes int64
	Meter    metric.Meter
}

// A Cache is a blob.Store.
type Cache struct {
	origin Origin
	peer   Peer
	disk   *disk
	hedger hedger

	bytes            metric.Int64Counter
	requests, hedges metric.Int64Counter

	life     context.Context // of requests, which outlive the reads that start them
	stop     context.CancelFunc
	running  sync.WaitGroup
	fetching chan struct{} // holds a token for each request

	mu      sync.Mutex
	flights map[blockID]*flight
}

// Open opens or creates a cache, which keeps what an earlier process left in it.
func Open(origin Origin, opts Options) (*Cache, error) {
	c := &Cache{origin: origin, flights: map[blockID]*flight{}, fetching: make(chan struct{}, maxRequests)}
	var err error
	if c.disk, err = openDisk(opts.FS, opts.Dir, int(max(opts.MaxBytes/(blockBytes+entryBytes), 1))); err != nil {
		return nil, fmt.Errorf("open the disk cache in %s: %w", opts.Dir, err)
	}
	c.life, c.stop = context.WithCancel(context.Background())
	if err := c.registerMetrics(cmp.Or[metric.Meter](opts.Meter, noop.Meter{})); err != nil {
		_ = c.Close() // nothing was written
		return nil, err
	}
	return c, nil
}

// Close ends the requests that are under way. Every other call must have returned.
func (c *Cache) Close() error {
	c.stop()
	c.running.Wait()
	return c.disk.close()
}

// SetPeer makes the cache ask a peer before the origin. Call it before the first read.
func (c *Cache) SetPeer(peer Peer) { c.peer = peer }

// List implements blob.Store.
func (c *Cache) List(ctx context.Context) iter.Seq2[blob.Info, error] { return c.origin.List(ctx) }

// Delete implements blob.Store, and erases the cached copy.
func (c *Cache) Delete(ctx context.Context, key string) error {
	if err := c.origin.Delete(ctx, key); err != nil {
		return err
	}
	return c.disk.erase(objectOf(key))
}

// Sweep erases the copies of objects that other processes have deleted: all but
// those that keys returns. A key must be listed before its object is first written.
func (c *Cache) Sweep(ctx context.Context, keys func(context.Context) ([]string, error)) error {
	gone := c.disk.objects() // first, so that none is newer than the list
	if len(gone) == 0 {
		return nil
	}
	list, err := keys(ctx)
	if err != nil {
		return err
	}
	for _, key := range list {
		delete(gone, objectOf(key))
	}
	for object := range gone {
		if err := c.disk.erase(object); err != nil {
			return err
		}
	}
	return nil
}

// Create implements blob.Store. A committed upload is also put in the cache.
func (c *Cache) Create(ctx context.Context, key string) (blob.Upload, error) {
	u, err := c.origin.Create(ctx, key)
	if err != nil {
		return nil, err
	}
	return &upload{Upload: u, disk: c.disk, object: objectOf(key)}, nil
}

type upload struct {
	blob.Upload
	disk   *disk
	object objectID
}

func (u *upload) Commit(ctx context.Context) error {
	if err := u.Upload.Commit(ctx); err != nil {
		return err
	}
	block := make([]byte, blockBytes)
	for number := int64(0); ; number++ {
		n, err := u.ReadAt(block, number*blockBytes)
		if n > 0 && (err == nil || err == io.EOF) { //nolint:errorlint // io.ReaderAt returns it bare
			u.disk.put(blockID{u.object, number}, block[:n])
		}
		if err != nil {
			return nil //nolint:nilerr // the object is stored, cached or not
		}
	}
}
