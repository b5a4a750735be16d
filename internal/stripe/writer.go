package stripe

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"

	"google.golang.org/protobuf/proto"

	stripev1 "github.com/kerflog/kerf/gen/kerf/stripe/v1"
	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pack"
)

var errFinished = errors.New("the stripe is finished")

// A Writer builds a stripe. Chunks' data goes out at once; their headers, counts
// and id filters, a few percent of it, wait in memory for Finish. After an error
// every call fails. A Writer is not safe for concurrent use.
type Writer struct {
	// Origin goes in the footer, if it is set before Finish.
	Origin *stripev1.Origin

	out     io.Writer
	src     Source
	cache   *Cache
	id      [2]uint64 // in the cache: random, since an unfinished stripe's key may be reused
	tenants map[string]map[string]*draft
	frames  pack.Compressor

	written, held int64
	err           error
}

// A draft is a section being written. Its slices only grow, so a view is a prefix.
type draft struct {
	Section
	codes map[labels.Set]int32
}

// NewWriter returns a writer to out. Whatever it has written must be readable
// through src, which Sections uses along with the cache.
func NewWriter(out io.Writer, src Source, cache *Cache) *Writer {
	return &Writer{out: out, src: src, cache: cache, id: [2]uint64{rand.Uint64(), rand.Uint64()}, tenants: map[string]map[string]*draft{}}
}

// Size returns about how large the stripe would be if it were finished now.
func (w *Writer) Size() int64 { return w.written + w.held }

func (w *Writer) write(b []byte) {
	if w.err != nil || len(b) == 0 {
		return
	}
	if _, err := w.out.Write(b); err != nil {
		w.err = fmt.Errorf("write stripe at offset %d: %w", w.written, err)
	}
	w.written += int64(len(b))
}

func (w *Writer) begin() {
	if w.written == 0 {
		w.write([]byte(magic))
	}
}

// Add appends a chunk to an app's section. One without rows is left out.
func (w *Writer) Add(tenant, app string, c *chunk.Encoded) error {
	if c.Rows == 0 {
		return w.err
	}
	w.begin()
	p := place{dataOffset: w.written, dataLength: int64(len(c.Data)), reach: c.Reach}
	if w.write(c.Data); w.err != nil {
		return w.err
	}
	d := w.draft(tenant, app, c)
	d.Info.MinTime, d.Info.MaxTime = min(d.Info.MinTime, c.MinTime), max(d.Info.MaxTime, c.MaxTime)
	d.Info.Rows += c.Rows
	d.Info.LineBytes += c.LineBytes
	d.Info.StoredBytes += p.dataLength
	for kind, sealed := range [partCount][]byte{filterPart: sealFilter(c.IDs), countsPart: seal(c.Counts), headerPart: seal(c.Header)} {
		// Until Finish, an offset only tells one chunk from another.
		p.parts[kind] = part{offset: w.held, length: int64(len(sealed)), held: sealed}
		w.held += int64(len(sealed))
		d.Info.StoredBytes += int64(len(sealed))
	}
	d.places = append(d.places, p)
	d.Chunks = append(d.Chunks, ChunkInfo{
		MinTime: c.MinTime, MaxTime: c.MaxTime, Rows: c.Rows, LineBytes: c.LineBytes,
		MinOffset: c.MinOffset, MaxOffset: c.MaxOffset, Streams: d.intern(c.Streams),
	})
	return nil
}

func seal(b []byte) []byte {
	if len(b) == 0 {
		return nil
	}
	return pack.Seal(append(make([]byte, 0, len(b)+pack.ChecksumBytes), b...), 0)
}

func (w *Writer) draft(tenant, app string, first *chunk.Encoded) *draft {
	apps := w.tenants[tenant]
	if apps == nil {
		apps = map[string]*draft{}
		w.tenants[tenant] = apps
	}
	d := apps[app]
	if d == nil {
		d = &draft{Section: Section{stripe: w.id, src: w.src, cache: w.cache}}
		d.Info = SectionInfo{Tenant: tenant, App: app, MinTime: first.MinTime, MaxTime: first.MaxTime}
		apps[app] = d
	}
	return d
}

// intern returns the index of each stream in the section. Most sections of a
// stripe with many apps have one chunk, and never need the map.
func (d *draft) intern(streams []labels.Set) []int32 {
	if d.codes == nil && len(d.Streams) > 0 {
		d.codes = make(map[labels.Set]int32, len(d.Streams))
		for i, stream := range d.Streams {
			d.codes[stream] = int32(i)
		}
	}
	indexes := make([]int32, len(streams))
	for i, stream := range streams {
		index, ok := d.codes[stream]
		if !ok {
			index, d.Streams = int32(len(d.Streams)), append(d.Streams, stream)
			if d.codes != nil {
				d.codes[stream] = index
			}
		}
		indexes[i] = index
	}
	return indexes
}

// Sections returns views of a tenant's chunks so far, in no order. They stay valid
// for as long as the writer's Source does.
func (w *Writer) Sections(tenant string) []*Section {
	sections := make([]*Section, 0, len(w.tenants[tenant]))
	for app := range w.tenants[tenant] {
		sections = append(sections, w.Section(tenant, app))
	}
	return sections
}

// Section is Sections for one app. It returns nil if the app has no chunk yet.
func (w *Writer) Section(tenant, app string) *Section {
	d := w.tenants[tenant][app]
	if d == nil {
		return nil
	}
	s := d.Section
	s.Streams, s.Chunks = slices.Clip(s.Streams), slices.Clip(s.Chunks)
	return &s
}

// Finish writes the indexes and the footer, and returns the sections by tenant
// and app. It neither syncs nor closes the output.
func (w *Writer) Finish() ([]SectionInfo, error) {
	buffered := bufio.NewWriterSize(w.out, 64<<10)
	w.out = buffered
	w.begin()
	var infos []SectionInfo
	footer := &stripev1.Footer{Format: currentFormat(), Origin: w.Origin}
	for _, tenant := range slices.Sorted(maps.Keys(w.tenants)) {
		for _, app := range slices.Sorted(maps.Keys(w.tenants[tenant])) {
			info := w.writeSection(&w.tenants[tenant][app].Section)
			infos = append(infos, info)
			footer.Sections = append(footer.Sections, &stripev1.Section{
				Tenant: []byte(tenant), App: []byte(app), IndexOffset: info.IndexOffset, IndexLength: info.IndexLength,
				MinTime: info.MinTime, MaxTime: info.MaxTime, Rows: info.Rows, LineBytes: info.LineBytes, StoredBytes: info.StoredBytes,
			})
		}
	}
	length := w.writeRoot(footer)
	w.write(append(binary.LittleEndian.AppendUint32(nil, uint32(length)), magic...))
	if w.err != nil {
		return nil, w.err
	}
	if err := buffered.Flush(); err != nil {
		w.err = fmt.Errorf("write stripe footer: %w", err)
		return nil, w.err
	}
	w.held, w.err = 0, errFinished
	return infos, nil
}

func (w *Writer) writeSection(s *Section) SectionInfo {
	for kind := range partCount {
		for i := range s.places {
			w.write(s.places[i].parts[kind].held)
		}
	}
	index := &stripev1.Index{Format: currentFormat(), Streams: make([][]byte, len(s.Streams))}
	for i, stream := range s.Streams {
		index.Streams[i] = stream.Bytes()
	}
	for i := range s.Chunks {
		index.Chunks = append(index.Chunks, chunkToProto(&s.Chunks[i], &s.places[i]))
	}
	info := s.Info
	info.IndexOffset = w.written
	info.IndexLength = w.writeRoot(index)
	info.StoredBytes += info.IndexLength
	return info
}

func chunkToProto(c *ChunkInfo, p *place) *stripev1.Chunk {
	return &stripev1.Chunk{
		MinTime: c.MinTime, MaxTime: c.MaxTime, Rows: c.Rows, LineBytes: c.LineBytes,
		MinOffset: c.MinOffset, MaxOffset: c.MaxOffset, Streams: c.Streams,
		DataOffset: p.dataOffset, DataLength: p.dataLength,
		FilterLength: uint32(p.parts[filterPart].length),
		CountsLength: uint32(p.parts[countsPart].length),
		HeaderLength: uint32(p.parts[headerPart].length),
		LongestHex:   p.reach.Longest[0], LongestHexAfterDash: p.reach.AfterDash[0],
		LongestWord: p.reach.Longest[1], LongestWordAfterDash: p.reach.AfterDash[1],
		OpaqueIds: p.reach.Opaque,
	}
}

// writeRoot writes a footer or an index, and returns its stored length.
func (w *Writer) writeRoot(m proto.Message) int64 {
	raw, err := proto.Marshal(m)
	if err != nil && w.err == nil {
		w.err = fmt.Errorf("encode stripe index: %w", err)
	}
	sealed := pack.Seal(w.frames.Append(nil, raw, pack.Zstd), 0)
	w.write(sealed)
	return int64(len(sealed))
}
