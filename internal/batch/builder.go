package batch

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/pierrec/lz4/v4"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
)

const (
	// fieldOverhead bounds the bytes that a tag and a length take.
	fieldOverhead = 1 + binary.MaxVarintLen32
	// minCompressBytes is the size below which LZ4 costs more than it saves.
	minCompressBytes = 512
	// pieceBits is the width of a piece's own number. Above it is that of its
	// layout, so that entries that move between attempts cannot take others' ids.
	pieceBits = 24
)

// A Builder turns one request's entries into records: Reset, then Stream and
// Add in any order, then Finish. It copies what it is given, and allocates
// nothing once warm. It belongs to one goroutine.
type Builder struct {
	tenant string
	router Router
	pieces []piece          // the open batch of each partition of each layout
	moved  map[movedKey]int // further pieces, for entries under an app's own Spread

	stream      []byte // the current stream's labels
	piece       *piece // which takes the stream's entries dated from first to last
	first, last int64
	group       int // the stream's place in its piece; -1 until it has one

	sealed     []span // of out
	out        []byte
	records    []journal.Record
	message    []byte
	compressor lz4.Compressor
}

// A span is a sealed record that waits for its id.
type span struct {
	partition, piece uint32
	spread           int64
	start, end       int
}

// A piece is a batch being filled. Entries are encoded as they come, and
// gathered by stream when it is sealed.
type piece struct {
	partition uint32
	number    uint32
	spread    int64 // the start of the Spread that its entries are under, or 0
	size      int   // an upper bound of the record's, skipped entries included
	entries   []byte
	names     []byte // the groups' labels
	groups    []group
	runs      []run
	index     map[labels.Set]int
}

// A group is a stream's share of a piece: a linked list of runs.
type group struct {
	labels      labels.Set
	bytes       int
	first, last int // -1 without entries
}

// A run is consecutive entries of one stream.
type run struct{ start, end, next int }

// Reset starts a request. It ends the life of the last one's records.
func (b *Builder) Reset(tenant string, router Router) {
	b.tenant, b.router = tenant, router
	b.pieces, b.moved = b.pieces[:0], nil
	for i, layout := range router.Layouts {
		for _, partition := range layout.Partitions {
			b.addPiece(partition, uint32(i)<<pieceBits)
		}
	}
	if len(router.Layouts) == 0 {
		for partition := range uint32(max(router.Partitions, 1)) {
			b.addPiece(partition, 0)
		}
	}
	b.sealed, b.out = b.sealed[:0], b.out[:0]
	b.Stream("")
}

// addPiece adds one, with the memory that an earlier request left in its place.
func (b *Builder) addPiece(partition, number uint32) {
	b.pieces = slices.Grow(b.pieces, 1)[:len(b.pieces)+1]
	p := &b.pieces[len(b.pieces)-1]
	p.partition, p.spread = partition, 0
	p.restart(number)
}

// Stream sets the stream of the entries that follow.
func (b *Builder) Stream(stream labels.Set) {
	b.stream = append(b.stream[:0], stream...)
	b.first, b.last = math.MaxInt64, math.MinInt64
}

// route finds the piece for the current stream's entries of a time.
func (b *Builder) route(time int64) {
	router, skipped, next := b.router, 0, 0
	b.first, b.last, b.group = math.MinInt64, math.MaxInt64, -1
	for i, layout := range router.Layouts {
		if i > 0 {
			if time < layout.Start {
				b.last = layout.Start - 1
				break
			}
			b.first = layout.Start
		}
		router.Partitions, skipped, next = len(layout.Partitions), next, next+len(layout.Partitions)
	}
	spread := b.narrowToSpread(time)
	router.Spread = cmp.Or(spread.Partitions, router.Spread)
	i := skipped + int(router.Partition(b.tenant, labels.View(b.stream)))
	if spread.Start != 0 {
		i = b.movedPiece(movedKey{i, spread.Start})
	}
	b.piece = &b.pieces[i]
}

// Add appends an entry to the current stream.
func (b *Builder) Add(e entry.Entry) {
	size := entrySize(e)
	p := b.makeRoom(e.Time, size)
	start := len(p.entries)
	buf := binary.AppendUvarint(append(p.entries, tagEntry), uint64(size))
	buf = binary.LittleEndian.AppendUint64(append(buf, tagTime), uint64(e.Time))
	p.entries = appendField(appendField(buf, tagLine, e.Line), tagMetadata, string(e.Metadata))
	p.link(b.group, start, len(p.entries))
}

// Skip leaves out an entry that was refused, but counts its size. Whether an
// entry is refused can change between a request and its retry, and the batches
// must be cut at the same places both times.
func (b *Builder) Skip(e entry.Entry) { b.makeRoom(e.Time, entrySize(e)) }

// Finish returns the request's records, those of each partition in order.
// They are valid until Reset.
func (b *Builder) Finish(key Key) []journal.Record {
	for i := range b.pieces {
		b.seal(&b.pieces[i])
	}
	b.records = b.records[:0]
	for _, s := range b.sealed {
		id := key.under(s.spread).id(b.tenant, s.partition, s.piece)
		copy(b.out[s.start+1:], id[:])
		b.records = append(b.records, journal.Record{Partition: s.partition, Value: b.out[s.start:s.end:s.end]})
	}
	return b.records
}

// makeRoom returns the piece that takes the next entry, and places the current stream in it.
func (b *Builder) makeRoom(time int64, entryBytes int) *piece {
	if time < b.first || time > b.last {
		b.route(time)
	}
	p := b.piece
	streamBytes := 2*fieldOverhead + len(b.stream)
	frameBytes := headerBytes + 2*fieldOverhead + len(b.tenant)
	if p.size > 0 && frameBytes+p.size+streamBytes+fieldOverhead+entryBytes > MaxBytes && !b.router.Uncut {
		b.seal(p)
		b.group = -1
	}
	if b.group < 0 {
		var added bool
		if b.group, added = p.find(labels.View(b.stream)); added {
			p.size += streamBytes
		}
	}
	p.size += fieldOverhead + entryBytes
	return p
}

func (b *Builder) seal(p *piece) {
	if len(p.entries) > 0 {
		b.message = p.appendStreams(appendField(b.message[:0], tagTenant, b.tenant))
		start := len(b.out)
		b.out = b.appendRecord(b.out, b.message)
		b.sealed = append(b.sealed, span{p.partition, p.number, p.spread, start, len(b.out)})
	}
	p.restart(p.number + 1)
}

// appendRecord frames a message, leaving the id blank.
func (b *Builder) appendRecord(dst, message []byte) []byte {
	codec := len(dst)
	dst = binary.AppendUvarint(append(dst, make([]byte, headerBytes)...), uint64(len(message)))
	if len(message) >= minCompressBytes && !b.router.Uncut {
		bound := lz4.CompressBlockBound(len(message))
		dst = slices.Grow(dst, bound)
		n, err := b.compressor.CompressBlock(message, dst[len(dst):len(dst)+bound])
		if err == nil && n > 0 && n < len(message) {
			dst[codec] = codecLZ4
			return dst[:len(dst)+n]
		}
	}
	dst[codec] = codecNone
	return append(dst, message...)
}

func (p *piece) restart(number uint32) {
	// Clearing a map costs its peak size, which a small request must not pay.
	if len(p.groups) < 8 {
		for _, g := range p.groups {
			delete(p.index, g.labels)
		}
	} else {
		clear(p.index)
	}
	p.number, p.size = number, 0
	p.entries, p.names, p.groups, p.runs = p.entries[:0], p.names[:0], p.groups[:0], p.runs[:0]
}

// find returns the group of a stream, adding one if need be.
func (p *piece) find(stream labels.Set) (index int, added bool) {
	if i, ok := p.index[stream]; ok {
		return i, false
	}
	if p.index == nil {
		p.index = map[labels.Set]int{}
	}
	p.names = append(p.names, stream...)
	stream = labels.View(p.names[len(p.names)-len(stream):])
	p.index[stream] = len(p.groups)
	p.groups = append(p.groups, group{labels: stream, first: -1, last: -1})
	return len(p.groups) - 1, true
}

// link gives the bytes of entries from start to end to a group.
func (p *piece) link(index, start, end int) {
	g := &p.groups[index]
	g.bytes += end - start
	switch {
	case g.last < 0:
		g.first = len(p.runs)
	case p.runs[g.last].end == start:
		p.runs[g.last].end = end
		return
	default:
		p.runs[g.last].next = len(p.runs)
	}
	g.last = len(p.runs)
	p.runs = append(p.runs, run{start, end, -1})
}

func (p *piece) appendStreams(dst []byte) []byte {
	for _, g := range p.groups {
		if g.bytes == 0 {
			continue
		}
		dst = binary.AppendUvarint(append(dst, tagStream), uint64(fieldSize(len(g.labels))+g.bytes))
		dst = appendField(dst, tagLabels, string(g.labels))
		for i := g.first; i >= 0; i = p.runs[i].next {
			dst = append(dst, p.entries[p.runs[i].start:p.runs[i].end]...)
		}
	}
	return dst
}

func entrySize(e entry.Entry) int {
	return 1 + protowire.SizeFixed64() + fieldSize(len(e.Line)) + fieldSize(len(e.Metadata))
}

func fieldSize(length int) int { return 1 + protowire.SizeBytes(length) }

func appendField(dst []byte, tag byte, value string) []byte {
	return append(binary.AppendUvarint(append(dst, tag), uint64(len(value))), value...)
}
