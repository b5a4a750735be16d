package chunk

import (
	"math"
	"slices"
	"strings"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/idfilter"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pack"
	"github.com/kerflog/kerf/internal/split"
)

// A columnDraft is a column being written.
type columnDraft struct {
	Column
	uses      []use
	rows      int
	packed    bool // its values are sets of metadata
	afterDash bool // a '-' may precede a value
	negative  bool
	start     int    // of its runs in the data
	stored    []byte // its dictionary, if that goes in the header
}

// A use is one slot of one form.
type use struct {
	slot   int
	pages  []pageDraft
	rows   []int32
	values []int64
	done   int // rows that have their dictionary code
}

// assignColumns gives slots the same column if they have the same type and
// context, and returns the column of each slot of each form in turn.
func (e *Encoder) assignColumns(forms []split.Form) []int {
	clear(e.columns)
	e.columns = e.columns[:0]
	e.contexts.Reset()
	var slotColumns []int
	pages := e.pages
	for k := range forms {
		f := &forms[k]
		count, context := (len(f.Rows)+MaxPageRows-1)/MaxPageRows, ""
		items := f.Metadata
		for i := range f.Slots {
			slot, inLine, packed := &f.Slots[i], i < len(f.Text)-1, f.Packed && i == len(f.Slots)-1
			if inLine {
				context = nextContext(context, f.Text[i])
			} else if context = ""; !packed {
				for items[0].Slot != i {
					items = items[1:]
				}
				context = items[0].Name
			}
			if slot.Role == split.Rest { // so that a search for an error's words skips the other levels' text
				context = levelOf(f) + context
			}
			index := e.columnFor(slot, context, packed)
			c := &e.columns[index]
			c.uses = append(c.uses, use{slot: i, pages: pages[:count], rows: f.Rows, values: slot.Values})
			c.rows += len(f.Rows)
			c.afterDash = c.afterDash || inLine && (strings.HasSuffix(f.Text[i], "-") || i > 0 && f.Text[i] == "")
			slotColumns = append(slotColumns, index)
		}
		pages = pages[count:]
	}
	return slotColumns
}

// nextContext returns what tells a slot from others: the text before it from the
// last key or word on or, if that is only punctuation, the context before that too.
func nextContext(previous, text string) string {
	if start := contextStart(text); start > 0 || text != "" && IsWordByte(text[0]) {
		return text[start:]
	}
	text = previous + "\x00" + text
	return text[max(0, len(text)-maxContextBytes):]
}

const maxContextBytes = 64

// contextStart returns where the last key or word of text starts, or 0.
func contextStart(text string) int {
	start, floor := len(text), max(0, len(text)-maxContextBytes)
	for start > floor && !IsWordByte(text[start-1]) {
		start--
	}
	for start > floor && (IsWordByte(text[start-1]) || text[start-1] == '_' || text[start-1] == '.') {
		start--
	}
	return start
}

func (e *Encoder) columnFor(slot *split.Slot, context string, packed bool) int {
	e.key = append(appendBool(append(column.AppendFormat(e.key[:0], &slot.Format), byte(slot.Role)), packed), context...)
	index, added := e.contexts.Add(alias.String(e.key))
	if added {
		e.columns = append(e.columns, columnDraft{Column: Column{Format: slot.Format, MinLen: math.MaxInt}, packed: packed})
	}
	if c := &e.columns[index]; c.Kind.IsInteger() {
		c.MinLen, c.MaxLen = min(c.MinLen, slot.MinLen), max(c.MaxLen, slot.MaxLen)
	}
	return index
}

// writeColumn writes a column's runs, page by page, and then its dictionary.
func (e *Encoder) writeColumn(c *columnDraft) {
	if c.Kind.IsInteger() {
		e.addIntegerIDs(c)
		c.Dict = e.codeIntegers(c)
	} else {
		e.codeText(c)
		c.Dict = true
	}
	if c.Dict {
		c.Count = e.dict.Len()
		e.dict.orderByFrequency(c)
	}

	c.start = e.data.startLane()
	for uses := c.uses; len(uses) > 0; {
		n := 1 // slots of one form, whose runs alternate
		for n < len(uses) && &uses[n].pages[0] == &uses[0].pages[0] {
			n++
		}
		for i := range uses[0].pages {
			for _, u := range uses[:n] {
				e.writeSlot(c, &u.pages[i], &u)
			}
		}
		uses = uses[n:]
	}
	if c.Dict {
		e.writeDictionary(c)
	}
}

func (e *Encoder) writeSlot(c *columnDraft, p *pageDraft, u *use) {
	times := p.times
	if c.Dict {
		times = nil
	}
	p.Slots[u.slot] = e.writeRun(u.values[p.first:][:p.Rows], times)
	c.negative = c.negative || p.Slots[u.slot].Min < 0
}

// addIntegerIDs gives the id filter the numbers whose affixes make ids of them.
func (e *Encoder) addIntegerIDs(c *columnDraft) {
	if c.Kind != Number || c.Prefix == "" && c.Suffix == "" || c.MaxLen < idfilter.MinKeyLen {
		return
	}
	for _, u := range c.uses {
		for _, v := range u.values {
			e.key = c.AppendText(e.key[:0], v)
			e.ids.Add(alias.String(e.key), c.afterDash)
		}
	}
}

// codeText replaces the values of a Text or Hex column with dictionary codes.
func (e *Encoder) codeText(c *columnDraft) {
	e.dict.fill(c, func(values []int64) bool {
		e.splitter.Warm(values)
		for i, v := range values {
			text := e.splitter.Value(v)
			stored := text
			if c.Kind == Hex {
				e.key = c.AppendBinary(e.key[:0], text)
				stored = alias.String(e.key)
			}
			code, added := e.dict.Add(stored)
			if values[i] = int64(code); added {
				c.MinLen, c.MaxLen = min(c.MinLen, len(text)), max(c.MaxLen, len(text))
				e.addTextIDs(c, text)
			}
		}
		return true
	})
}

func (e *Encoder) addTextIDs(c *columnDraft, text string) {
	if !c.packed {
		e.ids.Add(text, c.afterDash)
		return
	}
	for _, value := range labels.Set(text).All() {
		e.ids.Add(value, false)
	}
}

const (
	// A dictionary up to this size lives in the header, where a query finds it
	// without a read and where it is compressed along with the forms.
	maxInlineBytes = 4 << 10

	textPartBytes = 128 << 10
	hexPartBytes  = blockBytes

	// zstd decodes at a third of LZ4's speed, so it must come under this share of its size.
	zstdShare = 0.85
)

func (e *Encoder) writeDictionary(c *columnDraft) {
	d := &e.dict.Dictionary
	switch {
	case c.Kind.IsInteger():
		e.scratch[0] = e.dict.integers(e.scratch[0])
		e.raw = e.runs.AppendInts(e.raw[:0], e.scratch[0])
		for _, v := range e.scratch[0] {
			c.negative = c.negative || v < 0
		}
		if len(e.raw) <= maxInlineBytes && c.Count <= maxInlineBytes/8 {
			c.stored = append(c.stored, e.raw...)
		} else {
			e.writePart(c, c.Count, e.raw, pack.Raw)
		}
	case c.Kind == Hex && len(d.Text) <= maxInlineBytes/8: // random bytes would only slow the header
		c.stored = append(c.stored, d.Text...)
	case c.Kind == Hex:
		for first, step := 0, hexPartBytes/c.Width; first < c.Count; first += step {
			count := min(step, c.Count-first)
			e.writePart(c, count, d.Text[first*c.Width:][:count*c.Width], pack.Raw)
		}
	case len(d.Text)+c.Count <= maxInlineBytes:
		c.stored = column.AppendTexts(nil, d.Text, 0, d.Ends)
	default:
		c.Bytes, c.Flags = column.Describe(alias.String(d.Text), d.Ends)
		e.writeTextParts(c)
	}
}

func (e *Encoder) writePart(c *columnDraft, count int, raw []byte, codec pack.Codec) {
	e.data.bytes = e.frames.Append(e.data.bytes, raw, codec)
	c.parts = append(c.parts, part{count: count, values: e.data.endPiece()})
}

// writeTextParts writes the parts of a large Text dictionary, and then their gram filters.
func (e *Encoder) writeTextParts(c *columnDraft) {
	d, codec := &e.dict.Dictionary, pack.LZ4
	e.data.startLane()
	for first := 0; first < c.Count; {
		start, end := d.Start(first), first+1
		for end < c.Count && int(d.Ends[end]-start)+end-first <= textPartBytes {
			end++
		}
		e.raw = column.AppendTexts(e.raw[:0], d.Text, start, d.Ends[first:end])
		if first == 0 {
			codec = e.chooseCodec(e.raw)
		}
		e.writePart(c, end-first, e.raw, codec)
		if first == 0 { // make room for the other parts at once, judging by this one
			e.data.bytes = slices.Grow(e.data.bytes, int(c.parts[0].values.length)*(len(d.Text)/len(e.raw))*5/4)
		}
		first = end
	}
	e.data.startLane()
	first := 0
	for i := range c.parts {
		p := &c.parts[i]
		text := d.Text[d.Start(first):d.Ends[first+p.count-1]]
		e.data.bytes = column.AppendGrams(e.data.bytes, text, int(p.values.length)/8)
		p.grams, first = e.data.endPiece(), first+p.count
	}
}

// chooseCodec tries both codecs on the end of a part, away from its lengths.
func (e *Encoder) chooseCodec(raw []byte) pack.Codec {
	const trialBytes = 16 << 10
	if len(raw) <= 2*trialBytes {
		return pack.Zstd // either decodes in microseconds
	}
	trial := raw[len(raw)-trialBytes:]
	e.key = e.frames.Append(e.key[:0], trial, pack.LZ4)
	light := len(e.key)
	if e.key = e.frames.Append(e.key[:0], trial, pack.Zstd); float64(len(e.key)) < zstdShare*float64(light) {
		return pack.Zstd
	}
	return pack.LZ4
}
