package column

// A Kind is the type of a column's values.
type Kind uint8

// The kinds. Number, IPv4 and Time are the integer kinds.
const (
	Text Kind = iota
	Hex
	Number
	IPv4
	Time
)

// A Format says how values are printed.
type Format struct {
	Kind           Kind
	Prefix, Suffix string
	Scale          int
}

// AppendText prints a value of an integer kind.
func (f *Format) AppendText(dst []byte, v int64) []byte { panic("not landed yet") }

// MaxRunLen is the most values that a run holds.
const MaxRunLen = 8192

// A Block is decoded dictionary values.
type Block struct{}
