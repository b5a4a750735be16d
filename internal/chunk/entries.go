package chunk

import (
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pack"
)

// An entryBuilder is the scratch space of Entries.
type entryBuilder struct {
	times, values     []int64
	slots             []slotValues
	line, meta, value []byte
}

// slotValues is what one slot holds for the rows being rebuilt.
type slotValues struct {
	values     []int64
	format     *Format
	dictionary *Values // or nil
}

func (s *slotValues) append(dst []byte, i int) ([]byte, error) {
	if s.dictionary == nil {
		return s.format.AppendText(dst, s.values[i]), nil
	}
	return s.dictionary.Append(dst, int(s.values[i]))
}

// Entries rebuilds the given rising rows of a page and passes each to yield, until
// that returns an error. The entry is valid only during the call, in which the
// reader may be used for anything but Entries and Reset.
func (r *Reader) Entries(p *Page, rows []uint16, yield func(row uint16, e entry.Entry) error) error {
	if err := r.gatherSlots(p, rows); err != nil {
		return err
	}
	b, f := &r.builder, &r.chunk.Forms[p.Form]
	for i, row := range rows {
		line, err := b.buildLine(f, i)
		if err != nil {
			return err
		}
		metadata, err := b.buildMetadata(f, i)
		if err != nil {
			return err
		}
		if err := yield(row, entry.Entry{Time: b.times[i], Line: line, Metadata: metadata}); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) gatherSlots(p *Page, rows []uint16) (err error) {
	read := func(run *Run, dst []int64) ([]int64, error) {
		if len(rows) == p.Rows {
			return r.Ints(p, run, dst)
		}
		return r.Gather(p, run, rows, dst)
	}
	b := &r.builder
	if b.times, err = read(&p.Times, b.times); err != nil {
		return err
	}
	b.values, b.slots = pack.Resize(b.values, len(rows)*len(p.Slots)), pack.Resize(b.slots, len(p.Slots))
	for i, index := range r.chunk.Forms[p.Form].Slots {
		s, c := &b.slots[i], &r.chunk.Columns[index]
		*s = slotValues{format: &c.Format}
		if s.values, err = read(&p.Slots[i], b.values[i*len(rows):]); err != nil {
			return err
		}
		if c.Dict {
			if s.dictionary, err = r.Values(index); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *entryBuilder) buildLine(f *Form, i int) (_ string, err error) {
	line := b.line[:0]
	line = append(line, f.Text[0]...)
	for slot, text := range f.Text[1:] {
		if line, err = b.slots[slot].append(line, i); err != nil {
			return "", err
		}
		line = append(line, text...)
	}
	b.line = line
	return alias.String(line), nil
}

func (b *entryBuilder) buildMetadata(f *Form, i int) (_ labels.Set, err error) {
	if len(f.Slots) == len(f.Text)-1 {
		return f.metadata, nil
	}
	if f.Packed {
		if b.value, err = b.slots[len(f.Slots)-1].append(b.value[:0], i); err != nil {
			return "", err
		}
		return b.withLevel(labels.View(b.value), f.metadata), nil
	}
	meta := b.meta[:0]
	for _, item := range f.Metadata {
		if item.Slot >= 0 {
			if b.value, err = b.slots[item.Slot].append(b.value[:0], i); err != nil {
				return "", err
			}
			item.Value = alias.String(b.value)
		}
		meta = labels.Append(meta, item.Name, item.Value)
	}
	b.meta = meta
	return labels.View(meta), nil
}

// withLevel puts the level, a set of at most one label, in its place among the others.
func (b *entryBuilder) withLevel(others, level labels.Set) labels.Set {
	after := others
	for {
		name, _, rest, ok := after.Cut()
		if !ok || name > labels.Level {
			break
		}
		after = rest
	}
	b.meta = append(append(append(b.meta[:0], others[:len(others)-len(after)]...), level...), after...)
	return labels.View(b.meta)
}
