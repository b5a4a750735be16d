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
	lows  = 0x7f7f7f7f7f7f7f7f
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

// String appends s in quotes.
func String(dst []byte, s string) []byte {
	return append(Escaped(append(dst, '"'), s), '"')
}

// Escaped appends the inside of a JSON string.
func Escaped(dst []byte, s string) []byte {
	for src := alias.Bytes(s); len(src) > 0; {
		piece := min(len(src), pieceBytes)
		dst = slices.Grow(dst, piece*maxGrowth+32)
		read, written := escapePiece(dst[len(dst):cap(dst)], src, piece)
		dst, src = dst[:len(dst)+written], src[read:]
	}
	return dst
}

// escapePiece escapes at least the first n bytes of src. It takes printable
// ASCII eight bytes at a time: it copies the word, and then for each quote or
// backslash in it writes a backslash and copies the word's rest again after that.
func escapePiece(out, src []byte, n int) (i, o int) {
	for i < n {
		for ; i < n && i+8 <= len(src); i, o = i+8, o+8 {
			w := binary.LittleEndian.Uint64(src[i : i+8])
			if (w|(w-ones*' '))&highs != 0 {
				break
			}
			binary.LittleEndian.PutUint64(out[o:o+8], w)
			// Adding 0x7f to a byte below 0x80 sets its high bit unless it is zero.
			for marks := ^(((w ^ ones*'"') + lows) & ((w ^ ones*'\\') + lows)) & highs; marks != 0; marks &= marks - 1 {
				shift := bits.TrailingZeros64(marks) & 56
				at := out[o+shift/8:][:9]
				at[0] = '\\'
				binary.LittleEndian.PutUint64(at[1:], w>>shift)
				o++
			}
		}
		for end := min(n, i+8); i < end; {
			switch c := src[i]; {
			case plain[c]:
				out[o] = c
				i, o = i+1, o+1
			case shortEscapes[c] != 0:
				out[o], out[o+1] = '\\', shortEscapes[c]
				i, o = i+1, o+2
			default:
				read, written := escapeRare(out[o:], src[i:])
				i, o = i+read, o+written
			}
		}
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
