package chunk

import (
	"context"
	"fmt"
	"sort"

	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/pack"
)

// A Store holds one chunk's data, and caches what readers make of it. It must be
// safe for concurrent use.
type Store interface {
	// ReadAt fills p from an offset of the data.
	ReadAt(ctx context.Context, p []byte, off int64) error
	// Get returns what was Put under a key, or nil. Keys are under twice the data's length.
	Get(key int64) any
	Put(key int64, value any, bytes int)
	// Locate names an offset of the data, for an error message.
	Locate(off int64) string
}

// Bind returns a copy of the chunk that reads its data from s.
func (c *Chunk) Bind(s Store) *Chunk {
	bound := *c
	bound.store = s
	return &bound
}

// A Reader decodes the runs and dictionaries of one chunk after another. The zero
// value is ready for Reset. It is not safe for concurrent use.
//
// Methods that take a dst overwrite it, growing it if needed, and return it. Damage
// gives an error of kind fault.Corrupt that says where it is.
type Reader struct {
	ctx    context.Context
	chunk  *Chunk
	blocks [][]byte // those read so far
	values []Values // by column

	decoder  column.Decoder
	searcher column.Searcher
	timesOf  *Page
	times    []int64
	scratch  [2][]int64
	offsets  []streamOffset
	stamp    int
	builder  entryBuilder

	runs, bytesRead int64
}

// Reset turns the reader to a chunk, and lets go of what it held of the last. The
// chunk may be nil.
func (r *Reader) Reset(ctx context.Context, c *Chunk) {
	clear(r.blocks)
	clear(r.values)
	r.ctx, r.chunk, r.timesOf, r.blocks, r.values = ctx, c, nil, r.blocks[:0], r.values[:0]
}

// Stats returns how many runs the reader has decoded, and how many stored bytes
// of runs and dictionaries it has used, over all chunks.
func (r *Reader) Stats() (runs, bytesRead int64) { return r.runs, r.bytesRead }

func (r *Reader) damaged(x extent, err error) error {
	if err == nil {
		return nil
	}
	return fault.Corrupt.Wrap(fmt.Errorf("read %s: %w", r.chunk.store.Locate(int64(x.offset)), err))
}

// Cache keys.
func blockKey(x extent) int64 { return 2 * int64(x.offset) }
func partKey(x extent) int64  { return 2*int64(x.offset) + 1 }

// bytes returns a verified extent of the data. With once, the caller caches what
// it makes of them, so a block that holds little else is not kept.
func (r *Reader) bytes(x extent, once bool) ([]byte, error) {
	blocks := r.chunk.blocks
	i := sort.Search(len(blocks), func(i int) bool { return blocks[i].end() > int(x.offset) })
	if i == len(blocks) || x.end() > blocks[i].end() {
		return nil, r.damaged(x, fmt.Errorf("%d bytes do not lie in one block", x.length))
	}
	if len(r.blocks) == 0 {
		r.blocks = pack.Resize(r.blocks, len(blocks))
	}
	b, data := blocks[i], r.blocks[i]
	if data == nil {
		var err error
		keep := !once || x.length < b.length/2
		if data, err = r.block(b, keep); err != nil {
			return nil, err
		}
		if keep {
			r.blocks[i] = data
		}
	}
	return data[x.offset-b.offset:][:x.length], nil
}

func (r *Reader) block(b block, keep bool) ([]byte, error) {
	store := r.chunk.store
	if data, ok := store.Get(blockKey(b.extent)).([]byte); ok {
		return data, nil
	}
	data := make([]byte, b.length, int(b.length)+column.Slack)
	if err := store.ReadAt(r.ctx, data, int64(b.offset)); err != nil {
		return nil, err
	}
	if pack.Checksum(data) != b.checksum {
		return nil, r.damaged(b.extent, pack.ErrChecksum)
	}
	if keep {
		store.Put(blockKey(b.extent), data, cap(data))
	}
	return data, nil
}

func (r *Reader) open(p *Page, run *Run) (column.Run, error) {
	stored := column.Run{Len: p.Rows, Min: run.Min, Max: run.Max}
	if run.Min == run.Max {
		return stored, nil
	}
	r.runs++
	r.bytesRead += int64(run.length)
	var err error
	stored.Data, err = r.bytes(run.extent, false)
	return stored, err
}

// openWithTimes is open, with the page's times if the run needs them.
func (r *Reader) openWithTimes(p *Page, run *Run) (column.Run, []int64, error) {
	stored, err := r.open(p, run)
	if err != nil || !stored.NeedsTimes() {
		return stored, nil, err
	}
	if r.timesOf != p {
		times, err := r.open(p, &p.Times)
		if err != nil {
			return stored, nil, err
		}
		r.timesOf, r.times = nil, pack.Resize(r.times, p.Rows)
		if err := r.decoder.Ints(r.times, &times, nil); err != nil {
			return stored, nil, r.damaged(p.Times.extent, err)
		}
		r.timesOf = p
	}
	return stored, r.times, nil
}

// Ints returns the values of one of a page's runs. They lie within its bounds.
func (r *Reader) Ints(p *Page, run *Run, dst []int64) ([]int64, error) {
	stored, times, err := r.openWithTimes(p, run)
	if err != nil {
		return nil, err
	}
	dst = pack.Resize(dst, p.Rows)
	return dst, r.damaged(run.extent, r.decoder.Ints(dst, &stored, times))
}

// Small is a faster Ints for a run whose bounds are under 256 apart. It returns
// each value less the run's minimum.
func (r *Reader) Small(p *Page, run *Run, dst []uint8) ([]uint8, error) {
	stored, times, err := r.openWithTimes(p, run)
	if err != nil {
		return nil, err
	}
	dst = pack.Resize(dst, p.Rows)
	return dst, r.damaged(run.extent, r.decoder.Small(dst, &stored, times))
}

// Gather is Ints for only the given rising rows.
func (r *Reader) Gather(p *Page, run *Run, rows []uint16, dst []int64) ([]int64, error) {
	stored, err := r.open(p, run)
	if err != nil {
		return nil, err
	}
	var times []int64
	if stored.NeedsTimes() && run.extent != p.Times.extent {
		if times, err = r.Gather(p, &p.Times, rows, r.scratch[0]); err != nil {
			return nil, err
		}
		r.scratch[0] = times
	}
	dst = pack.Resize(dst, len(rows))
	return dst, r.damaged(run.extent, r.decoder.Gather(dst, &stored, rows, times))
}

// Search returns, for each of the rising times, how many rows of the page have
// that time or an earlier one.
func (r *Reader) Search(p *Page, times []int64, dst []int) ([]int, error) {
	stored := column.Run{Len: p.Rows, Min: p.MinTime, Max: p.MaxTime}
	if first := sort.Search(len(times), func(i int) bool { return times[i] >= p.MinTime }); first < len(times) && times[first] < p.MaxTime {
		var err error
		if stored, err = r.open(p, &p.Times); err != nil {
			return nil, err
		}
	}
	dst = pack.Resize(dst, len(times))
	return dst, r.damaged(p.Times.extent, r.decoder.Search(dst, &stored, times))
}

// Arrivals returns where each row of the page came in.
func (r *Reader) Arrivals(p *Page, dst []entry.Arrival) ([]entry.Arrival, error) {
	dst = pack.Resize(dst, p.Rows)
	values, err := r.Ints(p, &p.offsets, r.scratch[0])
	if err == nil && p.offsetsByStream {
		err = r.sumByStream(p, values)
	}
	if err != nil {
		return nil, err
	}
	r.scratch[0] = values
	partition, rank := uint32(p.partitions.Min), uint32(p.ranks.Min)
	for i, offset := range values {
		dst[i] = entry.Arrival{Offset: offset, Partition: partition, Rank: rank}
	}
	if p.partitions.length > 0 {
		if values, err = r.Ints(p, &p.partitions, values); err != nil {
			return nil, err
		}
		for i, v := range values {
			dst[i].Partition = uint32(v)
		}
	}
	if p.ranks.length > 0 {
		if values, err = r.Ints(p, &p.ranks, values); err != nil {
			return nil, err
		}
		for i, v := range values {
			dst[i].Rank = uint32(v)
		}
	}
	return dst, nil
}

// sumByStream turns steps from the previous row of the same stream, or for a
// stream's first from the row before, into offsets.
func (r *Reader) sumByStream(p *Page, steps []int64) error {
	streams, err := r.Ints(p, &p.Streams, r.scratch[1])
	if err != nil {
		return err
	}
	r.scratch[1], r.offsets = streams, pack.Resize(r.offsets, int(p.Streams.Max)+1)
	r.stamp++
	offset := p.firstOffset
	for i, stream := range streams {
		last := &r.offsets[stream]
		if last.stamp == r.stamp {
			offset = last.offset
		}
		offset += steps[i]
		steps[i], *last = offset, streamOffset{offset, r.stamp}
	}
	return nil
}

// CheckData compares all of the chunk's data with the checksums in its header.
func (c *Chunk) CheckData(data []byte) error {
	for _, b := range c.blocks {
		if pack.Checksum(data[b.offset:][:b.length]) != b.checksum {
			return fault.Corrupt.Errorf("read %s: %w", c.store.Locate(int64(b.offset)), pack.ErrChecksum)
		}
	}
	return nil
}
