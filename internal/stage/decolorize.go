package stage

import "strings"

const escape = '\x1b'

// decolorize is "| decolorize": it removes the terminal's escape sequences.
type decolorize struct{}

func (decolorize) Apply(r *Row) bool {
	rest := r.Line
	i := strings.IndexByte(rest, escape)
	if i < 0 {
		return true
	}
	line := r.mem.buf
	for ; i >= 0; i = strings.IndexByte(rest, escape) {
		if width := sequenceWidth(rest[i:]); width > 0 {
			line, rest = append(line, rest[:i]...), rest[i+width:]
		} else {
			line, rest = append(line, rest[:i+1]...), rest[i+1:]
		}
	}
	if len(line)-len(r.mem.buf)+len(rest) < len(r.Line) {
		r.Line = r.mem.take(append(line, rest...))
	}
	return true
}

// The parts of an escape sequence, from ECMA-48.
var (
	parameterBytes    = byteClass("0123456789:;<=>?")
	intermediateBytes = byteClass(" !\"#$%&'()*+,-./")
)

// sequenceWidth returns the length of the escape sequence that starts s, or 0.
func sequenceWidth(s string) int {
	if len(s) < 3 {
		return 0
	}
	switch s[1] {
	case '[': // colours and cursor movement
		end := span(s, span(s, 2, &parameterBytes), &intermediateBytes)
		if end < len(s) && '@' <= s[end] && s[end] <= '~' {
			return end + 1
		}
	case ']': // titles and links, ended by BEL or ESC \
		end := 2 + strings.IndexAny(s[2:], "\a\x1b")
		if s[end] == '\a' {
			return end + 1
		}
		if strings.HasPrefix(s[end:], "\x1b\\") {
			return end + 2
		}
	case '(', ')': // the character set, which tput resets along with the colours
		if '0' <= s[2] && s[2] <= '~' {
			return 3
		}
	}
	return 0
}
