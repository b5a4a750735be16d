package column

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/pack"
)

// A Block is a stretch of a dictionary, decoded and immutable.
type Block struct {
	format Format
	data   string   // Text values end to end, or Hex values in binary
	ends   []uint32 // of Text values
	ints   []int64
}

// AppendTexts appends the stored form of a block of the Text values
// text[ends[i-1]:ends[i]], the first of which begins at start.
func AppendTexts(dst, text []byte, start uint32, ends []uint32) []byte {
	end := start
	for _, next := range ends {
		dst, end = pack.AppendInt(dst, int(next-end)), next
	}
	return append(dst, text[start:end]...)
}

// AppendInts appends the stored form of a block of an integer kind.
func (e *Encoder) AppendInts(dst []byte, values []int64) []byte {
	var data []byte
	for run := range slices.Chunk(values, MaxRunLen) {
		var lo, hi int64
		data, lo, hi = e.Append(data[:0], run, nil)
		dst = binary.AppendUvarint(binary.AppendVarint(dst, lo), uint64(hi-lo))
		dst = pack.AppendString(dst, alias.String(data))
	}
	return dst
}

// ReadBlock decodes a block of count values. It may share src's memory.
func (d *Decoder) ReadBlock(f *Format, count int, src []byte) (*Block, error) {
	b, c := &Block{format: *f}, pack.NewCursor(src)
	switch f.Kind {
	case Hex:
		b.data = alias.String(c.Take(count * f.Width))
	case Text:
		if count > len(src) || len(src) > math.MaxInt32 {
			return nil, errLength
		}
		b.ends = make([]uint32, count)
		end := 0
		for i := range b.ends {
			end += c.Int(len(src) - end)
			b.ends[i] = uint32(end)
		}
		b.data = alias.String(c.Take(end))
	default:
		for len(b.ints) < count && c.Err() == nil {
			r := Run{Len: min(count-len(b.ints), MaxRunLen), Min: c.Varint()}
			r.Max, r.Data = r.Min+int64(c.Uvarint()), c.Bytes()
			c.Require(r.Min < r.Max || r.Min == r.Max && r.Len == 1, "dictionary bounds")
			b.ints = append(b.ints, make([]int64, r.Len)...)
			if err := d.Ints(b.ints[len(b.ints)-r.Len:], &r, nil); err != nil {
				return nil, err
			}
		}
	}
	return b, c.Finish()
}

// Size returns about how much memory the block takes.
func (b *Block) Size() int {
	const fixed = 160
	return fixed + len(b.data) + 5*len(b.ends) + 8*cap(b.ints)
}

// Ints returns the values of an integer kind. They must not be changed.
func (b *Block) Ints() []int64 { return b.ints }

// Traits returns the bytes and flags of a block of Text.
func (b *Block) Traits() (ByteSet, Flags) { return Describe(b.data, b.ends) }

// stored returns value i of a Text or Hex block as it is kept.
func (b *Block) stored(i int) string {
	switch {
	case b.format.Kind == Hex:
		return b.data[i*b.format.Width:][:b.format.Width]
	case i == 0:
		return b.data[:b.ends[0]]
	}
	return b.data[b.ends[i-1]:b.ends[i]]
}

// Append prints value i.
func (b *Block) Append(dst []byte, i int) []byte {
	switch b.format.Kind {
	case Text:
		return append(dst, b.stored(i)...)
	case Hex:
		return b.format.appendHex(dst, b.stored(i))
	}
	return b.format.AppendText(dst, b.ints[i])
}

// ValueLen returns the printed length of value i.
func (b *Block) ValueLen(i int) int {
	if b.format.Kind == Text {
		return len(b.stored(i))
	}
	var text [2 * maxHexBytes]byte
	return len(b.Append(text[:0], i))
}

// Is reports whether the block has this format and number of values.
func (b *Block) Is(f *Format, count int) bool { return b.format == *f && b.len() == count }

func (b *Block) len() int {
	if b.format.Kind == Hex {
		return len(b.data) / b.format.Width
	}
	return len(b.ends) + len(b.ints)
}

// A Searcher finds the values that hold a needle. The zero value is ready for
// Reset. It is reusable and not safe for concurrent use.
type Searcher struct {
	needle   string
	fold     bool
	patterns []string // of the needle in Hex values, once they are needed
	scratch  []byte
}

// Reset sets the needle. With fold, ASCII letters match in either case, and the
// Kelvin sign and the long s match k and s, as under a regular expression's (?i).
func (s *Searcher) Reset(needle string, fold bool) {
	if fold {
		if s.scratch = appendFolded(s.scratch[:0], needle); string(s.scratch) != needle {
			needle = string(s.scratch)
		}
	}
	if needle != s.needle {
		s.needle, s.patterns = strings.Clone(needle), nil
	}
	s.fold = fold
}

// Possible reports whether values of these bytes and this length could hold the needle.
func (s *Searcher) Possible(set *ByteSet, maxLen int) bool {
	if len(s.needle) > maxLen {
		return false
	}
	if !s.fold {
		return set.HasAll(s.needle)
	}
	for i := range len(s.needle) {
		b := s.needle[i]
		if !set.Has(b) && (!IsLetter(b) || !set.Has(b&^0x20)) && (b != 'k' || !set.HasAll(kelvin)) && (b != 's' || !set.HasAll(longS)) {
			return false
		}
	}
	return true
}

// Append appends first plus the index of each value of b that holds the needle, rising.
func (s *Searcher) Append(dst []uint32, b *Block, first int) []uint32 {
	switch {
	case s.needle == "":
	case b.format.Kind.IsInteger():
		return s.AppendInts(dst, &b.format, b.Ints(), first)
	case b.format.Kind == Text && !s.fold:
		return s.appendText(dst, b.data, b.ends, first)
	case b.format.Kind == Text && !hasFoldingRunes(b.data):
		s.scratch = appendLower(s.scratch[:0], b.data)
		return s.appendText(dst, alias.String(s.scratch), b.ends, first)
	case b.format.Kind == Hex:
		if s.patterns == nil {
			s.patterns = hexPatterns(s.needle)
		}
		if s.patterns != nil {
			return s.appendHex(dst, b, first)
		}
	}
	for i := range b.len() {
		if s.holds(b, i) {
			dst = append(dst, uint32(first+i))
		}
	}
	return dst
}

func (s *Searcher) holds(b *Block, i int) bool {
	s.scratch = b.Append(s.scratch[:0], i)
	value := s.scratch
	if s.fold {
		s.scratch = appendFolded(s.scratch, alias.String(value))
		value = s.scratch[len(value):]
	}
	return strings.Contains(alias.String(value), s.needle)
}

func (s *Searcher) appendText(dst []uint32, text string, ends []uint32, first int) []uint32 {
	for at, i := 0, 0; i < len(ends); i++ {
		found := strings.Index(text[at:], s.needle)
		if found < 0 {
			break
		}
		if found += at; int(ends[i]) <= found {
			i += sort.Search(len(ends)-i, func(k int) bool { return int(ends[i+k]) > found })
		}
		// If this match runs past the value's end, any later one would too.
		if at = int(ends[i]); found+len(s.needle) <= at {
			dst = append(dst, uint32(first+i))
		}
	}
	return dst
}

func (s *Searcher) appendHex(dst []uint32, b *Block, first int) []uint32 {
	start, width := len(dst), b.format.Width
	for _, pattern := range s.patterns {
		for at := 0; ; {
			found := strings.Index(b.data[at:], pattern)
			if found < 0 {
				break
			}
			i := (at + found) / width
			if at = (i + 1) * width; s.holds(b, i) {
				dst = append(dst, uint32(first+i))
			}
		}
	}
	slices.Sort(dst[start:])
	return dst[:start+len(slices.Compact(dst[start:]))]
}
