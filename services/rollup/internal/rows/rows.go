// Package rows reads stored chunks whole, row by row.
package rows

import (
	"context"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/stripe"
)

// cacheBytes holds the dictionaries of a chunk while it is read. The cache is
// the reader's own, so a pass over old data evicts nothing that queries need.
const cacheBytes = 48 << 20

// A Chunk is one chunk of an open section.
type Chunk struct {
	Section *stripe.Section
	Index   int
}

// Info returns the chunk's entry in the section's index.
func (c Chunk) Info() *stripe.ChunkInfo { return &c.Section.Chunks[c.Index] }

// A Reader belongs to one goroutine, and should last for one job: it keeps what it has read.
type Reader struct {
	store blob.Store
	cache *stripe.Cache

	reader   chunk.Reader
	all      []uint16
	ints     []int64
	arrivals []entry.Arrival
}

// NewReader returns a reader of the store's stripes.
func NewReader(store blob.Store) *Reader {
	return &Reader{store: store, cache: stripe.NewCache(cacheBytes)}
}

// Open opens a section.
func (r *Reader) Open(ctx context.Context, s *catalog.Section) (*stripe.Section, error) {
	return stripe.OpenSection(ctx, r.cache, blob.At(r.store, s.GetKey()), catalog.SectionInfo(s))
}

func (r *Reader) pages(ctx context.Context, c Chunk, visit func(*chunk.Page) error) error {
	header, err := c.Section.Chunk(ctx, c.Index)
	if err != nil {
		return err
	}
	r.reader.Reset(ctx, header)
	for i := range header.Pages {
		if err := visit(&header.Pages[i]); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Times yields the rising times of each of a chunk's pages.
func (r *Reader) Times(ctx context.Context, c Chunk, yield func(times []int64)) error {
	return r.pages(ctx, c, func(page *chunk.Page) (err error) {
		if r.ints, err = r.reader.Ints(page, &page.Times, r.ints[:0]); err == nil {
			yield(r.ints)
		}
		return err
	})
}

// Each yields a chunk's rows in no order, each with its stream's index in the
// section. An entry is valid during the call.
func (r *Reader) Each(ctx context.Context, c Chunk, yield func(stream int32, e entry.Entry, a entry.Arrival) error) error {
	streams := c.Info().Streams
	return r.pages(ctx, c, func(page *chunk.Page) (err error) {
		if r.ints, err = r.reader.Ints(page, &page.Streams, r.ints[:0]); err != nil {
			return err
		}
		if r.arrivals, err = r.reader.Arrivals(page, r.arrivals[:0]); err != nil {
			return err
		}
		for len(r.all) < page.Rows {
			r.all = append(r.all, uint16(len(r.all)))
		}
		return r.reader.Entries(page, r.all[:page.Rows], func(row uint16, e entry.Entry) error {
			return yield(streams[r.ints[row]], e, r.arrivals[row])
		})
	})
}
