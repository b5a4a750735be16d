package chunk

import (
	"sort"

	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/pack"
)

// maxPartValues is the most values that one part of a dictionary holds.
const maxPartValues = 1 << 20

// Values is a column's dictionary. Its values are distinct. A large one is read
// part by part, on demand. It is valid until its reader's next Reset.
type Values struct {
	reader *Reader
	column *Column
	parts  []*column.Block // those read so far

	// The block of the last code that was asked for.
	block        *column.Block
	first, count int
}

// Values returns the dictionary of a column that has one.
func (r *Reader) Values(col int) (*Values, error) {
	if len(r.values) == 0 {
		r.values = pack.Resize(r.values, len(r.chunk.Columns))
	}
	v, c := &r.values[col], &r.chunk.Columns[col]
	if v.reader == nil {
		if *v = (Values{reader: r, column: c, block: c.inline}); c.inline != nil {
			v.count = c.Count
		}
	}
	if v.block == nil && c.Dict && c.Kind.IsInteger() {
		if err := v.seek(0); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// seek makes block the one that holds a code.
func (v *Values) seek(code int) error {
	parts := v.column.parts
	i := sort.Search(len(parts), func(i int) bool { return parts[i].first > code }) - 1
	if v.parts == nil {
		v.parts = make([]*column.Block, len(parts))
	}
	if v.parts[i] == nil {
		b, err := v.reader.part(v.column, &parts[i])
		if err != nil {
			return err
		}
		v.parts[i] = b
	}
	v.block, v.first, v.count = v.parts[i], parts[i].first, parts[i].count
	return nil
}

func (r *Reader) part(c *Column, p *part) (*column.Block, error) {
	r.bytesRead += int64(p.values.length)
	if b, ok := r.chunk.store.Get(partKey(p.values)).(*column.Block); ok && b.Is(&c.Format, p.count) {
		return b, nil
	}
	frame, err := r.bytes(p.values, true)
	if err != nil {
		return nil, err
	}
	raw, err := pack.Expand(frame)
	if err != nil {
		return nil, r.damaged(p.values, err)
	}
	b, err := r.decoder.ReadBlock(&c.Format, p.count, raw)
	if err != nil {
		return nil, r.damaged(p.values, err)
	}
	r.chunk.store.Put(partKey(p.values), b, b.Size())
	return b, nil
}

// Append appends the printed value of a code to dst.
func (v *Values) Append(dst []byte, code int) ([]byte, error) {
	if uint(code-v.first) >= uint(v.count) {
		if err := v.seek(code); err != nil {
			return dst, err
		}
	}
	return v.block.Append(dst, code-v.first), nil
}

// Len returns the length of the printed value of a code.
func (v *Values) Len(code int) (int, error) {
	if v.column.MinLen == v.column.MaxLen {
		return v.column.MinLen, nil
	}
	if uint(code-v.first) >= uint(v.count) {
		if err := v.seek(code); err != nil {
			return 0, err
		}
	}
	return v.block.ValueLen(code - v.first), nil
}

// Ints returns the values of an integer kind by code. They must not be changed.
func (v *Values) Ints() []int64 { return v.block.Ints() }

// Containing returns the rising codes whose printed values hold the needle. With
// fold, ASCII letters match in either case, and the Kelvin sign and the long s
// match k and s.
func (v *Values) Containing(needle string, fold bool, dst []uint32) ([]uint32, error) {
	r, c := v.reader, v.column
	r.searcher.Reset(needle, fold)
	dst = dst[:0]
	switch {
	case !r.searcher.Possible(&c.Bytes, c.MaxLen):
		return dst, nil
	case c.inline != nil:
		return r.searcher.Append(dst, c.inline, 0), nil
	}
	for i := range c.parts {
		possible, err := r.partMayMatch(&c.parts[i])
		if possible {
			err = v.seek(c.parts[i].first)
		}
		if err != nil {
			return nil, err
		} else if possible {
			dst = r.searcher.Append(dst, v.block, v.first)
		}
	}
	return dst, nil
}

// MayContain is a cheap Containing, which decodes nothing and is sure only of a no.
func (v *Values) MayContain(needle string, fold bool) (bool, error) {
	r, c := v.reader, v.column
	if r.searcher.Reset(needle, fold); c.inline != nil {
		return len(r.searcher.Append(nil, c.inline, 0)) > 0, nil
	}
	for i := range c.parts {
		if possible, err := r.partMayMatch(&c.parts[i]); possible || err != nil {
			return possible, err
		}
	}
	return false, nil
}

// partMayMatch asks a part's gram filter about the searcher's needle.
func (r *Reader) partMayMatch(p *part) (bool, error) {
	if p.grams.length == 0 {
		return true, nil
	}
	filter, err := r.bytes(p.grams, false)
	return err == nil && r.searcher.MayMatch(filter), err
}
