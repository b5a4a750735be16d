// Package charset finds whole lines in a file's raw bytes and turns them into UTF-8.
//
// Positions count raw bytes, so lines are cut before they are decoded. A
// position is then never inside a character, wherever a write has ended.
package charset

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/kerflog/kerf/internal/alias"
)

// MaxLineBytes is the longest line that is read as one. Longer ones come in pieces.
const MaxLineBytes = 4 << 20

// A Charset is a file's encoding. The zero value is UTF-8, and changes no byte.
type Charset struct {
	encoding encoding.Encoding
	lf, cr   string // set where they are not single bytes
}

var (
	utf16LE = Charset{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "\n\x00", "\r\x00"}
	utf16BE = Charset{unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "\x00\n", "\x00\r"}

	byMark = map[string]Charset{"\xef\xbb\xbf": {}, "\xff\xfe": utf16LE, "\xfe\xff": utf16BE}
)

// Named returns the charset of a name such as windows-1252 or UTF-16LE. The empty name is UTF-8.
func Named(name string) (Charset, error) {
	if name == "" {
		return Charset{}, nil
	}
	enc, err := htmlindex.Get(name)
	if err != nil || enc == encoding.Replacement {
		return Charset{}, fmt.Errorf("unknown encoding %q: use a name such as utf-16le, windows-1252 or shift_jis", name)
	}
	switch canonical, _ := htmlindex.Name(enc); canonical { // every result of Get has a name
	case "utf-8":
		return Charset{}, nil
	case "utf-16le":
		return utf16LE, nil
	case "utf-16be":
		return utf16BE, nil
	}
	return Charset{encoding: enc}, nil
}

// Mark returns the byte order mark at the start of a file, or "".
func Mark(start []byte) string {
	for mark := range byMark {
		if bytes.HasPrefix(start, alias.Bytes(mark)) {
			return mark
		}
	}
	return ""
}

// Marked returns the charset that a result of Mark declares, or c if there was none.
func (c Charset) Marked(mark string) Charset {
	if marked, ok := byMark[mark]; ok {
		return marked
	}
	return c
}

// Cut returns how many bytes of raw, which starts a line, are whole lines.
// If raw is as long as a line may be, it cuts somewhere regardless.
func (c Charset) Cut(raw []byte) int {
	if n := pastLast(raw, c.lf, '\n'); n > 0 || len(raw) < MaxLineBytes {
		return n
	}
	if n := pastLast(raw, c.cr, '\r'); n > 0 {
		return n
	}
	return c.Whole(raw)
}

// pastLast returns the offset after the last line ending: wide, at an even offset, or else narrow.
func pastLast(raw []byte, wide string, narrow byte) int {
	if wide == "" {
		// The forward search is vectorised, which tells on a long unfinished line.
		if bytes.IndexByte(raw, narrow) < 0 {
			return 0
		}
		return bytes.LastIndexByte(raw, narrow) + 1
	}
	for end := len(raw) &^ 1; end > 0; end -= 2 {
		if raw[end-2] == wide[0] && raw[end-1] == wide[1] {
			return end
		}
	}
	return 0
}

// Whole returns how many bytes of raw are whole characters.
func (c Charset) Whole(raw []byte) int {
	if c.encoding != nil {
		// No character grows more than threefold, so only a cut-off one stops the decoder.
		_, n, _ := c.encoding.NewDecoder().Transform(make([]byte, 3*len(raw)+utf8.UTFMax), raw, false)
		return n
	}
	for i := len(raw) - 1; i >= max(0, len(raw)-utf8.UTFMax); i-- {
		if utf8.RuneStart(raw[i]) && !utf8.FullRune(raw[i:]) {
			return i
		}
	}
	return len(raw)
}

// Decode returns raw as UTF-8, perhaps in raw's memory. It drops leading NULs:
// they are the hole that a writer without O_APPEND leaves in a truncated file.
func (c Charset) Decode(raw []byte) string {
	if c.encoding != nil {
		raw, _ = c.encoding.NewDecoder().Bytes(raw) // decoders replace what they cannot read, and never fail
	}
	return alias.String(bytes.TrimLeft(raw, "\x00"))
}
