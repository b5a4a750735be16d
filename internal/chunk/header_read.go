package chunk

import (
	"math"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pack"
)

// Parse reads the Header of an encoded chunk, and checks every index and extent in
// it. The chunk needs a Store, from Bind, before a Reader can use it.
func Parse(header []byte) (*Chunk, error) {
	raw, err := pack.Expand(header)
	if err != nil {
		return nil, err
	}
	p := headerParser{Cursor: pack.NewCursor(raw), chunk: &Chunk{bytes: len(raw) + int(unsafe.Sizeof(Chunk{}))}}
	for _, read := range []func(){p.readLayout, p.readColumns, p.readForms, p.readPages} {
		if read(); p.Err() != nil {
			break
		}
	}
	if err := p.Finish(); err != nil {
		return nil, err
	}
	return p.chunk, nil
}

// Size returns about how much memory the chunk takes.
func (c *Chunk) Size() int { return c.bytes }

// Streams returns how many stream codes the chunk has.
func (c *Chunk) Streams() int { return c.streams }

// DataBytes returns the length of the chunk's data.
func (c *Chunk) DataBytes() int {
	if len(c.blocks) == 0 {
		return 0
	}
	return c.blocks[len(c.blocks)-1].end()
}

func (x extent) end() int { return int(x.offset) + int(x.length) }

type headerParser struct {
	pack.Cursor
	chunk   *Chunk
	decoder column.Decoder
	lanes   [fixedLanes]int // where the next run of each starts
	next    []int           // the same for each column
	key     []byte
}

// allocate is make, on the chunk's account.
func allocate[T any](p *headerParser, n int) []T {
	var zero T
	p.chunk.bytes += n * int(unsafe.Sizeof(zero))
	return make([]T, n)
}

func (p *headerParser) bool() bool { return p.Int(1) == 1 }

func (p *headerParser) string() string { return alias.String(p.Bytes()) }

// extent reads the length of what starts at *at, and moves that past it.
func (p *headerParser) extent(at *int) extent {
	x := extent{uint32(*at), uint32(p.Int(p.chunk.DataBytes() - *at))}
	*at = x.end()
	return x
}

func (p *headerParser) readLayout() {
	c := p.chunk
	c.streams = p.Int(math.MaxInt32)
	c.blocks = allocate[block](p, p.Count())
	size := 0
	for i := range c.blocks {
		c.blocks[i] = block{extent{uint32(size), uint32(p.Int(math.MaxUint32 - size))}, p.Uint32()}
		size = c.blocks[i].end()
	}
	for i := range p.lanes {
		p.lanes[i] = p.Int(size)
	}
}

func (p *headerParser) readColumns() {
	p.chunk.Columns = allocate[Column](p, p.Count())
	p.next = make([]int, len(p.chunk.Columns))
	start := 0
	for i := 0; i < len(p.next) && p.Err() == nil; i++ {
		start += p.Int(p.chunk.DataBytes() - start)
		p.next[i] = start
		p.readColumn(&p.chunk.Columns[i])
	}
}

func (p *headerParser) readColumn(c *Column) {
	c.Format = column.ReadFormat(&p.Cursor)
	c.MinLen = p.Int(math.MaxInt32)
	c.MaxLen = c.MinLen + p.Int(math.MaxInt32-c.MinLen)
	if negative := c.Kind == Number && p.bool(); c.Kind != Text {
		c.Bytes, c.Flags = c.Traits(negative)
	}
	switch p.Int(inData) {
	case noDictionary:
		p.Require(c.Kind.IsInteger(), "column without a dictionary")
	case inHeader:
		p.readInline(c)
	case inData:
		p.readParts(c)
	}
}

func (p *headerParser) readInline(c *Column) {
	c.Dict, c.Count = true, p.Int(maxInlineBytes)
	stored := p.Bytes()
	if p.Err() != nil {
		return
	}
	b, err := p.decoder.ReadBlock(&c.Format, c.Count, stored)
	if p.Require(err == nil, "dictionary"); err != nil {
		return
	}
	if c.inline = b; c.Kind == Text {
		c.Bytes, c.Flags = b.Traits()
	}
	p.chunk.bytes += b.Size()
}

func (p *headerParser) readParts(c *Column) {
	if c.Dict = true; c.Kind == Text {
		for i := range c.Bytes {
			c.Bytes[i] = uint64(p.Uint32()) | uint64(p.Uint32())<<32
		}
		c.Flags = Flags(p.Int(int(StringBody | Balanced)))
	}
	at := p.Int(p.chunk.DataBytes())
	c.parts = allocate[part](p, p.Count())
	for i := range c.parts {
		x := &c.parts[i]
		x.first, x.count, x.values = c.Count, p.Int(maxPartValues), p.extent(&at)
		x.grams.length = uint32(column.ReadGramSize(&p.Cursor))
		c.Count += x.count
		p.Require(x.count > 0 && x.values.length > 0 && c.Count <= math.MaxInt32, "dictionary part")
	}
	for i := range c.parts {
		c.parts[i].grams.offset = uint32(at)
		at += int(c.parts[i].grams.length)
	}
	p.Require(at <= p.chunk.DataBytes() && (len(c.parts) == 1 || !c.Kind.IsInteger()), "dictionary parts")
}

func (p *headerParser) readForms() {
	c := p.chunk
	c.Text = p.string()
	c.Forms = allocate[Form](p, p.Count())
	text := c.Text
	for k := 0; k < len(c.Forms) && p.Err() == nil; k++ {
		f := &c.Forms[k]
		f.Text = allocate[string](p, p.Count()+1)
		for i := range f.Text {
			n := p.Int(len(text))
			f.Text[i], text = text[:n], text[n:]
		}
		f.Slots = allocate[int](p, p.readMetadata(f))
		for i := range f.Slots {
			f.Slots[i] = p.Int(len(c.Columns) - 1)
		}
		if p.Err() == nil {
			p.describe(f)
		}
	}
	p.Require(text == "", "form text")
}

// readMetadata returns the number of the form's slots.
func (p *headerParser) readMetadata(f *Form) (slots int) {
	slots, f.Packed = len(f.Text)-1, p.bool()
	f.Metadata = allocate[Item](p, p.Count())
	for i := range f.Metadata {
		item := &f.Metadata[i]
		if item.Name = p.string(); p.bool() {
			item.Slot, slots = slots, slots+1
		} else {
			item.Slot, item.Value = -1, p.string()
		}
		isLevel := item.Name == labels.Level
		p.Require((i == 0 || f.Metadata[i-1].Name < item.Name) && (item.Slot < 0 || !isLevel) && (isLevel || !f.Packed), "metadata name")
	}
	if f.Packed {
		slots++
	}
	return slots
}

// describe works out what a form implies: its hash, its constant metadata, and
// names for its columns.
func (p *headerParser) describe(f *Form) {
	name := func(slot int, name string) {
		if c := &p.chunk.Columns[f.Slots[slot]]; c.Name == "" {
			c.Name = name
		}
	}
	key := pack.AppendInt(appendBool(p.key[:0], f.Packed), len(f.Text))
	for i, text := range f.Text {
		if key = pack.AppendString(key, text); i < len(f.Text)-1 {
			name(i, text[contextStart(text):])
		}
	}
	var constants []byte
	for _, item := range f.Metadata {
		if key = appendBool(labels.Append(key, item.Name, item.Value), item.Slot < 0); item.Slot >= 0 {
			name(item.Slot, item.Name)
		} else {
			constants = labels.Append(constants, item.Name, item.Value)
		}
	}
	hash := xxh3.Hash128(key)
	f.Hash, f.metadata, p.key = [2]uint64{hash.Hi, hash.Lo}, labels.View(constants), key
	p.chunk.bytes += cap(constants)
}

func (p *headerParser) readPages() {
	c := p.chunk
	c.Pages = allocate[Page](p, p.Count())
	before := &Page{}
	for i := range c.Pages {
		page := &c.Pages[i]
		page.Form = before.Form + p.Int(len(c.Forms)-1-before.Form)
		page.Rows, page.LineBytes = p.Int(MaxPageRows), int64(p.Int(math.MaxInt32))
		if p.Require(page.Rows > 0, "page"); p.Err() != nil {
			return
		}
		page.Times = p.run(&p.lanes[timeLane], before.Times.Min)
		page.MinTime, page.MaxTime = page.Times.Min, page.Times.Max
		page.Streams = p.codes(&p.lanes[streamLane], c.streams)
		if page.offsetsByStream = p.bool(); page.offsetsByStream {
			page.firstOffset = p.Varint()
		}
		page.offsets = p.run(&p.lanes[arrivalLane], before.offsets.Min)
		page.partitions = p.codes(&p.lanes[arrivalLane], math.MaxUint32+1)
		page.ranks = p.codes(&p.lanes[arrivalLane], math.MaxUint32+1)
		page.Slots = allocate[Run](p, len(c.Forms[page.Form].Slots))
		for slot, index := range c.Forms[page.Form].Slots {
			if col := &c.Columns[index]; col.Dict {
				page.Slots[slot] = p.codes(&p.next[index], col.Count)
			} else {
				page.Slots[slot] = p.run(&p.next[index], 0)
			}
		}
		before = page
	}
}

func (p *headerParser) run(at *int, origin int64) Run {
	r := Run{Min: origin + p.Varint()}
	if r.Max = r.Min + int64(p.Uvarint()); r.Max != r.Min {
		r.extent = p.extent(at)
		p.Require(r.Min < r.Max && r.length > 0, "run")
	}
	return r
}

// codes reads a run of values from 0 to count-1.
func (p *headerParser) codes(at *int, count int) Run {
	r := p.run(at, 0)
	p.Require(r.Min >= 0 && r.Max < int64(count), "code range")
	return r
}
