package jsonw

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"github.com/kerflog/kerf/internal/labels"
)

// Int appends n. Timestamps are long and many, so it makes eight digits at a time.
func Int(dst []byte, n int64) []byte {
	switch {
	case n < 0:
		return strconv.AppendInt(dst, n, 10)
	case n >= 1e8:
		return binary.LittleEndian.AppendUint64(Int(dst, n/1e8), eightDigits(uint64(n%1e8))+ones*'0')
	}
	digits := eightDigits(uint64(n))
	zeros := bits.TrailingZeros64(digits|1<<56) / 8
	dst = binary.LittleEndian.AppendUint64(dst, (digits+ones*'0')>>(8*zeros))
	return dst[:len(dst)-zeros]
}

// eightDigits returns the digits of n, which is below 1e8, one to a byte with
// the first lowest. It halves them three times, dividing all parts at once by
// multiplications that are exact in their range.
func eightDigits(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x0000007f0000007f
	pairs := hundreds | (fours-100*hundreds)<<16
	tens := pairs * 103 >> 10 & 0x000f000f000f000f
	return tens | (pairs-10*tens)<<8
}

// Seconds appends a time in nanoseconds as a number of seconds, exactly.
func Seconds(dst []byte, nanos int64) []byte {
	seconds, fraction := nanos/1e9, nanos%1e9
	if fraction == 0 {
		return Int(dst, seconds)
	}
	if nanos < 0 {
		dst, seconds, fraction = append(dst, '-'), -seconds, -fraction
	}
	dst = Int(dst, seconds)
	// The added 1 keeps the fraction's leading zeros, and the point takes its place.
	point := len(dst)
	dst = Int(dst, 1e9+fraction)
	dst[point] = '.'
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

// Sample appends a value as Prometheus spells it: in quotes, without an
// exponent, and with NaN, +Inf and -Inf by name.
func Sample(dst []byte, v float64) []byte {
	dst = append(dst, '"')
	if math.Abs(v) < 1<<53 && v == math.Trunc(v) && v != 0 {
		dst = Int(dst, int64(v))
	} else {
		dst = strconv.AppendFloat(dst, v, 'f', -1, 64)
	}
	return append(dst, '"')
}

// Labels appends a label set as an object.
func Labels(dst []byte, set labels.Set) []byte {
	return Close(members(append(dst, '{'), set), '}')
}

// MergedLabels appends three sets that have no name in common as one object,
// in order of name, so that equal unions give equal text.
func MergedLabels(dst []byte, a, b, c labels.Set) []byte {
	type head struct {
		name, value string
		rest        labels.Set
	}
	var heads [3]head
	live := 0
	for _, set := range [...]labels.Set{a, b, c} {
		if name, value, rest, ok := set.Cut(); ok {
			heads[live] = head{name, value, rest}
			live++
		}
	}
	dst = append(dst, '{')
	for live > 0 {
		first := &heads[0]
		for i := 1; i < live; i++ {
			if before(heads[i].name, first.name) {
				first = &heads[i]
			}
		}
		dst = member(dst, first.name, first.value)
		var ok bool
		if first.name, first.value, first.rest, ok = first.rest.Cut(); !ok {
			live--
			*first = heads[live]
		}
	}
	return Close(dst, '}')
}

// before is a < b, without a call where the first bytes decide.
func before(a, b string) bool {
	if a != "" && b != "" && a[0] != b[0] {
		return a[0] < b[0]
	}
	return a < b
}

func members(dst []byte, set labels.Set) []byte {
	for name, value := range set.All() {
		dst = member(dst, name, value)
	}
	return dst
}

func member(dst []byte, name, value string) []byte {
	dst = append(short(append(dst, '"'), name), `":"`...)
	return append(short(dst, value), `",`...)
}

// short is Escaped for text that is brief and seldom needs an escape.
func short(dst []byte, s string) []byte {
	for i := range len(s) {
		if !plain[s[i]] {
			return Escaped(dst, s)
		}
	}
	return append(dst, s...)
}

// Strings appends an array of strings.
func Strings(dst []byte, list []string) []byte {
	dst = append(dst, '[')
	for _, s := range list {
		dst = append(String(dst, s), ',')
	}
	return Close(dst, ']')
}

// Close ends an array or object in which every item was followed by a comma.
func Close(dst []byte, bracket byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, bracket)
}
