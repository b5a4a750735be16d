package column

import (
	"encoding/binary"
	"slices"
)

// Bit fields are packed from the low end of each byte. Both directions move
// eight bytes at a time, so they need spare bytes past the end of the data.

const (
	// Slack is how much capacity past its end lets a run be decoded without a copy.
	Slack = 16

	maxField = 56 // the widest field that one load holds at any bit offset
)

func packedBytes(n int, width uint) int { return (n*int(width) + 7) / 8 }

func mask(width uint) uint64 { return 1<<width - 1 }

// A bitWriter is passed by value, which keeps it in registers.
type bitWriter struct {
	pending uint64
	used    uint // bits of pending, under 8
	pos     int
}

// put writes a value of at most maxField bits to out.
func (w bitWriter) put(out []byte, v uint64, width uint) bitWriter {
	w.pending |= v << (w.used & 7)
	w.used += width
	binary.LittleEndian.PutUint64(out[w.pos:w.pos+8], w.pending)
	return bitWriter{w.pending >> (w.used & maxField), w.used & 7, w.pos + int(w.used>>3)}
}

func (w bitWriter) putWide(out []byte, v uint64, width uint) bitWriter {
	return w.put(out, v&mask(32), 32).put(out, v>>32, width-32)
}

// extend returns dst with size more bytes, and those bytes with slack.
func extend(dst []byte, size int) (all, added []byte) {
	start := len(dst)
	dst = slices.Grow(dst, size+Slack)
	return dst[:start+size], dst[start : start+size+Slack]
}

// appendPacked appends each value less base in width bits.
func appendPacked(dst []byte, values []int64, base int64, width uint) []byte {
	dst, out := extend(dst, packedBytes(len(values), width))
	var w bitWriter
	if width > maxField {
		for _, v := range values {
			w = w.putWide(out, uint64(v-base), width)
		}
		return dst
	}
	for _, v := range values {
		w = w.put(out, uint64(v-base), width)
	}
	return dst
}

// peek returns at least maxField bits from a bit offset on.
func peek(src []byte, at uint) uint64 {
	return binary.LittleEndian.Uint64(src[at>>3:at>>3+8]) >> (at & 7)
}

// field returns a field of any width.
func field(src []byte, at, width uint) uint64 {
	return (peek(src, at)&mask(32) | peek(src, at+32)<<32) & mask(width)
}

// unpack fills dst with fields plus base. Src has slack.
func unpack(dst []int64, src []byte, base int64, width uint) {
	m, at := mask(width), uint(0)
	if width <= maxField/4 {
		for w := width & 15; len(dst) >= 4; dst, at = dst[4:], at+4*w {
			v := peek(src, at)
			dst[0], dst[1] = base+int64(v&m), base+int64(v>>w&m)
			v >>= 2 * w
			dst[2], dst[3] = base+int64(v&m), base+int64(v>>w&m)
		}
	}
	if width > maxField {
		for i := range dst {
			dst[i] = base + int64(field(src, uint(i)*width, width))
		}
		return
	}
	for i := range dst {
		dst[i] = base + int64(peek(src, at)&m)
		at += width
	}
}

// unpackBytes fills dst with fields of at most 8 bits. Src has slack.
func unpackBytes(dst, src []byte, width uint) {
	// Eight fields are spread over a word by halving three times.
	w := width & 15
	halves, quarters, eighths := mask(4*w), mask(2*w)*(1<<32+1), mask(w)*0x0001000100010001
	for ; len(dst) >= 8; dst, src = dst[8:], src[w:] {
		v := binary.LittleEndian.Uint64(src)
		v = v&halves | v>>(4*w)&halves<<32
		v = v&quarters | v>>(2*w)&quarters<<16
		binary.LittleEndian.PutUint64(dst, v&eighths|v>>w&eighths<<8)
	}
	for i := range dst {
		dst[i] = byte(peek(src, uint(i)*w) & mask(w))
	}
}

func zigzag(v int64) uint64 { return uint64(v<<1 ^ v>>63) }

func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }
