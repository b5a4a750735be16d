// Package jsonw appends JSON values to byte slices.
//
// Query answers are mostly log text, and encoding/json spends more on them than
// the engine spends finding them. These functions allocate only to grow dst and
// give valid JSON for any bytes: one that is not UTF-8 becomes U+FFFD.
package jsonw

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/kerflog/kerf/internal/alias"
)

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
	// pieceBytes is how much text is escaped after one check for room, and
	// maxGrowth how many bytes one byte can become (\u001b).
	pieceBytes = 1024
	maxGrowth  = 6
	hexDigits  = "0123456789abcdef"
)

// shortEscapes holds the letter after the backslash, for bytes that have one.
var shortEscapes = [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}

// plain marks the bytes that stand for themselves.
var plain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// special returns a word whose lowest set bit lies in the first byte of w that
// is not plain. Borrows can set false bits, but only above a true one.
func special(w uint64) uint64 {
	return (w | (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) & highs
}

// String appends s in quotes.
func String(dst []byte, s string) []byte {
	return append(Escaped(append(dst, '"'), s), '"')
}

// Escaped appends the inside of a JSON string.
func Escaped(dst []byte, s string) []byte {
	for src := alias.Bytes(s); len(src) > 0; {
		piece := min(len(src), pieceBytes)
		dst = slices.Grow(dst, piece*maxGrowth+16)
		read, written := escapePiece(dst[len(dst):cap(dst)], src, piece)
		dst, src = dst[:len(dst)+written], src[read:]
	}
	return dst
}

// escapePiece escapes at least the first n bytes of src. It copies eight bytes
// before it looks at them, and then keeps those that turn out to be plain.
func escapePiece(out, src []byte, n int) (i, o int) {
	for i < n {
		if i+8 <= len(src) {
			w := binary.LittleEndian.Uint64(src[i:])
			binary.LittleEndian.PutUint64(out[o:], w)
			mask := special(w)
			if mask == 0 {
				i, o = i+8, o+8
				continue
			}
			clean := bits.TrailingZeros64(mask) >> 3
			i, o = i+clean, o+clean
		} else if c := src[i]; plain[c] {
			out[o] = c
			i, o = i+1, o+1
			continue
		}
		if letter := shortEscapes[src[i]]; letter != 0 {
			binary.LittleEndian.PutUint16(out[o:], '\\'|uint16(letter)<<8)
			i, o = i+1, o+2
			continue
		}
		read, written := escapeRare(out[o:], src[i:])
		i, o = i+read, o+written
	}
	return i, o
}

// escapeRare handles one control byte or one character beyond ASCII.
func escapeRare(out, src []byte) (read, written int) {
	if c := src[0]; c < ' ' {
		copy(out, `\u00`)
		out[4], out[5] = hexDigits[c>>4], hexDigits[c&15]
		return 1, 6
	}
	r, size := utf8.DecodeRune(src)
	return size, utf8.EncodeRune(out, r)
}
