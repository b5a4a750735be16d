package column

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/pack"
)

// The only characters outside ASCII that Unicode case folding equates with ASCII letters.
const (
	kelvin = "\u212a"
	longS  = "\u017f"
)

var foldingRunes = strings.NewReplacer(kelvin, "k", longS, "s")

func hasFoldingRunes(s string) bool { return strings.Contains(s, kelvin) || strings.Contains(s, longS) }

func appendFolded(dst []byte, s string) []byte {
	if hasFoldingRunes(s) {
		s = foldingRunes.Replace(s)
	}
	return appendLower(dst, s)
}

// appendLower appends s with its ASCII letters in lower case.
func appendLower(dst []byte, s string) []byte {
	dst, out := extend(dst, len(s))
	for ; len(s) >= 8; s, out = s[8:], out[8:] {
		w := load64(s)
		low := w &^ highBits
		upper := (low + (0x80-'A')*lowBits) &^ (low + (0x7f-'Z')*lowBits) &^ w & highBits
		binary.LittleEndian.PutUint64(out, w|upper>>2)
	}
	for i := range len(s) {
		if out[i] = s[i]; IsLetter(s[i]) {
			out[i] |= 0x20
		}
	}
	return dst
}

// A gram filter is a bitmap with a bit for each four letters in a row that a
// text holds, case folded. Leaving digits out keeps it small for the text that
// has most need of it: words among ids.

const (
	maxGramBytes = 16 << 10
	minGramBytes = 64
	gramFactor   = 0x9e3779b1
)

// gramLetters maps the bytes that grams are made of to lower case, and the rest to 0.
var gramLetters = func() (t [256]byte) {
	for b := range t {
		if IsLetter(byte(b)) {
			t[b] = byte(b) | 0x20
		} else if b >= 0x80 {
			t[b] = byte(b)
		}
	}
	return t
}()

// gramBit returns the bit of the last four mapped bytes in the largest filter,
// and 1 if all four are letters or else 0.
func gramBit(window uint32) (index uint32, valid byte) {
	return window * gramFactor >> 15, bit((window-0x01010101)&^window&0x80808080 == 0)
}

// AppendGrams appends a gram filter of at most limit bytes for text, or nothing if
// it would rule out too little.
func AppendGrams(dst, text []byte, limit int) []byte {
	if limit < minGramBytes || hasFoldingRunes(alias.String(text)) {
		return dst
	}
	var bitmap [maxGramBytes]byte
	var window uint32
	for _, b := range text {
		window = window<<8 | uint32(gramLetters[b])
		index, valid := gramBit(window)
		bitmap[index>>3] |= valid << (index & 7)
	}
	// Laying one half over the other gives the filter of half the size.
	filter := bitmap[:]
	for len(filter) > limit || len(filter) > minGramBytes && density(filter) < 0.12 {
		half := len(filter) / 2
		for i := range half {
			filter[i] |= filter[half+i]
		}
		filter = filter[:half]
	}
	if density(filter) > 0.6 {
		return dst
	}
	return append(dst, filter...)
}

func density(bitmap []byte) float64 {
	set := 0
	for i := 0; i < len(bitmap); i += 8 {
		set += bits.OnesCount64(binary.LittleEndian.Uint64(bitmap[i:]))
	}
	return float64(set) / float64(8*len(bitmap))
}

// ReadGramSize reads the size of a gram filter, or 0.
func ReadGramSize(c *pack.Cursor) int {
	n := c.Int(maxGramBytes)
	c.Require(n&(n-1) == 0, "gram filter")
	return n
}

// MayMatch reports whether the text of a gram filter could hold the needle.
func (s *Searcher) MayMatch(filter []byte) bool {
	var window uint32
	for i := range len(s.needle) {
		window = window<<8 | uint32(gramLetters[s.needle[i]])
		if index, valid := gramBit(window); valid&^(filter[int(index>>3)&(len(filter)-1)]>>(index&7)) != 0 {
			return false
		}
	}
	return true
}
