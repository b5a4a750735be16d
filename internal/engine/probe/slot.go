package probe

import (
	"math"
	"strings"

	"github.com/kerflog/kerf/internal/chunk"
	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/stage"
)

// A Slot bounds the values of a ref.
type Slot struct {
	Bytes          chunk.ByteSet
	MinLen, MaxLen int
	Flags          chunk.Flags
	// Typed is set if every value is a number, id, address or time, and Numeric if it starts with a digit or a minus.
	Typed, Numeric bool
}

// anyLabel bounds the value of a stream's label.
var anyLabel = Slot{Bytes: chunk.ByteSet{math.MaxUint64, math.MaxUint64, math.MaxUint64, math.MaxUint64}, MinLen: 1, MaxLen: math.MaxInt32}

// SlotOf returns the bounds of a column's values.
func SlotOf(c *chunk.Column) Slot {
	return Slot{Bytes: c.Bytes, MinLen: c.MinLen, MaxLen: c.MaxLen, Flags: c.Flags, Typed: c.Kind != chunk.Text, Numeric: c.Kind == chunk.Number && c.Prefix == ""}
}

// Widen makes s bound the values of other too, and reports whether it had to change.
func (s *Slot) Widen(other Slot) bool {
	before := *s
	for i := range s.Bytes {
		s.Bytes[i] |= other.Bytes[i]
	}
	s.MinLen, s.MaxLen = min(s.MinLen, other.MinLen), max(s.MaxLen, other.MaxLen)
	s.Flags, s.Typed, s.Numeric = s.Flags&other.Flags, s.Typed && other.Typed, s.Numeric && other.Numeric
	return *s != before
}

func (s *Slot) mayHold(text string) bool { return len(text) <= s.MaxLen && s.Bytes.HasAll(text) }

func (s *Slot) avoids(set *chunk.ByteSet) bool {
	return s.Bytes[0]&set[0]|s.Bytes[1]&set[1]|s.Bytes[2]&set[2]|s.Bytes[3]&set[3] == 0
}

func (s *Slot) isASCII() bool { return s.Bytes[2]|s.Bytes[3] == 0 }

// sample returns a text within the bounds that cannot join with its neighbours into a character.
func (s *Slot) sample() (string, bool) {
	for b := range byte(0x80) {
		if s.Bytes.Has(b) {
			return strings.Repeat(string(rune(b)), s.MinLen), true
		}
	}
	return "", false
}

// A property is something that makes a value inert. Its predicate tests one
// value, and holds tells from a slot's bounds that all its values pass.
type property struct {
	Predicate
	holds func(Slot) bool
}

func newProperty(holds func(Slot) bool, test func(string) bool) *property {
	return &property{Predicate{Check: func(value string) stage.Verdict { return verdict(test(value)) }}, holds}
}

func (p *property) has(value string) bool { return p.Check(value) == stage.Yes }

// avoiding is the property of holding none of some bytes.
func avoiding(bytes string) *property {
	var set chunk.ByteSet
	set.Add(bytes)
	return newProperty(func(s Slot) bool { return s.avoids(&set) }, func(value string) bool {
		for i := range len(value) {
			if set.Has(value[i]) {
				return false
			}
		}
		return true
	})
}

// orFlagged is the property of having p or a flag.
func (p *property) orFlagged(flag chunk.Flags) *property {
	return newProperty(func(s Slot) bool { return s.Flags&flag != 0 || p.holds(s) }, func(value string) bool {
		if p.has(value) {
			return true
		}
		_, flags := column.Describe(value, []uint32{uint32(len(value))})
		return flags&flag != 0
	})
}

var (
	nonEmpty  = newProperty(func(s Slot) bool { return s.MinLen > 0 }, func(value string) bool { return value != "" })
	unescaped = avoiding(`\`)
	// A quotable value leaves the quoted string that it is in open.
	quotable = avoiding(`"\`).orFlagged(chunk.StringBody)
)

// endsInEscape reports whether the text after this one could be read as part of an escape.
func endsInEscape(text string) bool {
	slashes := len(text) - len(strings.TrimRight(text, `\`))
	return slashes%2 == 1 || strings.Contains(text[max(0, len(text)-len(`\uXXXX`)):], `\u`)
}

// inString guards a ref that stands in a JSON or logfmt string, after the given text.
func (r *run) inString(before string, ref Ref) {
	if endsInEscape(before) {
		r.split([]Ref{ref})
	}
	r.require(ref, quotable)
	r.requireOnUse(ref, unescaped)
}

// unseen returns the refs of the line that occur more often than seen lists them.
func (r *run) unseen(seen []Ref) []Ref {
	if len(seen) == len(r.line.Refs) {
		return nil
	}
	left := map[Ref]int{}
	for _, ref := range seen {
		left[ref]--
	}
	var refs []Ref
	for _, ref := range r.line.Refs {
		if left[ref]++; left[ref] > 0 {
			refs = append(refs, ref)
		}
	}
	return refs
}
