package stripe

import (
	"math"

	"github.com/maypok86/otter/v2"
)

// A Cache holds section indexes, headers, counts, id filters, verified blocks and
// decoded dictionaries within one budget. It is safe for concurrent use. It never
// holds a Source, so an entry outlives the file or connection that it came from.
type Cache struct {
	entries *otter.Cache[cacheKey, cached]
}

// A cacheKey has no string in it, so it hashes in a few nanoseconds.
type cacheKey struct {
	stripe [2]uint64
	place  int64 // an offset, above a kind
}

type cached struct {
	value any
	bytes uint32
}

// The kinds of entry.
const (
	indexEntry = iota
	windowEntry
	headerEntry
	countsEntry
	filterEntry
	dataEntry

	kindBits = 3
)

func keyOf(stripe [2]uint64, kind, offset int64) cacheKey {
	return cacheKey{stripe, offset<<kindBits | kind}
}

// NewCache returns a cache of about maxBytes.
func NewCache(maxBytes int64) *Cache {
	return &Cache{otter.Must(&otter.Options[cacheKey, cached]{
		MaximumWeight: uint64(max(maxBytes, 1)),
		Weigher:       func(_ cacheKey, c cached) uint32 { return c.bytes },
		// Upkeep on the caller's goroutine keeps the budget when all cores are busy,
		// and leaves nothing to stop.
		Executor: func(upkeep func()) { upkeep() },
	})}
}

// Bytes returns about how much memory the entries take.
func (c *Cache) Bytes() int64 { return int64(c.entries.WeightedSize()) }

// Clear drops every entry.
func (c *Cache) Clear() { c.entries.InvalidateAll() }

func (c *Cache) get(key cacheKey) any {
	entry, _ := c.entries.GetIfPresent(key)
	return entry.value
}

func (c *Cache) put(key cacheKey, value any, bytes int) {
	const overhead = 160
	c.entries.Set(key, cached{value, uint32(min(bytes+overhead, math.MaxUint32))})
}
