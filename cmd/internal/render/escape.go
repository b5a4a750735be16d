// Package render prints query results for people and for programs.
//
// A log line is a stranger's text, and a terminal obeys some bytes. So
// everything printed goes through [AppendSafe] or JSON escaping, except the
// lines of the raw format when they are not going to a terminal.
package render

import (
	"fmt"
	"unicode"
	"unicode/utf8"
)

// AppendSafe appends s with everything that could move the cursor, start an
// escape sequence or reorder text spelled out, as \x1b or \u202e. Tabs stay, and
// each line feed becomes newline.
func AppendSafe(dst []byte, s, newline string) []byte {
	for {
		plain := plainPrefix(s)
		dst, s = append(dst, s[:plain]...), s[plain:]
		if s == "" {
			return dst
		}
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == '\n':
			dst = append(dst, newline...)
		case size == 1 && r != '\t':
			dst = fmt.Appendf(dst, `\x%02x`, s[0])
		case size > 1 && isControl(r):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, s[:size]...)
		}
		s = s[size:]
	}
}

// Safe returns s made harmless, on one line.
func Safe(s string) string { return string(AppendSafe(nil, s, `\n`)) }

// plainPrefix returns how many printable ASCII bytes s starts with.
func plainPrefix(s string) int {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return i
		}
	}
	return len(s)
}

func isControl(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029'
}

// appendJSONString appends s quoted. Unlike encoding/json it escapes every
// control character, since JSON is read in terminals too.
func appendJSONString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case ' ' <= r && r <= '~':
			dst = append(dst, byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case isControl(r):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}
