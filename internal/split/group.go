package split

import (
	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/pack"
)

// A group is a form in the making.
type group struct {
	rows   []int32
	pieces []piece // of the line in order, then of the metadata by name
	packed bool
	keyed  bool // its lines have been cut as JSON or logfmt
}

type state uint8

const (
	open     state = iota // a slot that has not been looked at
	settled               // a slot whose format is final
	constant              // text
)

// A piece is constant text or a slot.
type piece struct {
	Slot
	state state
	depth uint8 // how many times its text has been cut or has shed a type
	text  string
	name  string // of metadata
}

func constantPiece(text string) piece { return piece{state: constant, text: text} }

// partition splits g by the class of each row, keeping the rows' order. The
// children have copies of g's pieces, which share the memory of g's values.
func (s *Splitter) partition(g group, classes []int32, count int) []group {
	next := pack.Resize(s.counts, count+1)
	s.counts = next
	clear(next)
	for _, class := range classes {
		next[class+1]++
	}
	children, whole := make([]group, count), false
	for class := range children {
		next[class+1] += next[class]
		from, to := next[class], next[class+1]
		whole = whole || int(to-from) == len(classes)
		children[class] = s.slice(g, int(from), int(to))
	}
	if whole {
		return children
	}

	s.places = pack.Resize(s.places, len(classes))
	for i, class := range classes {
		s.places[i] = next[class]
		next[class]++
	}
	s.moved = scatter(g.rows, s.places, s.moved)
	for i := range g.pieces {
		s.ints = scatter(g.pieces[i].Values, s.places, s.ints)
	}
	return children
}

func (s *Splitter) slice(g group, from, to int) group {
	if from == to {
		return group{}
	}
	s.groups++
	child := group{rows: g.rows[from:to], pieces: s.pieces.take(len(g.pieces)), packed: g.packed, keyed: g.keyed}
	copy(child.pieces, g.pieces)
	for i := range child.pieces {
		if p := &child.pieces[i]; p.Values != nil {
			p.Values = p.Values[from:to]
		}
	}
	return child
}

// scatter moves each value to its place, and returns the scratch space that it used.
func scatter[T any](values []T, places []int32, scratch []T) []T {
	scratch = append(scratch[:0], values...)
	for i, v := range scratch {
		values[places[i]] = v
	}
	return scratch
}

// fold makes a slot constant if all its values are equal.
func (s *Splitter) fold(p *piece) bool {
	if p.Format.Kind.IsInteger() {
		for _, v := range p.Values {
			if v != p.Values[0] {
				return false
			}
		}
		p.text = alias.String(p.Format.AppendText(nil, p.Values[0]))
	} else {
		first := s.Value(p.Values[0])
		for i, v := range p.Values {
			if i%warmLen == warmLen-1 {
				s.Warm(p.Values[i:])
			}
			if s.Value(v) != first {
				return false
			}
		}
		p.text = first
	}
	p.state, p.Values = constant, nil
	return true
}

// finish turns a group with no open slot into a form.
func (s *Splitter) finish(g group) {
	f := Form{
		Rows: g.rows, Packed: g.packed,
		Text: s.strings.take(len(g.pieces) + 1)[:0], Slots: s.slots.take(len(g.pieces))[:0],
	}
	start := len(s.constants)
	endText := func() {
		f.Text, start = append(f.Text, alias.String(s.constants[start:])), len(s.constants)
	}
	for i := range g.pieces {
		switch p := &g.pieces[i]; {
		case p.Role == Meta && p.state == constant:
			f.Metadata = append(f.Metadata, Item{Name: p.name, Value: p.text, Slot: -1})
		case p.Role == Meta:
			if !g.packed {
				f.Metadata = append(f.Metadata, Item{Name: p.name, Slot: len(f.Slots)})
			}
			f.Slots = append(f.Slots, p.Slot)
		case p.state == constant:
			s.constants = append(s.constants, p.text...)
		default:
			endText()
			f.Slots = append(f.Slots, p.Slot)
		}
	}
	endText()
	s.forms = append(s.forms, f)
}
