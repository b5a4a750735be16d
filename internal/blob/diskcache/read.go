package diskcache

import (
	"context"
	"sync"
	"time"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/fair"
)

const (
	// Together these bound the memory of requests. A longer run is fetched in parallel parts.
	maxRequests      = 128
	maxRequestBlocks = 32

	// A reader that has minWalkBlocks in a row gets as many again, up to maxAheadBlocks.
	minWalkBlocks  = 3
	maxAheadBlocks = 16

	// peerTimeout is about what the store would have taken.
	peerTimeout = 200 * time.Millisecond
)

var blockPool = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// A flight is a request for a run of blocks. Its results are set before done is closed.
type flight struct {
	first, blocks int64
	done          chan struct{}
	data          []byte // short where the object ends
	err           error
}

// A target is the range that a caller wants, and how much of it has come.
type target struct {
	p      []byte
	off    int64
	filled int
}

// fill copies what is wanted of data, which starts at the given block.
func (t *target) fill(block int64, data []byte) {
	if skip := t.off - block*blockBytes; skip < 0 {
		t.filled += copy(t.p[-skip:], data)
	} else if skip < int64(len(data)) {
		t.filled += copy(t.p, data[skip:])
	}
}

// ReadAt implements blob.Store.
func (c *Cache) ReadAt(ctx context.Context, key string, p []byte, off int64) (err error) {
	t := target{p: p, off: off}
	if missing := c.readDisk(ctx, objectOf(key), &t); len(missing) > 0 {
		flights := c.board(key, c.withReadAhead(objectOf(key), missing))[:len(missing)]
		fair.Blocking(ctx, func() { err = await(ctx, missing, flights, &t) })
	}
	if err == nil && t.filled < len(p) {
		return blob.EndsBefore(key, off+int64(len(p)))
	}
	return err
}

// ReadCached answers a Peer: from the disk alone, and only if it has everything.
func (c *Cache) ReadCached(ctx context.Context, key string, p []byte, off int64) (n int, ok bool) {
	t := target{p: p, off: off}
	missing := c.readDisk(ctx, objectOf(key), &t)
	return t.filled, len(missing) == 0
}

// readDisk fills the target with the blocks that the disk has, and returns the numbers of the others.
func (c *Cache) readDisk(ctx context.Context, object objectID, t *target) (missing []int64) {
	var read int64
	buf := blockPool.Get().(*[blockBytes]byte)
	defer blockPool.Put(buf)
	for number := t.off / blockBytes; number*blockBytes < t.off+int64(len(t.p)); number++ {
		block, ok := c.disk.get(blockID{object, number}, buf)
		if !ok {
			missing = append(missing, number)
			continue
		}
		t.fill(number, block)
		if read += int64(len(block)); len(block) < blockBytes {
			break // the object's last
		}
	}
	c.bytes.Add(ctx, read, fromDisk...)
	return missing
}

// withReadAhead adds the blocks that a reader will want next, if it seems to be
// walking through the object, as through a large dictionary. The sign of that is
// a run of cached blocks just before the missing ones, so no state is kept, and
// the requests of a long walk double in size.
func (c *Cache) withReadAhead(object objectID, missing []int64) []int64 {
	var behind int64
	for behind < maxAheadBlocks && c.disk.has(blockID{object, missing[0] - behind - 1}) {
		behind++
	}
	if behind < minWalkBlocks {
		return missing
	}
	for next := missing[len(missing)-1] + 1; next < missing[0]+behind && !c.disk.has(blockID{object, next}); next++ {
		missing = append(missing, next)
	}
	return missing
}

// board returns the flight that brings each missing block, starting those that it must.
func (c *Cache) board(key string, missing []int64) []*flight {
	object, flights := objectOf(key), make([]*flight, len(missing))
	var fresh []*flight
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, number := range missing {
		id := blockID{object, number}
		if flights[i] = c.flights[id]; flights[i] != nil {
			continue
		}
		if n := len(fresh) - 1; n < 0 || fresh[n].first+fresh[n].blocks != number || fresh[n].blocks == maxRequestBlocks {
			fresh = append(fresh, &flight{first: number, done: make(chan struct{})})
		}
		flights[i] = fresh[len(fresh)-1]
		flights[i].blocks++
		c.flights[id] = flights[i]
	}
	for _, f := range fresh {
		c.running.Go(func() { c.fly(key, f) })
	}
	return flights
}

func await(ctx context.Context, missing []int64, flights []*flight, t *target) error {
	for i, f := range flights {
		select {
		case <-f.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if f.err != nil {
			return f.err
		}
		t.fill(missing[i], f.block(missing[i]))
	}
	return nil
}

func (f *flight) block(number int64) []byte {
	rest := f.data[min((number-f.first)*blockBytes, int64(len(f.data))):]
	return rest[:min(blockBytes, len(rest))]
}

// fly fetches a flight's blocks and stores them. Others may have joined, so it
// goes on when the read that started it gives up.
func (c *Cache) fly(key string, f *flight) {
	c.fetching <- struct{}{}
	defer func() { <-c.fetching }()
	f.data, f.err = c.fetch(c.life, key, f.first*blockBytes, int(f.blocks*blockBytes))
	object := objectOf(key)
	for number := f.first; len(f.block(number)) > 0; number++ {
		c.disk.put(blockID{object, number}, f.block(number))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for n := range f.blocks {
		delete(c.flights, blockID{object, f.first + n})
	}
	close(f.done)
}

func (c *Cache) fetch(ctx context.Context, key string, off int64, length int) ([]byte, error) {
	if c.peer != nil {
		asking, cancel := context.WithTimeout(ctx, peerTimeout)
		defer cancel()
		p := make([]byte, length)
		if n, ok := c.peer(asking, key, p, off); ok {
			c.bytes.Add(ctx, int64(n), fromPeer...)
			return p[:n], nil
		}
	}
	return c.hedger.do(ctx, func(ctx context.Context, hedge bool) ([]byte, error) {
		if c.requests.Add(ctx, 1); hedge {
			c.hedges.Add(ctx, 1)
		}
		p := make([]byte, length)
		n, err := c.origin.ReadUpTo(ctx, key, p, off)
		if c.bytes.Add(ctx, int64(n), fromStore...); err != nil {
			return nil, err
		}
		return p[:n], nil
	})
}
