package chunk

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/pack"
)

// A dictionaryBuilder makes the dictionary of one column after another.
type dictionaryBuilder struct {
	column.Dictionary
	early int // its size after a quarter of the rows

	ranks   []uint64
	renamed []int64
	text    []byte
	ends    []uint32
}

// fill empties the dictionary and passes a column's values to code, until that
// returns false. It goes through all slots together in about the order of time,
// so an id's code is close to those of the ids around it, whichever form has it.
func (d *dictionaryBuilder) fill(c *columnDraft, code func(values []int64) bool) bool {
	d.Reset()
	d.early = 0
	window := int32(max(64, 8*len(c.uses)))
	for done, next := 0, int32(0); done < c.rows; {
		limit := next + window
		next = math.MaxInt32 // becomes the first row left, which skips stretches without any
		for i := range c.uses {
			u := &c.uses[i]
			end := u.done
			for end < len(u.rows) && u.rows[end] < limit {
				end++
			}
			if end < len(u.rows) {
				next = min(next, u.rows[end])
			}
			values := u.values[u.done:end]
			if done, u.done = done+len(values), end; len(values) > 0 && !code(values) {
				return false
			}
		}
		if 4*done <= c.rows {
			d.early = d.Len()
		}
	}
	return true
}

// codeIntegers replaces a column's values with dictionary codes, if that is smaller.
func (e *Encoder) codeIntegers(c *columnDraft) bool {
	limit := dictionaryLimit(c)
	if limit == 0 {
		return false
	}
	d, seen := &e.dict, 0
	var key [8]byte
	ok := d.fill(c, func(values []int64) bool {
		for i, v := range values {
			binary.LittleEndian.PutUint64(key[:], uint64(v))
			code, _ := d.Add(alias.String(key[:]))
			values[i] = int64(code)
		}
		// Values that have hardly repeated yet will not start now.
		const patience = 2048
		seen += len(values)
		return d.Len() <= limit && (seen < patience || 16*d.Len() < 15*seen)
	})
	if !ok {
		e.scratch[0] = d.integers(e.scratch[0])
		for _, u := range c.uses {
			for i, code := range u.values[:u.done] {
				u.values[i] = e.scratch[0][code]
			}
		}
	}
	return ok
}

// dictionaryLimit returns how many distinct values an integer column may have for a
// dictionary to pay.
func dictionaryLimit(c *columnDraft) int {
	const minRows, probes = 64, 64
	if c.rows < minRows || c.HasClock() {
		return 0
	}
	// The step between neighbours is about what a value costs without one.
	stepBits, rising, count := 0, 0, 0
	lo, hi := int64(math.MaxInt64), int64(math.MinInt64)
	for _, u := range c.uses {
		for i, stride := 1, c.rows/probes|1; i < len(u.values); i += stride {
			v, before := u.values[i], u.values[i-1]
			stepBits += bits.Len64(uint64(max(v-before, before-v)))
			lo, hi, count = min(lo, v), max(hi, v), count+1
			if v >= before {
				rising++
			}
		}
	}
	width := float64(bits.Len64(uint64(hi - lo)))
	if count == 0 || width <= 8 {
		return 0
	}
	few := min(256, c.rows/16) // so few that codes are bytes, which queries read fastest
	direct := min(float64(stepBits)/float64(count)+3, width)
	if rising == count && lo > 1e9 { // a clock
		return 0
	}
	for limit := min(c.rows/2, maxPartValues); limit > few; limit = limit * 3 / 4 {
		if math.Log2(float64(limit))+width*float64(limit)/float64(c.rows) < direct-1 {
			return limit
		}
	}
	return few
}

func (d *dictionaryBuilder) integers(dst []int64) []int64 {
	dst = pack.Resize(dst, d.Len())
	for i := range dst {
		dst[i] = int64(binary.LittleEndian.Uint64(d.Text[8*i:]))
	}
	return dst
}

// orderByFrequency renumbers the codes so that common values have small ones. It
// leaves alone values that come and go, whose codes are close as they are. After
// it the dictionary takes no more values.
func (d *dictionaryBuilder) orderByFrequency(c *columnDraft) {
	n := d.Len()
	if n <= 2 || c.rows < 256 || c.rows < 8*n || 5*d.early < 2*n {
		return
	}
	d.ranks, d.renamed = pack.Resize(d.ranks, n), pack.Resize(d.renamed, n)
	for code := range d.ranks {
		d.ranks[code] = math.MaxUint32<<32 | uint64(code)
	}
	for _, u := range c.uses {
		for _, code := range u.values {
			d.ranks[code] -= 1 << 32
		}
	}
	slices.Sort(d.ranks)
	d.text, d.ends = d.text[:0], d.ends[:0]
	for code, rank := range d.ranks {
		d.renamed[uint32(rank)] = int64(code)
		d.text = append(d.text, d.Value(int(uint32(rank)))...)
		d.ends = append(d.ends, uint32(len(d.text)))
	}
	copy(d.Text, d.text)
	copy(d.Ends, d.ends)
	for _, u := range c.uses {
		for i, code := range u.values {
			u.values[i] = d.renamed[code]
		}
	}
}
