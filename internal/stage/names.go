package stage

import (
	"strings"
	"unicode/utf8"
)

// A nameFilter is a one-probe Bloom filter of label names. Most names that a
// parser meets are new to the row or unwanted, and this says so without a search.
type nameFilter [4]uint64

func nameBit(name string) uint8 {
	n := len(name)
	if n == 0 {
		return 0
	}
	return name[0]*7 + name[n/2]*29 + name[n-1]*67 + uint8(n&0xff)*13
}

func (f *nameFilter) add(name string) {
	bit := nameBit(name)
	f[bit/64] |= 1 << (bit % 64)
}

func (f *nameFilter) mayHold(name string) bool {
	bit := nameBit(name)
	return f[bit/64]&(1<<(bit%64)) != 0
}

// nameBytes marks the bytes that a label name may hold.
var nameBytes = byteClass("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")

func byteClass(members string) (class [256]bool) {
	for i := range len(members) {
		class[members[i]] = true
	}
	return class
}

// span returns the end of the run of class's bytes that starts at s[i].
func span(s string, i int, class *[256]bool) int {
	for i < len(s) && class[s[i]] {
		i++
	}
	return i
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// isName reports whether s is a label name as it stands.
func isName(s string) bool { return s != "" && !isDigit(s[0]) && span(s, 0, &nameBytes) == len(s) }

// LabelName returns the name that parsers give to a key: outer spaces trimmed,
// "_" for each character outside [A-Za-z0-9_], and "_" before a leading digit.
func LabelName(key string) string { return new(arena).labelName("", key) }

// labelName is LabelName for a key within the object named parent. An empty
// key adds nothing to the name.
func (a *arena) labelName(parent, key string) string {
	if parent == "" && isName(key) {
		return key
	}
	if key = strings.TrimSpace(key); key == "" {
		return parent
	}
	name := append(a.buf, parent...) //nolint:gocritic // take stores it back
	if parent != "" || isDigit(key[0]) {
		name = append(name, '_')
	}
	clean := span(key, 0, &nameBytes)
	name = append(name, key[:clean]...)
	for _, c := range key[clean:] {
		if c >= utf8.RuneSelf || !nameBytes[c] {
			c = '_'
		}
		name = append(name, byte(c&0x7f))
	}
	return a.take(name)
}
