package stage

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kerflog/kerf/internal/alias"
)

// closingQuote returns the place of the quote that ends the string whose body
// starts at s[i], or -1, and whether the body holds a backslash.
func closingQuote(s string, i int) (end int, escaped bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for text := alias.Bytes(s); i < len(s); {
		// Keys and values are short, so eight bytes at a time in line beats
		// two calls to IndexByte.
		if i+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[i:])
			quotes, slashes := word^(ones*'"'), word^(ones*'\\')
			found := ((quotes-ones)&^quotes | (slashes-ones)&^slashes) & highs
			if found == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(found) / 8
		}
		switch s[i] {
		case '"':
			return i, escaped
		case '\\':
			escaped = true
			i++
		}
		i++
	}
	return -1, escaped
}

// UnescapeJSON appends the text that a JSON string's body spells. As in the
// json stage, a body with a bad escape or a lone surrogate spells nothing.
func UnescapeJSON(dst []byte, body string) []byte {
	dst, _ = unescape(dst, body)
	return dst
}

func (a *arena) unescape(body string) (string, bool) {
	grown, ok := unescape(a.buf, body)
	return a.take(grown), ok
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func unescape(dst []byte, body string) (_ []byte, ok bool) {
	start := len(dst)
	for {
		i := strings.IndexByte(body, '\\')
		if i < 0 {
			return append(dst, body...), true
		}
		dst, body = append(dst, body[:i]...), body[i:]
		if len(body) > 1 && shortEscapes[body[1]] != 0 {
			dst, body = append(dst, shortEscapes[body[1]]), body[2:]
			continue
		}
		var c rune
		if c, body, ok = cutCodePoint(body); !ok {
			return dst[:start], false
		}
		dst = utf8.AppendRune(dst, c)
	}
}

// cutCodePoint reads one \uXXXX, or the two of a surrogate pair.
func cutCodePoint(s string) (c rune, rest string, ok bool) {
	if c, s, ok = cutCodeUnit(s); !ok || !utf16.IsSurrogate(c) {
		return c, s, ok
	}
	low, s, ok := cutCodeUnit(s)
	c = utf16.DecodeRune(c, low)
	return c, s, ok && c != utf8.RuneError
}

func cutCodeUnit(s string) (c rune, rest string, ok bool) {
	const width = len(`\uXXXX`)
	if len(s) < width || s[:2] != `\u` {
		return 0, s, false
	}
	unit, err := strconv.ParseUint(s[2:width], 16, 16)
	return rune(unit & 0xffff), s[width:], err == nil
}
