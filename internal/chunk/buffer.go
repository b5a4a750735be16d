package chunk

import (
	"slices"
	"sync"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
)

const (
	// Text is kept in slabs that grow with the buffer, so a quiet app holds
	// little memory and a busy one never copies.
	minSlabBytes = 1 << 10
	maxSlabBytes = 256 << 10

	// Rows are kept in shelves of one size, for the same reason.
	shelfShift = 10
	shelfRows  = 1 << shelfShift

	rowBytes       = 48 // the size of a row
	streamOverhead = 64 // a stream's place in the dictionary
)

// A row holds no pointer, so the garbage collector never scans a head.
type row struct {
	time             int64
	arrival          entry.Arrival
	slab, start      uint32
	lineLen, metaLen uint32
	stream           uint32
}

// Every byte ingested passes through a slab. Using them again spares the
// collector, and the kernel's zeroing of fresh pages.
var (
	freeSlabs   = sync.Pool{New: func() any { return new([maxSlabBytes]byte) }}
	freeShelves = sync.Pool{New: func() any { return new([shelfRows]row) }}
)

func newSlab(size int) []byte {
	if size == maxSlabBytes {
		return freeSlabs.Get().(*[maxSlabBytes]byte)[:]
	}
	return make([]byte, size)
}

// A Buffer collects one app's rows in arrival order. The zero value is empty.
// It has one writer, and Snapshot needs the same lock as Append.
type Buffer struct {
	rows     Rows
	streams  column.Dictionary // which, like the rows, the collector need not scan
	slabUsed int
	bytes    int
}

// Append copies an entry into the buffer.
func (b *Buffer) Append(stream labels.Set, e entry.Entry, a entry.Arrival) {
	r := &b.rows
	if r.n == 0 {
		r.minTime, r.maxTime = e.Time, e.Time
		b.streams.Reset()
	}
	r.minTime, r.maxTime = min(r.minTime, e.Time), max(r.maxTime, e.Time)
	code, added := b.streams.Add(string(stream))
	if added {
		r.streamText, r.streamEnds = b.streams.Text, b.streams.Ends
		b.bytes += len(stream) + streamOverhead
	}

	size := len(e.Line) + len(e.Metadata)
	if r.n == 0 || b.slabUsed+size > len(r.slabs[len(r.slabs)-1]) {
		r.slabs = append(r.slabs, newSlab(max(size, min(max(b.bytes/2, minSlabBytes), maxSlabBytes))))
		b.slabUsed = 0
	}
	text := r.slabs[len(r.slabs)-1][b.slabUsed:]
	copy(text[copy(text, e.Line):], e.Metadata)

	switch {
	case r.n == 0:
		r.shelves = append(r.shelves, nil) // the first shelf grows on demand
	case r.n%shelfRows == 0:
		r.shelves = append(r.shelves, freeShelves.Get().(*[shelfRows]row)[:0])
	}
	shelf := &r.shelves[r.n>>shelfShift]
	*shelf = append(*shelf, row{
		time: e.Time, arrival: a, stream: uint32(code),
		slab: uint32(len(r.slabs) - 1), start: uint32(b.slabUsed),
		lineLen: uint32(len(e.Line)), metaLen: uint32(len(e.Metadata)),
	})
	r.n++
	r.textBytes += size
	b.slabUsed += size
	b.bytes += size + rowBytes
}

// Len returns the number of rows.
func (b *Buffer) Len() int { return b.rows.n }

// Bytes returns about how much memory the rows take.
func (b *Buffer) Bytes() int { return b.bytes }

// Times returns the earliest and latest times, or zeros if there are no rows.
func (b *Buffer) Times() (minTime, maxTime int64) { return b.rows.minTime, b.rows.maxTime }

// Snapshot returns the rows so far. Later appends do not change it.
func (b *Buffer) Snapshot() *Rows {
	rows := b.rows
	rows.shelves = slices.Clone(rows.shelves) // Append rewrites the last shelf's header
	return &rows
}

// Recycle empties the buffer and gives its memory to other buffers. No snapshot
// of it, and no entry of one, may be in use any more.
func (b *Buffer) Recycle() {
	for _, slab := range b.rows.slabs {
		if len(slab) == maxSlabBytes {
			freeSlabs.Put((*[maxSlabBytes]byte)(slab))
		}
	}
	for _, shelf := range b.rows.shelves {
		if cap(shelf) == shelfRows {
			freeShelves.Put((*[shelfRows]row)(shelf[:shelfRows]))
		}
	}
	*b = Buffer{}
}

// Rows is an immutable list of one app's rows, in arrival order.
type Rows struct {
	shelves          [][]row
	slabs            [][]byte
	streamText       []byte
	streamEnds       []uint32
	n, textBytes     int
	minTime, maxTime int64
}

func (r *Rows) at(i int) *row { return &r.shelves[i>>shelfShift][i&(shelfRows-1)] }

// text returns a row's line followed by its metadata.
func (r *Rows) text(at *row) []byte { return r.slabs[at.slab][at.start:][:at.lineLen+at.metaLen] }

// Len returns the number of rows.
func (r *Rows) Len() int { return r.n }

// Streams returns a new list of the rows' streams, in order of first appearance.
func (r *Rows) Streams() []labels.Set {
	streams, start := make([]labels.Set, len(r.streamEnds)), uint32(0)
	for i, end := range r.streamEnds {
		streams[i], start = labels.View(r.streamText[start:end]), end
	}
	return streams
}

// MinTime returns the earliest time, or 0 if there are no rows.
func (r *Rows) MinTime() int64 { return r.minTime }

// MaxTime returns the latest time, or 0 if there are no rows.
func (r *Rows) MaxTime() int64 { return r.maxTime }

// Time returns the time of row i.
func (r *Rows) Time(i int) int64 { return r.at(i).time }

// Stream returns the index in Streams of row i's stream.
func (r *Rows) Stream(i int) int { return int(r.at(i).stream) }

// Arrival returns where row i came in.
func (r *Rows) Arrival(i int) entry.Arrival { return r.at(i).arrival }

// Entry returns row i. Its strings share the rows' memory, which never changes.
func (r *Rows) Entry(i int) entry.Entry {
	at := r.at(i)
	text := alias.String(r.text(at))
	return entry.Entry{Time: at.time, Line: text[:at.lineLen], Metadata: labels.Set(text[at.lineLen:])}
}
