package chunk

import (
	"slices"

	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/idfilter"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pack"
	"github.com/kerflog/kerf/internal/split"
)

// Encoded is a chunk's bytes and what an index needs to know of it. It shares no
// memory with the encoder.
type Encoded struct {
	Streams              []labels.Set // by stream code
	MinTime, MaxTime     int64
	Rows, LineBytes      int64
	MinOffset, MaxOffset int64 // of the rows' arrivals

	Data   []byte // blocks, whose checksums are in the header
	Header []byte // for Parse
	Counts []byte // for ParseCounts; empty if they would be too many
	IDs    []byte // the id filter
	Reach  idfilter.Reach
}

// An Encoder turns rows into chunks. The zero value is ready. It keeps scratch
// space of about twice the largest chunk's text, and is not safe for concurrent use.
type Encoder struct {
	sorter   sorter
	splitter split.Splitter
	runs     column.Encoder
	frames   pack.Compressor
	ids      idfilter.Builder
	counter  counter
	dict     dictionaryBuilder
	contexts column.Dictionary

	// The rows, in the total order.
	times    []int64
	streams  []int32
	arrivals []entry.Arrival

	pages     []pageDraft
	pageTimes []int64 // page by page
	slotRuns  []Run
	columns   []columnDraft
	data      dataWriter
	lanes     [fixedLanes]int // where each starts in the data

	scratch     [3][]int64
	lastOffsets []streamOffset
	key, raw    []byte
}

// The data starts with a lane of runs for each of these. Columns follow.
const (
	timeLane = iota
	streamLane
	arrivalLane
	fixedLanes
)

// A pageDraft is a page being written.
type pageDraft struct {
	Page
	first int // row of its form
	rows  []int32
	times []int64
}

// Encode returns the chunk of the rows, whose lines and metadata must come to
// under 2 GiB. They may be in any order and hold any bytes.
func (e *Encoder) Encode(rows *Rows) *Encoded {
	out := &Encoded{
		Streams: e.sorter.sortStreams(rows.Streams()),
		MinTime: rows.minTime, MaxTime: rows.maxTime, Rows: int64(rows.n),
	}
	e.load(rows, out)
	forms := e.splitter.Split()
	e.paginate(forms)
	slotColumns := e.assignColumns(forms)

	e.data.reset()
	e.writeLanes(len(out.Streams))
	for i := range e.columns {
		e.writeColumn(&e.columns[i])
	}
	e.data.endBlock()
	e.addConstantIDs(forms)

	out.Data = e.data.take()
	e.raw = e.appendHeader(e.raw[:0], len(out.Streams), forms, slotColumns)
	out.Header = e.frames.Append(nil, e.raw, pack.Zstd)
	if e.raw = e.appendCounts(e.raw[:0], len(out.Streams), forms); len(e.raw) > 0 {
		out.Counts = e.frames.Append(nil, e.raw, pack.Zstd)
	}
	out.IDs, out.Reach = e.ids.Finish()
	return out
}

// load copies the rows in the total order, and sums them up in out.
func (e *Encoder) load(rows *Rows, out *Encoded) {
	e.times, e.streams, e.arrivals = pack.Resize(e.times, rows.n), pack.Resize(e.streams, rows.n), pack.Resize(e.arrivals, rows.n)
	e.splitter.Reset(rows.textBytes)
	for i, key := range e.sorter.sortRows(rows) {
		r := rows.at(int(uint32(key)))
		e.times[i], e.streams[i], e.arrivals[i] = r.time, int32(e.sorter.codes[r.stream]), r.arrival
		e.splitter.Add(rows.text(r), int(r.lineLen))
		if i == 0 {
			out.MinOffset, out.MaxOffset = r.arrival.Offset, r.arrival.Offset
		}
		out.MinOffset, out.MaxOffset = min(out.MinOffset, r.arrival.Offset), max(out.MaxOffset, r.arrival.Offset)
		out.LineBytes += int64(r.lineLen)
	}
}

func (e *Encoder) paginate(forms []split.Form) {
	e.pages, e.pageTimes = e.pages[:0], pack.Resize(e.pageTimes, len(e.times))
	times, runs := e.pageTimes, 0
	for k := range forms {
		for first, rows := 0, forms[k].Rows; first < len(rows); first += MaxPageRows {
			n := min(len(rows)-first, MaxPageRows)
			p := pageDraft{Page: Page{Form: k, Rows: n}, first: first, rows: rows[first:][:n], times: times[:n]}
			for i, row := range p.rows {
				p.times[i] = e.times[row]
				p.LineBytes += int64(e.splitter.LineLen(row))
			}
			e.pages, times, runs = append(e.pages, p), times[n:], runs+len(forms[k].Slots)
		}
	}
	e.slotRuns = pack.Resize(e.slotRuns, runs)
	free := e.slotRuns
	for i := range e.pages {
		n := len(forms[e.pages[i].Form].Slots)
		e.pages[i].Slots, free = free[:n], free[n:]
	}
}

func (e *Encoder) writeRun(values, times []int64) Run {
	var run Run
	e.data.bytes, run.Min, run.Max = e.runs.Append(e.data.bytes, values, times)
	run.extent = e.data.endPiece()
	return run
}

func (e *Encoder) writeLanes(streams int) {
	e.lanes[timeLane] = e.data.startLane()
	for i := range e.pages {
		p := &e.pages[i]
		e.data.bytes = e.runs.AppendTimes(e.data.bytes, p.times)
		p.Times = Run{Min: p.times[0], Max: p.times[p.Rows-1], extent: e.data.endPiece()}
	}
	e.lanes[streamLane] = e.data.startLane()
	for i := range e.pages {
		p := &e.pages[i]
		e.scratch[0] = pack.Resize(e.scratch[0], p.Rows)
		for k, row := range p.rows {
			e.scratch[0][k] = int64(e.streams[row])
		}
		p.Streams = e.writeRun(e.scratch[0], nil)
	}
	e.lanes[arrivalLane] = e.data.startLane()
	e.lastOffsets = pack.Resize(e.lastOffsets, streams)
	clear(e.lastOffsets)
	for i := range e.pages {
		e.writeArrivals(&e.pages[i], i+1)
	}
}

// A streamOffset is the offset of a stream's latest row in the page with this stamp.
type streamOffset struct {
	offset int64
	stamp  int
}

// writeArrivals stores offsets as they are or, where senders interleave so that it
// changes less often, as the step from the same stream's previous row.
func (e *Encoder) writeArrivals(p *pageDraft, stamp int) {
	offsets, steps := pack.Resize(e.scratch[0], p.Rows), pack.Resize(e.scratch[1], p.Rows)
	other := pack.Resize(e.scratch[2], p.Rows)
	e.scratch = [...][]int64{offsets, steps, other}
	changes, streamChanges, previous := 0, 0, int64(0)
	for i, row := range p.rows {
		offset, last := e.arrivals[row].Offset, &e.lastOffsets[e.streams[row]]
		if offset != previous {
			changes++
		}
		if last.stamp == stamp {
			previous = last.offset
		}
		if offset != previous {
			streamChanges++
		}
		offsets[i], steps[i], other[i] = offset, offset-previous, int64(e.arrivals[row].Partition)
		*last, previous = streamOffset{offset, stamp}, offset
	}
	if p.offsetsByStream = 4*streamChanges < 3*changes; p.offsetsByStream {
		p.firstOffset, steps[0], offsets = offsets[0], 0, steps
	}
	p.offsets = e.writeRun(offsets, nil)
	p.partitions = e.writeRun(other, nil)
	for i, row := range p.rows {
		other[i] = int64(e.arrivals[row].Rank)
	}
	p.ranks = e.writeRun(other, nil)
}

// addConstantIDs gives the id filter the text that is in no column.
func (e *Encoder) addConstantIDs(forms []split.Form) {
	for k := range forms {
		for i, text := range forms[k].Text {
			e.ids.Add(text, i > 0)
		}
		for _, item := range forms[k].Metadata {
			e.ids.Add(item.Value, false)
		}
	}
}

const (
	// A block ends with the first piece that takes it past this size.
	blockBytes = 32 << 10
	// A lane or piece starts a block of its own once either side has this size, so
	// that reading one column drags in little of the next.
	minBlockBytes = 8 << 10
)

// A dataWriter cuts a chunk's data into checksummed blocks, between pieces.
type dataWriter struct {
	bytes        []byte
	blocks       []block
	block, piece int // where the open ones start
}

func (w *dataWriter) reset() { *w = dataWriter{bytes: w.bytes[:0], blocks: w.blocks[:0]} }

// take returns the data. A large buffer is given away, not copied and kept.
func (w *dataWriter) take() []byte {
	const maxKeptBytes = 4 << 20
	data := w.bytes
	if len(data) <= maxKeptBytes {
		return slices.Clone(data)
	}
	w.bytes = nil
	return data
}

// endPiece returns the extent of what was appended to bytes since the last call.
func (w *dataWriter) endPiece() extent {
	x := extent{uint32(w.piece), uint32(len(w.bytes) - w.piece)}
	if x.length >= blockBytes {
		w.endBlock()
	}
	if w.piece = len(w.bytes); w.piece-w.block >= blockBytes {
		w.endBlock()
	}
	return x
}

func (w *dataWriter) startLane() int {
	if w.piece-w.block >= minBlockBytes {
		w.endBlock()
	}
	return w.piece
}

func (w *dataWriter) endBlock() {
	if b := w.bytes[w.block:w.piece]; len(b) > 0 {
		w.blocks = append(w.blocks, block{extent{uint32(w.block), uint32(len(b))}, pack.Checksum(b)})
		w.block = w.piece
	}
}
