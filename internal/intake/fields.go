package intake

import (
	"slices"
	"strings"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/labels"
)

// itemOverhead is what a name and value cost beyond their text.
const itemOverhead = 32

// fields gathers the names and values of one stream or one entry.
type fields struct {
	list    []labels.Label
	clues   levelClues
	bytes   int
	arena   []byte // holds the strings that are not in the input; only appended to
	encoded []byte
}

func (f *fields) reset() {
	f.list, f.arena, f.clues, f.bytes = f.list[:0], f.arena[:0], levelClues{}, 0
}

// overflowed reports whether items were left out for their size.
func (f *fields) overflowed() bool { return f.bytes > MaxEntryBytes }

// keep takes the arena back with something appended, and returns that.
func (f *fields) keep(grown []byte) string {
	start := len(f.arena)
	f.arena = grown
	return alias.String(grown[start:])
}

// copyOf is for a name that is in a buffer about to change.
func (f *fields) copyOf(name []byte) string {
	if f.bytes+len(name) > MaxEntryBytes {
		return alias.String(name) // admit will refuse it
	}
	return f.keep(append(f.arena, name...))
}

func (f *fields) admit(name, value string) bool {
	if value == "" {
		return false
	}
	f.bytes += len(name) + len(value) + itemOverhead
	return !f.overflowed()
}

// addMetadata adds an item under its normal name.
func (f *fields) addMetadata(name, value string) {
	if !f.admit(name, value) {
		return
	}
	f.clues.noteName(name, value)
	if !isNormalName(name) {
		name = f.keep(AppendNormalName(f.arena, name))
	}
	f.addNormal(name, value)
}

// addKnown is addMetadata for a name that is normal already.
func (f *fields) addKnown(name, value string) {
	if f.admit(name, value) {
		f.clues.noteName(name, value)
		f.addNormal(name, value)
	}
}

func (f *fields) addNormal(name, value string) {
	switch name {
	case labels.Level:
		f.clues.given = value
		return
	case severityNumber:
		f.clues.number = value
	}
	f.list = append(f.list, labels.Label{Name: name, Value: value})
}

// addLabel adds a stream label, whose name changes only if LogQL could not spell it.
func (f *fields) addLabel(name, value string) {
	if !f.admit(name, value) {
		return
	}
	f.clues.noteName(name, value)
	if !isLabelName(name) {
		name = f.keep(AppendNormalName(f.arena, name))
	}
	f.list = append(f.list, labels.Label{Name: name, Value: value})
}

// encode returns the items, with those of inherited whose names they lack. The
// values of names that became equal are joined by ";", as Prometheus does, so
// that none is lost. The set is valid until the next call.
func (f *fields) encode(inherited labels.Set) labels.Set {
	sortByName(f.list)
	dst := f.encoded[:0]
	for rest := f.list; len(rest) > 0; {
		name, value, n := rest[0].Name, rest[0].Value, 1
		for n < len(rest) && rest[n].Name == name {
			n++
		}
		if n > 1 {
			value = f.join(rest[:n])
		}
		if inherited != "" {
			dst, inherited = appendBefore(dst, inherited, name)
		}
		dst, rest = labels.Append(dst, name, value), rest[n:]
	}
	dst = append(dst, inherited...)
	f.encoded = dst
	return labels.View(f.encoded)
}

func (f *fields) join(items []labels.Label) string {
	joined := f.arena
	joined = append(joined, items[0].Value...)
	for i := 1; i < len(items); i++ {
		if items[i].Value != items[i-1].Value {
			joined = append(append(joined, ';'), items[i].Value...)
		}
	}
	return f.keep(joined)
}

// appendBefore moves the labels that sort before name to dst, and drops name itself.
func appendBefore(dst []byte, set labels.Set, name string) ([]byte, labels.Set) {
	for rest := set; ; {
		other, _, next, ok := rest.Cut()
		if !ok || other >= name {
			dst = append(dst, set[:len(set)-len(rest)]...)
			if ok && other == name {
				return dst, next
			}
			return dst, rest
		}
		rest = next
	}
}

// sortByName is a stable sort that spares short lists the calls of a comparison function.
func sortByName(list []labels.Label) {
	if len(list) > 24 {
		slices.SortStableFunc(list, func(a, b labels.Label) int { return strings.Compare(a.Name, b.Name) })
		return
	}
	for i := 1; i < len(list); i++ {
		item, j := list[i], i
		for ; j > 0 && before(item.Name, list[j-1].Name); j-- {
			list[j] = list[j-1]
		}
		list[j] = item
	}
}

// before is a < b, which the first bytes usually settle without a call.
func before(a, b string) bool {
	if a != "" && b != "" && a[0] != b[0] {
		return a[0] < b[0]
	}
	return a < b
}
