package column

import (
	"strings"
	"unicode/utf8"
)

// IsWordByte reports whether b is an ASCII letter or digit, or not ASCII.
func IsWordByte(b byte) bool { return isDigit(b) || IsLetter(b) || b >= utf8.RuneSelf }

// IsLetter reports whether b is an ASCII letter.
func IsLetter(b byte) bool { return b|0x20-'a' < 26 }

// IsHexDigit reports whether b is a hexadecimal digit of either case.
func IsHexDigit(b byte) bool { return isDigit(b) || b|0x20-'a' < 6 }

func isDigit(b byte) bool { return b-'0' < 10 }

// A ByteSet is a set of byte values: b is bit b%64 of word b/64.
type ByteSet [4]uint64

// Has reports whether b is in the set.
func (s *ByteSet) Has(b byte) bool { return s[b>>6]>>(b&63)&1 != 0 }

// HasAll reports whether every byte of text is in the set.
func (s *ByteSet) HasAll(text string) bool {
	for i := range len(text) {
		if !s.Has(text[i]) {
			return false
		}
	}
	return true
}

// Add puts the bytes of text in the set.
func (s *ByteSet) Add(text string) {
	for i := range len(text) {
		s[text[i]>>6] |= 1 << (text[i] & 63)
	}
}

// Flags are properties that every value of a column has.
type Flags uint8

const (
	// StringBody values can stand between JSON quotes: valid UTF-8 with no control
	// byte, no bare quote, and only complete, valid escapes.
	StringBody Flags = 1 << iota
	// Balanced values close every JSON string that they open, and outside strings
	// they close every bracket and brace, in order, and no other.
	Balanced
)

// Describe returns the bytes and flags of a list of values, which are
// text[ends[i-1]:ends[i]].
func Describe(text string, ends []uint32) (ByteSet, Flags) {
	var seen [256]bool
	for i := range len(text) {
		seen[text[i]] = true
	}
	var set ByteSet
	for b, ok := range seen {
		if ok {
			set[b>>6] |= 1 << (b & 63)
		}
	}

	// The set settles most columns without a second look at their values.
	flags := StringBody | Balanced
	if uint32(set[0]) != 0 {
		flags &^= StringBody
	}
	escapes, unicode := seen['"'] || seen['\\'], set[2]|set[3] != 0
	nests := seen['"'] || seen['['] || seen[']'] || seen['{'] || seen['}']
	start := uint32(0)
	for _, end := range ends {
		value := text[start:end]
		if flags&StringBody != 0 && (escapes && !validEscapes(value) || unicode && !utf8.ValidString(value)) {
			flags &^= StringBody
		}
		if flags&Balanced != 0 && nests && !balanced(value) {
			flags &^= Balanced
		}
		start = end
	}
	return set, flags
}

func validEscapes(s string) bool {
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '"':
			return false
		case s[i] != '\\':
		case i+1 < len(s) && strings.IndexByte(`"\/bfnrt`, s[i+1]) >= 0:
			i++
		case i+5 < len(s) && s[i+1] == 'u' && IsHexDigit(s[i+2]) && IsHexDigit(s[i+3]) && IsHexDigit(s[i+4]) && IsHexDigit(s[i+5]):
			i += 5
		default:
			return false
		}
	}
	return true
}

func balanced(s string) bool {
	open := make([]byte, 0, 64)
	for i := 0; i < len(s); i++ {
		switch c := s[i]; c {
		case '"':
			for i++; i < len(s) && s[i] != '"'; i++ {
				if s[i] == '\\' {
					i++
				}
			}
			if i >= len(s) {
				return false
			}
		case '[', '{':
			open = append(open, c+2) // in ASCII each closer is two past its opener
		case ']', '}':
			if len(open) == 0 || open[len(open)-1] != c {
				return false
			}
			open = open[:len(open)-1]
		}
	}
	return len(open) == 0
}
