// Package labels holds name-value sets: a stream's labels, an entry's metadata,
// a series' identity.
//
// A Set is one string, so it is comparable, hashable, free of pointers inside,
// and travels in a protobuf bytes field as it is.
package labels

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/kerflog/kerf/internal/alias"
)

// Names with a meaning of their own.
const (
	// App is the stream label that names the app, Kerf's primary key.
	App = "service_name"
	// Datacenter is the label that every stream gains in a query, where datacenters have names.
	Datacenter = "datacenter"
	// Level is the metadata item that every entry gets on its way in.
	Level = "detected_level"
	// Error and ErrorDetails are set by a stage that cannot do its job.
	Error        = "__error__"
	ErrorDetails = "__error_details__"
)

// A Label is a name and its value. Both may be any bytes.
type Label struct{ Name, Value string }

// A Set is labels sorted by name, each name once, encoded as
// (uvarint length, name, uvarint length, value) pairs. The empty string is the
// empty set. Bytes from outside the process become a Set through Decode.
type Set string

// ErrMalformed reports bytes that are not an encoded Set.
var ErrMalformed = errors.New("malformed label set")

// New returns the set of the given labels, which it sorts in place. Of two
// labels with one name the first stays.
func New(list ...Label) Set { return Set(alias.String(AppendSet(nil, list))) }

// FromStrings returns the set of alternating names and values.
func FromStrings(pairs ...string) Set {
	list := make([]Label, 0, len(pairs)/2)
	for i := 0; i+1 < len(pairs); i += 2 {
		list = append(list, Label{pairs[i], pairs[i+1]})
	}
	return New(list...)
}

// FromMap returns the set of a map's items.
func FromMap(m map[string]string) Set {
	list := make([]Label, 0, len(m))
	for name, value := range m {
		list = append(list, Label{name, value})
	}
	return New(list...)
}

// AppendSet is New into a buffer.
func AppendSet(dst []byte, list []Label) []byte {
	slices.SortStableFunc(list, func(a, b Label) int { return strings.Compare(a.Name, b.Name) })
	for i, l := range list {
		if i == 0 || l.Name != list[i-1].Name {
			dst = Append(dst, l.Name, l.Value)
		}
	}
	return dst
}

// Append encodes one label. The caller keeps the names rising.
func Append(dst []byte, name, value string) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(name))), name...)
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// View returns b as a Set that shares its memory, unchecked. Reading a
// malformed Set does not panic, but stops at the damage.
func View(b []byte) Set { return Set(alias.String(b)) }

// Decode is View for bytes that may be damaged.
func Decode(b []byte) (Set, error) {
	rest, last := View(b), ""
	for first := true; rest != ""; first = false {
		name, _, next, ok := rest.Cut()
		if !ok || !first && name <= last {
			return "", ErrMalformed
		}
		rest, last = next, name
	}
	return View(b), nil
}

// Bytes returns the encoding. It shares the set's memory and must not be written to.
func (s Set) Bytes() []byte { return alias.Bytes(string(s)) }

// Cut splits off the first label. It reports false if there is none.
func (s Set) Cut() (name, value string, rest Set, ok bool) {
	name, tail, ok := cutField(string(s))
	if !ok {
		return "", "", "", false
	}
	value, tail, ok = cutField(tail)
	return name, value, Set(tail), ok
}

func cutField(s string) (field, rest string, ok bool) {
	if s == "" {
		return "", "", false
	}
	n, width := uint64(s[0]), 1
	if n >= 0x80 {
		if n, width = binary.Uvarint(alias.Bytes(s)); width <= 0 {
			return "", "", false
		}
	}
	if s = s[width:]; n > uint64(len(s)) {
		return "", "", false
	}
	return s[:n], s[n:], true
}

// All yields the labels in order of name.
func (s Set) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for rest := s; ; {
			name, value, next, ok := rest.Cut()
			if !ok || !yield(name, value) {
				return
			}
			rest = next
		}
	}
}

// Lookup returns the value of a label and whether the set has it.
func (s Set) Lookup(name string) (string, bool) {
	for n, value := range s.All() {
		if n == name {
			return value, true
		}
	}
	return "", false
}

// Get returns the value of a label, or "".
func (s Set) Get(name string) string {
	value, _ := s.Lookup(name)
	return value
}

// AppendLabels appends the labels to dst.
func (s Set) AppendLabels(dst []Label) []Label {
	for name, value := range s.All() {
		dst = append(dst, Label{name, value})
	}
	return dst
}

// Map returns the labels as a new map.
func (s Set) Map() map[string]string {
	m := map[string]string{}
	for name, value := range s.All() {
		m[name] = value
	}
	return m
}

// Merge returns the labels of both sets. Where both have a name, other's value stays.
func (s Set) Merge(other Set) Set {
	if s == "" || other == "" {
		return s + other
	}
	return New(s.AppendLabels(other.AppendLabels(nil))...)
}

// Clone returns a copy that shares no memory with s.
func (s Set) Clone() Set { return Set(strings.Clone(string(s))) }

// String spells the set as a LogQL selector.
func (s Set) String() string {
	text := []byte{'{'}
	for name, value := range s.All() {
		if len(text) > 1 {
			text = append(text, ", "...)
		}
		text = strconv.AppendQuote(append(append(text, name...), '='), value)
	}
	return string(append(text, '}'))
}

// Compare orders sets label by label, by name and then value.
func Compare(a, b Set) int {
	// Sets that are compared mostly share their first labels, which need only be stepped over.
	same := 0
	for same+8 <= min(len(a), len(b)) && a[same:same+8] == b[same:same+8] {
		same += 8
	}
	for _, _, rest, ok := a.Cut(); ok && len(a)-len(rest) <= same; _, _, rest, ok = a.Cut() {
		n := len(a) - len(rest)
		a, b, same = rest, b[n:], same-n
	}
	for a != b {
		aName, aValue, aRest, aOK := a.Cut()
		bName, bValue, bRest, bOK := b.Cut()
		switch {
		case !aOK || !bOK:
			return strings.Compare(string(a), string(b))
		case aName != bName:
			return strings.Compare(aName, bName)
		case aValue != bValue:
			return strings.Compare(aValue, bValue)
		}
		a, b = aRest, bRest
	}
	return 0
}
