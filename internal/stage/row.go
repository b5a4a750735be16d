package stage

import (
	"iter"
	"slices"
	"strings"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
)

// A Group says where a label came from.
type Group uint8

// The groups. Whatever a stage sets is Parsed.
const (
	Stream Group = iota
	Metadata
	Parsed
)

// ExtractedSuffix is added to a metadata or parsed name that is taken.
const ExtractedSuffix = "_extracted"

// maxSearchedLabels is how many labels a row searches one by one. Past it the
// row keeps an index, so that a line with very many fields takes linear time.
const maxSearchedLabels = 128

// A Row is an entry on its way through a pipeline. The zero Row is ready for
// Reset. Each name is in one group, and a label may have the value "".
type Row struct {
	Time int64
	Line string

	stream, metadata labels.Set // as given to Reset
	// The sets are decoded into list on first use, which line filters never make.
	loaded bool
	list   []label
	order  []int // places in list, which are in order of name if sorted
	sorted bool
	// names holds every name that was ever in list, streamNames those of the stream.
	names, streamNames nameFilter
	index              map[string]int // place in list; nil while list is short

	mem arena
	// allowance is the work that templates may still do for this row.
	allowance int
}

type label struct {
	name, value string
	group       Group
}

// Reset makes the row hold an entry. The strings that the row hands out alias
// the arguments and the row's scratch space, and are valid until the next Reset.
func (r *Row) Reset(stream labels.Set, e entry.Entry) {
	r.Time, r.Line = e.Time, e.Line
	r.stream, r.metadata, r.loaded = stream, e.Metadata, false
	r.mem.reset()
	r.allowance = baseAllowance + allowancePerLineByte*(len(e.Line)+len(e.Metadata))
}

func (r *Row) load() {
	if !r.loaded {
		r.decode()
	}
}

func (r *Row) decode() {
	r.loaded, r.sorted = true, false
	r.list, r.names, r.index = r.list[:0], nameFilter{}, nil
	for name, value := range r.stream.All() {
		r.add(label{name, value, Stream})
	}
	r.streamNames = r.names
	for name, value := range r.metadata.All() {
		for r.find(name) >= 0 {
			name = r.suffixed(name)
		}
		r.add(label{name, value, Metadata})
	}
}

// Lookup returns the value of a label and whether the row has it.
func (r *Row) Lookup(name string) (string, bool) {
	r.load()
	if i := r.find(name); i >= 0 {
		return r.list[i].value, true
	}
	return "", false
}

// Get returns the value of a label, or "".
func (r *Row) Get(name string) string {
	value, _ := r.Lookup(name)
	return value
}

// Set makes a Parsed label, in place of any that has the name.
func (r *Row) Set(name, value string) {
	r.load()
	if i := r.find(name); i >= 0 {
		r.list[i] = label{name, value, Parsed}
		return
	}
	r.add(label{name, value, Parsed})
}

// Delete removes a label, if the row has it.
func (r *Row) Delete(name string) {
	r.load()
	i, last := r.find(name), len(r.list)-1
	if i < 0 {
		return
	}
	r.list[i] = r.list[last]
	if r.index != nil {
		r.index[r.list[i].name] = i
		delete(r.index, name)
	}
	r.list, r.sorted = r.list[:last], false
}

// All yields the labels of every group in order of name. The row must not change meanwhile.
func (r *Row) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, i := range r.inOrder() {
			if !yield(r.list[i].name, r.list[i].value) {
				return
			}
		}
	}
}

// AppendLabels appends the labels of every group, encoded as one labels.Set.
func (r *Row) AppendLabels(dst []byte) []byte {
	for _, i := range r.inOrder() {
		dst = labels.Append(dst, r.list[i].name, r.list[i].value)
	}
	return dst
}

// AppendGroup appends the labels of one group, encoded as a labels.Set.
func (r *Row) AppendGroup(dst []byte, g Group) []byte {
	for _, i := range r.inOrder() {
		if l := &r.list[i]; l.group == g {
			dst = labels.Append(dst, l.name, l.value)
		}
	}
	return dst
}

// extract adds a label that a parser found. It steps aside for the stream's
// labels (dropped ones too), for metadata and for the error labels, which a
// line must not forge. Among parsed labels the first stays.
func (r *Row) extract(name, value string) {
	r.load()
	i := r.find(name)
	if i >= 0 && r.list[i].group == Metadata || r.inStream(name) || isErrorLabel(name) {
		name = r.suffixed(name)
		for r.inStream(name) {
			name = r.suffixed(name)
		}
		i = r.find(name)
	}
	switch {
	case i < 0:
		r.add(label{name, value, Parsed})
	case r.list[i].group != Parsed:
		r.list[i] = label{name, value, Parsed}
	}
}

// ensure gives a label that a parser was asked for, and did not find, the value "".
func (r *Row) ensure(name string) {
	if _, ok := r.Lookup(name); !ok && !r.inStream(name) && !isErrorLabel(name) {
		r.add(label{name, "", Parsed})
	}
}

// fail sets the error labels.
func (r *Row) fail(kind, details string) {
	r.Set(labels.Error, kind)
	if details == "" {
		r.Delete(labels.ErrorDetails)
		return
	}
	r.Set(labels.ErrorDetails, details)
}

func (r *Row) failed() bool { return r.Get(labels.Error) != "" }

func isErrorLabel(name string) bool { return name == labels.Error || name == labels.ErrorDetails }

// deleteFunc removes the labels for which remove is true.
func (r *Row) deleteFunc(remove func(label) bool) {
	r.load()
	r.list, r.sorted = slices.DeleteFunc(r.list, remove), false
	r.reindex()
}

func (r *Row) inStream(name string) bool {
	if !r.streamNames.mayHold(name) {
		return false
	}
	_, ok := r.stream.Lookup(name)
	return ok
}

func (r *Row) suffixed(name string) string {
	return r.mem.take(append(append(r.mem.buf, name...), ExtractedSuffix...))
}

// find returns the place of a name in list, or -1.
func (r *Row) find(name string) int {
	if !r.names.mayHold(name) {
		return -1
	}
	if r.index != nil {
		if i, ok := r.index[name]; ok {
			return i
		}
		return -1
	}
	for i := range r.list {
		if r.list[i].name == name {
			return i
		}
	}
	return -1
}

func (r *Row) add(l label) {
	r.list, r.sorted = append(r.list, l), false
	r.names.add(l.name)
	if r.index != nil {
		r.index[l.name] = len(r.list) - 1
	} else if len(r.list) > maxSearchedLabels {
		r.reindex()
	}
}

func (r *Row) reindex() {
	r.index = nil
	if len(r.list) > maxSearchedLabels {
		r.index = make(map[string]int, len(r.list))
		for i, l := range r.list {
			r.index[l.name] = i
		}
	}
}

// inOrder returns the places in list, ordered by name. It starts from the last
// row's order, which usually needs only to be confirmed.
func (r *Row) inOrder() []int {
	r.load()
	if r.sorted {
		return r.order
	}
	if len(r.order) != len(r.list) {
		r.order = r.order[:0]
		for i := range r.list {
			r.order = append(r.order, i)
		}
	}
	list := r.list
	slices.SortFunc(r.order, func(a, b int) int { return strings.Compare(list[a].name, list[b].name) })
	r.sorted = true
	return r.order
}
