package column

import (
	"encoding/binary"
	"math/bits"

	"github.com/kerflog/kerf/internal/pack"
)

// MaxRunLen is the most values that a run holds.
const MaxRunLen = 8192

// A Run is a list of integers in stored form. Its length and exact bounds are
// kept apart from its bytes, where a query can see them without reading.
type Run struct {
	Data     []byte // empty if Min == Max
	Len      int
	Min, Max int64
}

// Value i of a run is a prediction plus step * (base + residual i). All
// arithmetic wraps at 64 bits, so any values can be stored.

// A predictor says what is known of a value beforehand. The numbers are stored.
type predictor uint8

const (
	fromMin      predictor = iota // the run's minimum
	fromPrevious                  // the value before
	fromTime                      // the row's time in some decimal unit
)

// A coding says how residuals are written. The numbers are stored.
type coding uint8

const (
	packed     coding = iota // all in one width
	huffBytes                // each a byte, Huffman-coded
	huffBins                 // a Huffman-coded bin and the raw bits within it
	signedBins               // huffBins of the zigzagged residuals
	sparse                   // only those that are not zero
	blocks                   // rising values, in blocks that decode alone; see times.go
)

const maxUnit = 9 // rows' times are in nanoseconds, and the coarsest unit is the second

// A scheme is the head of a run's bytes.
type scheme struct {
	predictor predictor
	coding    coding
	first     int64  // of fromPrevious: the value before the first, less the minimum
	step      uint64 // of fromPrevious; else 1
	unit      int    // of fromTime: the time is divided by 10^unit
	base      int64
}

func (s *scheme) append(dst []byte) []byte {
	dst = append(dst, byte(s.predictor)<<4|byte(s.coding))
	switch s.predictor {
	case fromPrevious:
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(s.first)), s.step)
	case fromTime:
		dst = append(dst, byte(s.unit))
	}
	return binary.AppendVarint(dst, s.base)
}

func readScheme(c *pack.Cursor) scheme {
	head := c.Byte()
	s := scheme{predictor: predictor(head >> 4), coding: coding(head & 15), step: 1}
	switch s.predictor {
	case fromPrevious:
		s.first, s.step = int64(c.Uvarint()), c.Uvarint()
	case fromTime:
		s.unit = c.Int(maxUnit)
	}
	s.base = c.Varint()
	c.Require(s.predictor <= fromTime && s.coding <= blocks && s.step > 0, "run scheme")
	c.Require(s.coding != blocks || s.predictor == fromPrevious && s.first == 0 && s.base == 0, "run scheme")
	return s
}

// NeedsTimes reports whether the run decodes only with the times of its rows.
func (r *Run) NeedsTimes() bool { return len(r.Data) > 0 && predictor(r.Data[0]>>4) == fromTime }

func (r *Run) span() uint64 { return uint64(r.Max - r.Min) }

// addTimes sets dst to values plus sign * times / 10^unit.
func addTimes(dst, values, times []int64, unit int, sign int64) {
	add := func(divisor int64) {
		for i, t := range times[:len(values)] {
			dst[i] = values[i] + sign*(t/divisor)
		}
	}
	// Once inlined, division by a constant is a multiplication.
	switch unit {
	case 0:
		add(1)
	case 3:
		add(1e3)
	case 6:
		add(1e6)
	case 9:
		add(1e9)
	default:
		add(int64(pow10[unit]))
	}
}

// A bin is a residual's exponent and two bits of its mantissa, so a skewed
// distribution costs close to its entropy with an alphabet that fits a byte.
// Residuals under 8 are their own bins.
const binCount = 252

func binOf(u uint64) (bin byte, extra uint) {
	extra = uint(bits.Len64(u|4) - 3)
	return byte(extra<<2 + uint(u>>(extra&63))), extra
}

// binTable gives each bin's lowest residual, and how many raw bits follow.
var binTable = func() (t struct {
	low, mask [256]uint64
	extra     [256]uint8
}) {
	for bin := range uint(binCount) {
		extra := max(bin>>2, 1) - 1
		t.low[bin], t.mask[bin], t.extra[bin] = uint64(bin-extra<<2)<<extra, mask(extra), uint8(extra)
	}
	return t
}()
