package column

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/huff0"

	"github.com/kerflog/kerf/internal/pack"
)

const (
	// Huffman coding decodes slower than bit packing and allows no random access,
	// so it must come under this share of the packed size.
	huffmanShare = 0.87
	// Shorter runs cannot pay for a table, in bytes or in time.
	minHuffmanLen  = 96
	minHuffmanGain = 48 // bytes; reading a table takes microseconds

	probes = 48 // how many values are looked at to choose a scheme
)

// An Encoder writes runs. The zero value is ready. It is reusable scratch space
// and not safe for concurrent use.
type Encoder struct {
	residuals []int64
	symbols   []byte
	counts    [256]uint32 // of symbols
	huff      huff0.Scratch
}

// Append appends a run of 1 to MaxRunLen values and returns their bounds. Times
// are those of the values' rows, or nil.
func (e *Encoder) Append(dst []byte, values, times []int64) (out []byte, lo, hi int64) {
	if lo, hi = bounds(values); lo == hi {
		return dst, lo, hi
	}
	s := e.choosePredictor(values, times, lo, hi)
	if s.predictor == fromMin {
		return e.appendResiduals(dst, s, values, lo, hi, lo), lo, hi
	}
	residuals := e.scratch(len(values))
	if s.predictor == fromTime {
		addTimes(residuals, values, times, s.unit, -1)
	} else {
		s.first = values[0] - lo
		differences(residuals, values)
	}
	least, most := bounds(residuals)
	return e.appendResiduals(dst, s, residuals, least, most, 0), lo, hi
}

func (e *Encoder) scratch(n int) []int64 {
	e.residuals = pack.Resize(e.residuals, n)
	return e.residuals
}

func bounds(values []int64) (lo, hi int64) {
	lo, hi = values[0], values[0]
	for _, v := range values {
		lo, hi = min(lo, v), max(hi, v)
	}
	return lo, hi
}

func differences(dst, values []int64) {
	previous := values[0]
	for i, v := range values {
		dst[i], previous = v-previous, v
	}
}

// meanBits returns the mean bit length of f over evenly spread indexes from 1 to n-1.
func meanBits(n int, f func(i int) uint64) float64 {
	total, count := 0, 0
	for i, stride := 1, n/probes|1; i < n; i += stride {
		total += bits.Len64(f(i))
		count++
	}
	return float64(total) / float64(count)
}

// choosePredictor prefers fromMin, which is the fastest to read, unless another
// clearly saves bits.
func (e *Encoder) choosePredictor(values, times []int64, lo, hi int64) scheme {
	n := len(values)
	s := scheme{step: 1}
	best := meanBits(n, func(i int) uint64 { return uint64(values[i] - lo) })
	if n < minHuffmanLen {
		best = float64(bits.Len64(uint64(hi-lo))) - 1
	}
	delta := meanBits(n, func(i int) uint64 { return zigzag(values[i] - values[i-1]) })
	// Among few distinct values, Huffman coding gets less from their differences than from them.
	margin := 0.5
	if uint64(hi-lo) < 256 {
		margin = min(0.25+2*delta, 2.5)
	}
	if delta+margin < best {
		s.predictor, best = fromPrevious, delta
	}
	if unit, ok := clockUnit(values, times); ok {
		divisor := int64(pow10[unit])
		usual := values[n/2] - times[n/2]/divisor
		if meanBits(n, func(i int) uint64 { return zigzag(values[i] - times[i]/divisor - usual) }) < best {
			s.predictor, s.unit = fromTime, unit
		}
	}
	return s
}

// clockUnit returns the unit in which the values advance as the times do. It
// looks at both halves, since a time of day falls back at midnight.
func clockUnit(values, times []int64) (int, bool) {
	if times == nil {
		return 0, false
	}
	middle, last := len(values)/2, len(values)-1
	for _, half := range [...][2]int{{0, middle}, {middle, last}} {
		ticks, nanos := values[half[1]]-values[half[0]], times[half[1]]-times[half[0]]
		if ticks <= 0 || nanos <= 0 {
			continue
		}
		exponent := math.Log10(float64(nanos) / float64(ticks))
		if unit := math.Round(exponent); unit >= 0 && unit <= maxUnit && math.Abs(exponent-unit) < 0.2 {
			return int(unit), true
		}
	}
	return 0, false
}

// appendResiduals picks a coding for values between lo and hi, whose prediction
// has been taken off but for origin, and appends the run.
func (e *Encoder) appendResiduals(dst []byte, s scheme, values []int64, lo, hi, origin int64) []byte {
	n, width := len(values), uint(bits.Len64(uint64(hi-lo)))
	middle, dominant := median(values)
	if dominant && width > 0 {
		budget := packedBytes(n, width) * 3 / 4
		if n >= minHuffmanLen {
			budget = min(budget, n/6) // Huffman coding takes a bit a value or more
		}
		s.coding, s.base = sparse, middle-origin
		if out, ok := appendSparse(s.append(dst), values, middle, budget); ok {
			return out
		}
	}

	size := float64(packedBytes(n, width))
	if budget := min(huffmanShare*size, size-minHuffmanGain); n >= minHuffmanLen && width > 1 {
		base := lo
		if s.coding = huffBytes; width > 8 {
			s.coding, base = chooseBins(values, lo, middle, budget)
		}
		s.base = base - origin
		if out, ok := e.appendHuffman(s.append(dst), s.coding, values, base, budget); ok {
			return out
		}
	}
	s.coding, s.base = packed, lo-origin
	return appendPacked(append(s.append(dst), byte(width)), values, lo, width)
}

// median returns the median of a few values, and whether most of them equal it.
func median(values []int64) (middle int64, dominant bool) {
	var few [9]int64
	for i := range few {
		few[i] = values[(2*i+1)*len(values)/(2*len(few))]
	}
	slices.Sort(few[:])
	return few[4], few[0] == few[5] || few[1] == few[6] || few[2] == few[7] || few[3] == few[8]
}

// chooseBins returns how to bin the values, or packed if bins cannot meet the budget.
func chooseBins(values []int64, lo, middle int64, budget float64) (coding, int64) {
	n := len(values)
	above := meanBits(n, func(i int) uint64 { return uint64(values[i] - lo) })
	around := meanBits(n, func(i int) uint64 { return zigzag(values[i] - middle) })
	switch {
	case (min(above, around)+0.5)*float64(n)/8 > budget:
		return packed, lo
	case around+1 < above:
		return signedBins, middle
	}
	return huffBins, lo
}

func appendSparse(dst []byte, values []int64, usual int64, budget int) ([]byte, bool) {
	limit, next := len(dst)+budget, 0
	for i, v := range values {
		if v != usual {
			dst = binary.AppendVarint(pack.AppendInt(dst, i-next), v-usual)
			if next = i + 1; len(dst) > limit {
				return nil, false
			}
		}
	}
	return dst, true
}

// appendHuffman reports false if the coding takes more than budget bytes.
func (e *Encoder) appendHuffman(dst []byte, c coding, values []int64, base int64, budget float64) ([]byte, bool) {
	if c == packed {
		return nil, false
	}
	extraBits := e.symbolize(c, values, base)
	if e.huffmanBytes()+float64(extraBits)/8 > budget {
		return nil, false
	}
	e.huff.Reuse = huff0.ReusePolicyNone
	coded, _, err := huff0.Compress4X(e.symbols, &e.huff)
	if err != nil { // a single symbol, or no gain
		return nil, false
	}
	dst = append(pack.AppendInt(dst, len(coded)), coded...)
	if c == huffBytes {
		return dst, true
	}
	dst, out := extend(dst, (extraBits+7)/8)
	var w bitWriter
	for i, bin := range e.symbols {
		u := uint64(values[i] - base)
		if c == signedBins {
			u = zigzag(int64(u))
		}
		if extra := uint(binTable.extra[bin]); extra <= maxField {
			w = w.put(out, u&binTable.mask[bin], extra)
		} else {
			w = w.putWide(out, u&binTable.mask[bin], extra)
		}
	}
	return dst, true
}

// symbolize fills symbols and counts, and returns how many raw bits go with them.
func (e *Encoder) symbolize(c coding, values []int64, base int64) (extraBits int) {
	e.symbols = pack.Resize(e.symbols, len(values))
	symbols, counts := e.symbols, &e.counts
	clear(counts[:])
	if c == huffBytes {
		for i, v := range values {
			symbols[i] = byte(v - base)
			counts[byte(v-base)]++
		}
		return 0
	}
	for i, v := range values {
		u := uint64(v - base)
		if c == signedBins {
			u = zigzag(int64(u))
		}
		bin, extra := binOf(u)
		symbols[i] = bin
		counts[bin]++
		extraBits += int(extra)
	}
	return extraBits
}

// huffmanBytes estimates the coded size of the symbols, with their table.
func (e *Encoder) huffmanBytes() float64 {
	const framing, perSymbol = 14, 0.5
	size, all := float64(framing), roughLog2(uint32(len(e.symbols)))
	for _, count := range &e.counts {
		if count > 0 {
			size += perSymbol + float64(count)*max(1, all-roughLog2(count))/8
		}
	}
	return size
}

// roughLog2 is within 0.01 of the logarithm.
func roughLog2(n uint32) float64 {
	exponent := bits.Len32(n) - 1
	fraction := float64(n<<(32-exponent)) / (1 << 32)
	return float64(exponent) + fraction + 0.346*fraction*(1-fraction)
}
