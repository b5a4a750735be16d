// Package split finds the forms of a set of log lines: constant text with typed slots.
//
// It works from the top down, a whole column at a time. Rows are first grouped by
// the names of their metadata, with the line as a single slot. Then each slot of
// each group is settled:
//
//   - if all its values are equal, it joins the constant text;
//   - if they have a type, they become integers, and odd ones leave for a group of
//     their own;
//   - if they repeat, it stays text, for a dictionary;
//   - otherwise each value is cut into fields (JSON, logfmt, quoted strings, words
//     with digits), and the group splits by the text between the fields.
//
// Shapes that differ in a word or two are merged, with a slot for the word. Rare
// shapes keep only their first fields, or none.
//
// All this is heuristic and affects only size and speed. Two things must hold:
// the pieces of a line add up to the line, and no cut has a word byte after it
// and a word byte or backslash before it.
package split

import (
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/column"
)

const (
	// Each form costs header bytes and planning time in every query. Past this many,
	// groups split only to keep a type.
	maxForms = 512
	// Fewer rows than this are cheaper to keep as whole lines, unless they have keys.
	minFormRows = 3

	// padding after the text lets scanners load whole words anywhere in it.
	padding = 64
)

// A Role is where a slot came from. Slots of different roles hold different things.
type Role uint8

// The roles.
const (
	Word   Role = iota // a word with digits, or one that varies
	Quoted             // the inside of a string or a JSON array
	Bare               // an unquoted JSON or logfmt value
	Rest               // a whole line, or the end of one
	Meta               // a metadata value, or a packed set of them
)

// A Form is a group of rows and what they have in common.
type Form struct {
	Rows     []int32  // rising indexes, in the order of Add
	Text     []string // a line is Text[0] slot0 Text[1] ... Text[n]
	Slots    []Slot   // the n line slots, then the metadata slots
	Metadata []Item   // sorted by name
	Packed   bool     // the last slot holds all metadata but the level
}

// An Item is one name of a form's metadata. The level is always constant.
type Item struct {
	Name, Value string
	Slot        int // an index in Form.Slots, or -1 if every row has Value
}

// A Slot holds a value for each row of a form.
type Slot struct {
	Role   Role
	Format column.Format
	// Values are integers if the format's kind is, and else arguments for
	// Splitter.Value. The caller may overwrite them.
	Values         []int64
	MinLen, MaxLen int // of the printed values, if they are integers
}

// A span is a range of the text, packed so that it can give way to an integer in place.
func span(start, end int) int64 { return int64(start)<<32 | int64(end) }

func ends(span int64) (start, end int) { return int(span >> 32), int(uint32(span)) }

// A Splitter finds forms. It is reusable scratch space and not safe for
// concurrent use. What it returns is valid until the next Reset.
type Splitter struct {
	// The rows are copied side by side, so a value is two offsets and a pass over
	// a slot walks memory in one direction.
	text   []byte
	rows   []source
	warmed byte // keeps the loads of Warm from being optimized away

	forms     []Form
	groups    int     // finished or not
	strays    []int32 // rows that found no form
	constants []byte

	values  arena[int64]
	pieces  arena[piece]
	slots   arena[Slot]
	strings arena[string]

	// Scratch for one step.
	order, classes, places, moved []int32
	ints                          []int64
	sample                        []string
	counts                        []int32
	key                           []byte
	keys                          column.Dictionary
	templater
}

// A source is where a row lies in the text: its line, then its metadata.
type source struct{ start, lineEnd, end uint32 }

// Reset makes room for a new set of rows with so many bytes, under 2 GiB.
func (s *Splitter) Reset(bytes int) {
	if cap(s.text) < bytes+padding {
		// Scratch space all over points into the old text, and would keep it alive.
		*s = Splitter{text: make([]byte, 0, bytes+bytes/4+2*padding), values: s.values, templater: templater{fields: s.fields}}
	}
	s.text, s.rows, s.constants = s.text[:0], s.rows[:0], s.constants[:0]
	clear(s.forms)
	s.forms, s.strays, s.groups = s.forms[:0], s.strays[:0], 0
	s.values.reset()
	s.pieces.reset()
	s.slots.reset()
	s.strings.reset()
}

// Add copies a row: its line, of the given length, followed by its encoded metadata.
func (s *Splitter) Add(row []byte, lineLen int) {
	start := len(s.text)
	s.text = append(s.text, row...)
	s.rows = append(s.rows, source{uint32(start), uint32(start + lineLen), uint32(len(s.text))})
}

// LineLen returns the length of a row's line.
func (s *Splitter) LineLen(row int32) int { return int(s.rows[row].lineEnd - s.rows[row].start) }

// Value returns the text of a value that is not an integer.
func (s *Splitter) Value(v int64) string { return alias.String(s.text[v>>32 : uint32(v)]) }

// warmLen is how many values are fetched ahead together.
const warmLen = 64

// Warm brings the text of the first few values into the processor's cache. A
// slot's values lie a line apart, so each is a miss. In this loop the misses
// overlap, which the branches of a parser would prevent.
func (s *Splitter) Warm(values []int64) {
	text, sum := s.text, byte(0)
	for _, v := range values[:min(len(values), warmLen)] {
		sum += text[v>>32] + text[uint32(v)]
	}
	s.warmed = sum
}

// Split returns the forms of the rows. Each row is in exactly one.
func (s *Splitter) Split() []Form {
	s.text = append(s.text, make([]byte, padding)...)
	for _, g := range s.groupByMetadata() {
		s.refine(g)
	}
	s.adoptStrays()
	return s.forms
}

// An arena hands out slices of one allocation, which it sizes by the last use.
type arena[T any] struct {
	all, free []T
	used      int
}

// take returns n elements with arbitrary contents.
func (a *arena[T]) take(n int) []T {
	if n > len(a.free) {
		a.free = make([]T, n+a.used/4)
	}
	taken := a.free[:n:n]
	a.free, a.used = a.free[n:], a.used+n
	return taken
}

func (a *arena[T]) reset() {
	if a.used > len(a.all) {
		a.all = make([]T, a.used+a.used/8)
	}
	a.free, a.used = a.all, 0
}
