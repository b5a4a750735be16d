// Package chunk stores one app's rows as columns, and rebuilds them byte for byte.
//
// Rows are grouped by form: the constant text of their lines, with slots where
// the lines differ, and the names of their metadata.
//
//	form   {"msg":"order ▢ created","total":▢}   trace_id=▢
//	page   times, streams, arrivals, and one run of integers for each ▢
//
// A form's rows, in the total order, are cut into pages. A slot's run holds
// either its values, when they are numbers, addresses or times, or codes into
// the dictionary of its column. Forms share columns, so an id that occurs in
// several kinds of line is stored once. No row records its form and no column
// has gaps: a query decides once per form whether and where to look.
//
// A line is never cut between two word bytes (see IsWordByte), nor between a
// backslash and a word byte. So any run of word bytes lies wholly in one
// constant or one slot. Beyond that the reader knows nothing of a line's syntax.
//
// Rows are collected in a Buffer, turned into bytes by an Encoder, and read
// through a Chunk, which is the parsed header, and a Reader. docs/format.md
// gives the bytes.
package chunk

import (
	"github.com/kerflog/kerf/internal/column"
	"github.com/kerflog/kerf/internal/labels"
)

// MaxPageRows is the most rows that a page holds.
const MaxPageRows = column.MaxRunLen

// The vocabulary of columns, so that a reader of chunks needs one import.
type (
	// A Kind is the type of a column's values.
	Kind = column.Kind
	// A Format says how a column's values are printed.
	Format = column.Format
	// A ByteSet is a set of byte values.
	ByteSet = column.ByteSet
	// Flags are properties that every value of a column has.
	Flags = column.Flags
)

// The kinds and flags, as package column defines them.
const (
	Text   = column.Text
	Hex    = column.Hex
	Number = column.Number
	IPv4   = column.IPv4
	Time   = column.Time

	StringBody = column.StringBody
	Balanced   = column.Balanced
)

// IsWordByte reports whether b is an ASCII letter or digit, or not ASCII.
func IsWordByte(b byte) bool { return column.IsWordByte(b) }

// A Chunk is a parsed header. It is immutable and shared between queries.
type Chunk struct {
	Forms   []Form
	Columns []Column
	Pages   []Page // by form, and within a form in the total order
	Text    string // the constant line text of all forms, end to end

	streams int
	blocks  []block
	bytes   int
	store   Store
}

// A Form is what a group of rows has in common.
type Form struct {
	Text     []string // a line is Text[0] slot0 Text[1] ... Text[n]
	Slots    []int    // the column of each slot: the n line slots, then the metadata slots
	Metadata []Item   // sorted by name
	// Packed says that the last slot holds the encoded metadata, all but the
	// level, which stays in Metadata. It is the fallback for rare sets of names.
	Packed bool
	// Hash covers Text, Metadata and Packed, so equal forms of other chunks hash alike.
	Hash [2]uint64

	metadata labels.Set // of every row, if there is no metadata slot
}

// An Item is one name of a form's metadata. The level is always constant.
type Item struct {
	Name, Value string
	Slot        int // an index in Form.Slots, or -1 if every row has Value
}

// A Page is up to MaxPageRows rows of one form, in the total order.
type Page struct {
	Form, Rows                  int
	MinTime, MaxTime, LineBytes int64
	Times                       Run
	Streams                     Run   // stream codes, which rise with labels.Compare
	Slots                       []Run // one for each of Form.Slots

	offsets, partitions, ranks Run
	offsetsByStream            bool  // offsets holds steps from the previous row of the same stream
	firstOffset                int64 // if so
}

// A Run is one integer for each row of a page.
type Run struct {
	Min, Max int64 // exact
	extent
}

// An extent is a range of the chunk's data.
type extent struct{ offset, length uint32 }

// A block is the unit of reading and checking. No extent crosses its ends.
type block struct {
	extent
	checksum uint32
}

// A Column describes the values of the slots that share it.
type Column struct {
	Name string // the constant text before its first slot, or the metadata name
	// Dict says that runs hold codes 0..Count-1 into the column's Values, and not
	// the values themselves. Text and Hex columns always do.
	Dict  bool
	Count int
	Format
	Bytes          ByteSet // holds every byte of every printed value
	MinLen, MaxLen int     // of the printed values
	Flags          Flags

	inline *column.Block // a small dictionary, which lives in the header
	parts  []part        // a large one, which lives in the data
}

// A part is a stretch of a large dictionary that decodes alone.
type part struct {
	first, count  int
	values, grams extent
}

// A Count is the rows of one stream and level in one minute.
type Count struct {
	Minute      int64 // the last nanosecond of the right-closed minute
	Stream      int32 // a stream code
	Level       string
	Rows, Bytes int64
}
