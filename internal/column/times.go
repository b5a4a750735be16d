package column

import (
	"math/bits"
	"sort"

	"github.com/kerflog/kerf/internal/pack"
)

// Rising values are kept as differences in blocks, each with its own width and
// its first value in an index. A query that wants a few rows, or only where the
// edges of its time buckets fall, unpacks just the blocks that hold them.

const (
	blockLen = 128
	// Bursts leave every block as wide as its longest pause. Then bins are worth
	// the loss of the index, if they come under this share of the size.
	burstShare = 0.8
)

// AppendTimes is Append for values that never fall. The run can be searched.
func (e *Encoder) AppendTimes(dst []byte, times []int64) []byte {
	n := len(times)
	if times[0] == times[n-1] {
		return dst
	}
	gaps := e.scratch(n)
	differences(gaps, times)
	s := scheme{predictor: fromPrevious, coding: blocks, step: divideByGCD(gaps)}

	var widths [MaxRunLen / blockLen]byte
	var firsts [MaxRunLen / blockLen]int64
	count, blockBits, gapBits := 0, 0, 0
	for start := 0; start < n; start += blockLen {
		block := gaps[start+1 : min(start+blockLen, n)]
		var all uint64
		for _, gap := range block {
			all |= uint64(gap)
			gapBits += bits.Len64(uint64(gap))
		}
		widths[count], firsts[count] = byte(bits.Len64(all)), int64(uint64(times[start]-times[0])/s.step)
		blockBits += len(block) * int(widths[count])
		count++
	}
	const binBits = 2 // about what a bin costs beyond the bit length of its residual
	if n >= minHuffmanLen && float64(gapBits+binBits*n) < burstShare*float64(blockBits) {
		lo, hi := bounds(gaps)
		if out := e.appendResiduals(dst, s, gaps, lo, hi, 0); float64(8*(len(out)-len(dst))) < burstShare*float64(blockBits) {
			return out
		}
	}

	dst = append(s.append(dst), widths[:count]...)
	dst = appendPacked(dst, firsts[1:count], 0, uint(bits.Len64(uint64(times[n-1]-times[0])/s.step)))
	for i, width := range widths[:count] {
		dst = appendPacked(dst, gaps[i*blockLen+1:min((i+1)*blockLen, n)], 0, uint(width))
	}
	return dst
}

// divideByGCD divides unsigned values, not all zero, by their greatest common
// divisor. Clocks that tick in milliseconds save twenty bits a row by it.
func divideByGCD(values []int64) uint64 {
	var gcd uint64
	for _, v := range values {
		for u := uint64(v); u != 0; {
			gcd, u = u, gcd%u
		}
		if gcd == 1 {
			return 1
		}
		if gcd == 2 { // the one common case in which a shift does
			return halve(values)
		}
	}
	for i, v := range values {
		values[i] = int64(uint64(v) / gcd)
	}
	return gcd
}

func halve(values []int64) uint64 {
	var all int64
	for _, v := range values {
		all |= v
	}
	if all&1 != 0 {
		return 1
	}
	for i, v := range values {
		values[i] = int64(uint64(v) >> 1)
	}
	return 2
}

// A blockIndex is the parsed index of a run, and its last unpacked block.
type blockIndex struct {
	run    Run
	step   int64
	widths []byte
	firsts []int64
	starts [MaxRunLen / blockLen]int
	data   []byte

	loaded int
	values [blockLen]int64
}

func (x *blockIndex) read(r *Run, s *scheme, c *pack.Cursor) error {
	count := (r.Len + blockLen - 1) / blockLen
	width := uint(bits.Len64(r.span() / s.step))
	x.run, x.step, x.loaded = *r, int64(s.step), -1
	x.widths = c.Take(count)
	firsts := c.Take(packedBytes(count-1, width))
	size := 0
	for i, w := range x.widths {
		c.Require(w <= 64, "block width")
		x.starts[i] = size
		size += packedBytes(x.rows(i)-1, uint(w))
	}
	x.data = c.Take(size)
	if err := c.Finish(); err != nil {
		return err
	}
	x.data = withSlack(x.data)
	x.firsts = pack.Resize(x.firsts, count)
	x.firsts[0] = 0
	unpack(x.firsts[1:], withSlack(firsts), 0, width)
	for i, first := range x.firsts {
		x.firsts[i] = r.Min + first*x.step
	}
	return nil
}

func (x *blockIndex) rows(block int) int { return min(blockLen, x.run.Len-block*blockLen) }

// unpack fills dst with the values of a block.
func (x *blockIndex) unpack(dst []int64, block int) error {
	src, width, sum := x.data[x.starts[block]:], uint(x.widths[block]), x.firsts[block]
	dst[0] = sum
	if width > maxField || bits.Len64(uint64(x.step))+int(width) > maxField {
		unpack(dst[1:], src, 0, width)
		accumulate(dst[1:], sum, x.step)
		return x.run.check(dst)
	}
	m, at, step := mask(width), uint(0), x.step
	for i := 1; i < len(dst); i++ {
		sum += int64(peek(src, at)&m) * step
		dst[i] = sum
		at += width
	}
	// These gaps cannot wrap around, so the ends vouch for the rest.
	if dst[0] > sum || dst[0] < x.run.Min || sum > x.run.Max {
		return errBounds
	}
	return nil
}

func (x *blockIndex) load(block int) ([]int64, error) {
	values := x.values[:x.rows(block)]
	if block == x.loaded {
		return values, nil
	}
	x.loaded = block
	return values, x.unpack(values, block)
}

func (d *Decoder) allBlocks(dst []int64, r *Run, s *scheme, c *pack.Cursor) error {
	x := &d.index
	err := x.read(r, s, c)
	for block := 0; err == nil && block < len(x.widths); block++ {
		err = x.unpack(dst[block*blockLen:][:x.rows(block)], block)
	}
	return err
}

func (d *Decoder) gatherBlocks(dst []int64, r *Run, rows []uint16, s *scheme, c *pack.Cursor) error {
	x := &d.index
	if err := x.read(r, s, c); err != nil {
		return err
	}
	for i, row := range rows {
		if block := int(row / blockLen); block != x.loaded {
			if _, err := x.load(block); err != nil {
				return err
			}
		}
		dst[i] = x.values[row%blockLen]
	}
	return nil
}

// Search fills dst with how many values of a run from AppendTimes are at most
// each of the rising limits. It needs the run's Data only if one of them is at least
// Min and under Max.
func (d *Decoder) Search(dst []int, r *Run, limits []int64) error {
	count := func(int64) (int, error) { return 0, nil } // never called if the bounds settle it
	if len(r.Data) > 0 {
		s, c := d.open(r)
		err := c.Err()
		if err == nil && s.coding == blocks {
			err, count = d.index.read(r, &s, &c), d.index.countAtMost
		} else if err == nil {
			_, err = d.whole(r, nil)
			count = func(limit int64) (int, error) { return atMost(d.all, limit), nil }
		}
		if err != nil {
			return err
		}
	}
	previous := 0
	for i, limit := range limits {
		switch {
		case limit >= r.Max:
			previous = r.Len
		case limit >= r.Min:
			n, err := count(limit)
			if err != nil {
				return err
			}
			previous = max(previous, n) // callers slice by these, whatever the bytes say
		}
		dst[i] = previous
	}
	return nil
}

func (x *blockIndex) countAtMost(limit int64) (int, error) {
	block := max(atMost(x.firsts, limit)-1, 0)
	values, err := x.load(block)
	return block*blockLen + atMost(values, limit), err
}

func atMost(rising []int64, limit int64) int {
	return sort.Search(len(rising), func(i int) bool { return rising[i] > limit })
}
