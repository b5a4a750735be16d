package chunk

import (
	"encoding/binary"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/pack"
	"github.com/kerflog/kerf/internal/split"
)

// Where a column's dictionary is. The numbers are stored.
const (
	noDictionary = iota
	inHeader
	inData
)

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func (e *Encoder) appendHeader(dst []byte, streams int, forms []split.Form, slotColumns []int) []byte {
	dst = pack.AppendInt(pack.AppendInt(dst, streams), len(e.data.blocks))
	for _, b := range e.data.blocks {
		dst = binary.LittleEndian.AppendUint32(pack.AppendInt(dst, int(b.length)), b.checksum)
	}
	for _, start := range e.lanes {
		dst = pack.AppendInt(dst, start)
	}
	dst = pack.AppendInt(dst, len(e.columns))
	previous := 0
	for i := range e.columns {
		c := &e.columns[i]
		dst, previous = appendColumn(pack.AppendInt(dst, c.start-previous), c), c.start
	}

	e.key = e.key[:0]
	for k := range forms {
		for _, text := range forms[k].Text {
			e.key = append(e.key, text...)
		}
	}
	dst = pack.AppendInt(pack.AppendString(dst, alias.String(e.key)), len(forms))
	for k := range forms {
		n := len(forms[k].Slots)
		dst, slotColumns = appendForm(dst, &forms[k], slotColumns[:n]), slotColumns[n:]
	}

	dst = pack.AppendInt(dst, len(e.pages))
	var before Page
	for i := range e.pages {
		dst, before = appendPage(dst, &e.pages[i].Page, &before), e.pages[i].Page
	}
	return dst
}

func appendColumn(dst []byte, c *columnDraft) []byte {
	dst = column.AppendFormat(dst, &c.Format)
	dst = pack.AppendInt(pack.AppendInt(dst, c.MinLen), c.MaxLen-c.MinLen)
	if c.Kind == Number {
		dst = appendBool(dst, c.negative)
	}
	switch {
	case !c.Dict:
		return append(dst, noDictionary)
	case c.parts == nil:
		return pack.AppendString(pack.AppendInt(append(dst, inHeader), c.Count), alias.String(c.stored))
	}
	dst = append(dst, inData)
	if c.Kind == Text {
		for _, word := range c.Bytes {
			dst = binary.LittleEndian.AppendUint64(dst, word)
		}
		dst = append(dst, byte(c.Flags))
	}
	dst = pack.AppendInt(pack.AppendInt(dst, int(c.parts[0].values.offset)), len(c.parts))
	for _, p := range c.parts {
		dst = pack.AppendInt(pack.AppendInt(pack.AppendInt(dst, p.count), int(p.values.length)), int(p.grams.length))
	}
	return dst
}

func appendForm(dst []byte, f *split.Form, columns []int) []byte {
	dst = pack.AppendInt(dst, len(f.Text)-1)
	for _, text := range f.Text {
		dst = pack.AppendInt(dst, len(text))
	}
	dst = pack.AppendInt(appendBool(dst, f.Packed), len(f.Metadata))
	for _, item := range f.Metadata {
		if dst = appendBool(pack.AppendString(dst, item.Name), item.Slot >= 0); item.Slot < 0 {
			dst = pack.AppendString(dst, item.Value)
		}
	}
	for _, index := range columns {
		dst = pack.AppendInt(dst, index)
	}
	return dst
}

func appendPage(dst []byte, p, before *Page) []byte {
	dst = pack.AppendInt(pack.AppendInt(pack.AppendInt(dst, p.Form-before.Form), p.Rows), int(p.LineBytes))
	dst = appendRun(appendRun(dst, &p.Times, before.Times.Min), &p.Streams, 0)
	if dst = appendBool(dst, p.offsetsByStream); p.offsetsByStream {
		dst = binary.AppendVarint(dst, p.firstOffset)
	}
	dst = appendRun(appendRun(appendRun(dst, &p.offsets, before.offsets.Min), &p.partitions, 0), &p.ranks, 0)
	for i := range p.Slots {
		dst = appendRun(dst, &p.Slots[i], 0)
	}
	return dst
}

// appendRun leaves out the run's offset, which follows from the runs before it in its lane.
func appendRun(dst []byte, r *Run, origin int64) []byte {
	dst = binary.AppendUvarint(binary.AppendVarint(dst, r.Min-origin), uint64(r.Max-r.Min))
	if r.Min == r.Max {
		return dst
	}
	return pack.AppendInt(dst, int(r.length))
}
