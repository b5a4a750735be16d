package stripe

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"unsafe"

	"github.com/zeebo/xxh3"

	stripev1 "github.com/kerflog/kerf/gen/kerf/stripe/v1"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/idfilter"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pack"
)

// A Section is the chunks of one app in one stripe. It is immutable and safe for
// concurrent use.
type Section struct {
	Info    SectionInfo
	ID      string // the stripe's key and the index's offset; "" while the stripe is being written
	Streams []labels.Set
	Chunks  []ChunkInfo

	places []place // of each chunk
	start  int64   // of the filters, counts and headers
	stripe [2]uint64
	src    Source
	cache  *Cache
}

// ChunkInfo is what is known of a chunk without reading it.
type ChunkInfo struct {
	MinTime, MaxTime     int64
	Rows, LineBytes      int64
	MinOffset, MaxOffset int64   // of the rows' arrivals
	Streams              []int32 // for each stream code, an index in Section.Streams
}

// A chunk's attachments, in the order in which a section stores them.
const (
	filterPart = iota
	countsPart
	headerPart
	partCount
)

var partNames = [partCount]string{"id filter", "counts", "chunk header"}

// A place says where a chunk's bytes are.
type place struct {
	dataOffset, dataLength int64
	parts                  [partCount]part
	reach                  idfilter.Reach
}

type part struct {
	offset, length int64
	held           []byte // while the stripe is being written
}

// OpenSection returns a section of the stripe in src, from the cache if it can.
func OpenSection(ctx context.Context, cache *Cache, src Source, info SectionInfo) (*Section, error) {
	hash := xxh3.HashString128(src.Key())
	stripe := [2]uint64{hash.Hi, hash.Lo}
	key := keyOf(stripe, indexEntry, info.IndexOffset)
	shared, ok := cache.get(key).(*Section)
	if !ok {
		var index stripev1.Index
		size, err := readRoot(ctx, src, "index", info.IndexOffset, info.IndexLength, &index)
		if err != nil {
			return nil, err
		}
		if shared, err = newSection(&index, info.IndexOffset); err != nil {
			return nil, damaged(src, "index", info.IndexOffset, err)
		}
		shared.ID = src.Key() + "@" + strconv.FormatInt(info.IndexOffset, 10)
		perChunk := int(unsafe.Sizeof(place{}) + unsafe.Sizeof(ChunkInfo{}))
		cache.put(key, shared, 2*size+perChunk*len(shared.Chunks)+int(unsafe.Sizeof(*shared)))
	}
	s := *shared
	s.Info, s.stripe, s.src, s.cache = info, stripe, src, cache
	return &s, nil
}

var errIndex = errors.New("an offset, length or stream is out of range")

func newSection(index *stripev1.Index, offset int64) (*Section, error) {
	n := len(index.GetChunks())
	s := &Section{Streams: make([]labels.Set, len(index.GetStreams())), Chunks: make([]ChunkInfo, n), places: make([]place, n)}
	for i, stream := range index.GetStreams() {
		s.Streams[i] = labels.View(stream)
	}
	foreignIDs := index.GetFormat().GetTokenizer() != idfilter.RulesName || index.GetFormat().GetIdHash() != idfilter.HashName
	for i, c := range index.GetChunks() {
		s.Chunks[i], s.places[i] = chunkFromProto(c)
		s.places[i].reach.Opaque = c.GetOpaqueIds() || foreignIDs
		if slices.ContainsFunc(c.GetStreams(), func(i int32) bool { return uint(i) >= uint(len(s.Streams)) }) ||
			uint64(c.GetDataOffset()) > uint64(offset) || uint64(c.GetDataLength()) > uint64(offset-c.GetDataOffset()) ||
			!foreignIDs && filterBytes(int64(c.GetFilterLength()))%idfilter.BucketBytes != 0 {
			return nil, errIndex
		}
	}
	s.start = offset
	for kind := partCount - 1; kind >= 0; kind-- {
		for i := n - 1; i >= 0; i-- {
			p := &s.places[i].parts[kind]
			s.start -= p.length
			p.offset = s.start
		}
	}
	if s.start < 0 {
		return nil, errIndex
	}
	return s, nil
}

func chunkFromProto(c *stripev1.Chunk) (ChunkInfo, place) {
	p := place{dataOffset: c.GetDataOffset(), dataLength: c.GetDataLength()}
	p.parts[filterPart].length = int64(c.GetFilterLength())
	p.parts[countsPart].length = int64(c.GetCountsLength())
	p.parts[headerPart].length = int64(c.GetHeaderLength())
	p.reach.Longest = [2]uint32{c.GetLongestHex(), c.GetLongestWord()}
	p.reach.AfterDash = [2]uint32{c.GetLongestHexAfterDash(), c.GetLongestWordAfterDash()}
	return ChunkInfo{
		MinTime: c.GetMinTime(), MaxTime: c.GetMaxTime(), Rows: c.GetRows(), LineBytes: c.GetLineBytes(),
		MinOffset: c.GetMinOffset(), MaxOffset: c.GetMaxOffset(), Streams: c.GetStreams(),
	}, p
}

// windowBytes is how much of a section's filters, counts and headers is read at
// once. A query that needs one chunk's mostly needs its neighbours' next, and a
// request to an object store costs more than these bytes do.
const windowBytes = 128 << 10

// read returns verified bytes of one of a chunk's parts, without their checksum.
func (s *Section) read(ctx context.Context, i, kind int, from, length int64) ([]byte, error) {
	p := &s.places[i].parts[kind]
	if p.held != nil {
		return p.held[from : from+length-pack.ChecksumBytes], nil
	}
	off := p.offset + from
	sealed := make([]byte, 0, length)
	first := off - (off-s.start)%windowBytes
	for at := first; at < off+length; at += windowBytes {
		key := keyOf(s.stripe, windowEntry, at)
		window, ok := s.cache.get(key).([]byte)
		if !ok {
			window = make([]byte, min(windowBytes, s.Info.IndexOffset-at))
			if err := readAt(ctx, s.src, partNames[kind], window, at); err != nil {
				return nil, err
			}
			s.cache.put(key, window, len(window))
		}
		sealed = append(sealed, window[min(max(off-at, 0), int64(len(window))):min(off+length-at, int64(len(window)))]...)
	}
	b, err := pack.Unseal(sealed)
	if err != nil {
		// Windows are cached unverified, and another copy of the stripe may be sound.
		for at := first; at < off+length; at += windowBytes {
			s.cache.entries.Invalidate(keyOf(s.stripe, windowEntry, at))
		}
		return nil, damaged(s.src, partNames[kind], off, err)
	}
	return b, nil
}

// key names something of chunk i. A chunk may have no data, so its header's place
// identifies it.
func (s *Section) key(i int, kind, within int64) cacheKey {
	stripe := s.stripe
	stripe[1] += uint64(s.places[i].parts[headerPart].offset)
	return keyOf(stripe, kind, within)
}

// Chunk returns chunk i, ready for a chunk.Reader.
func (s *Section) Chunk(ctx context.Context, i int) (*chunk.Chunk, error) {
	key := s.key(i, headerEntry, 0)
	c, ok := s.cache.get(key).(*chunk.Chunk)
	if !ok {
		p := &s.places[i].parts[headerPart]
		header, err := s.read(ctx, i, headerPart, 0, p.length)
		if err != nil {
			return nil, err
		}
		if c, err = chunk.Parse(header); err == nil && (c.Streams() != len(s.Chunks[i].Streams) || int64(c.DataBytes()) != s.places[i].dataLength) {
			err = errors.New("it disagrees with the index")
		}
		if err != nil {
			return nil, damaged(s.src, partNames[headerPart], p.offset, err)
		}
		s.cache.put(key, c, c.Size())
	}
	return c.Bind(&store{s, i}), nil
}

// Counts returns the rows and bytes of chunk i by minute, stream and level, or nil
// if the chunk has too few rows for each. They must not be changed.
func (s *Section) Counts(ctx context.Context, i int) ([]chunk.Count, error) {
	p := &s.places[i].parts[countsPart]
	if p.length == 0 {
		return nil, nil
	}
	key := s.key(i, countsEntry, 0)
	if counts, ok := s.cache.get(key).([]chunk.Count); ok {
		return counts, nil
	}
	frame, err := s.read(ctx, i, countsPart, 0, p.length)
	if err != nil {
		return nil, err
	}
	counts, err := chunk.ParseCounts(frame, len(s.Chunks[i].Streams))
	if err != nil {
		return nil, damaged(s.src, partNames[countsPart], p.offset, err)
	}
	const encodedBytes = 8 // the levels keep the encoded counts alive
	s.cache.put(key, counts, min(len(counts)*(int(unsafe.Sizeof(chunk.Count{}))+encodedBytes), math.MaxInt32))
	return counts, nil
}

// A store is a chunk.Store for one chunk of a section.
type store struct {
	*Section
	i int
}

func (s *store) ReadAt(ctx context.Context, p []byte, off int64) error {
	return readAt(ctx, s.src, "chunk data", p, s.places[s.i].dataOffset+off)
}

func (s *store) Get(key int64) any { return s.cache.get(s.key(s.i, dataEntry, key)) }

func (s *store) Put(key int64, value any, bytes int) {
	s.cache.put(s.key(s.i, dataEntry, key), value, bytes)
}

func (s *store) Locate(off int64) string {
	return locate(s.src, "chunk data", s.places[s.i].dataOffset+off)
}
