// Package pbscan walks the fields of an encoded protobuf message.
//
// Generated code allocates for every message and string, and fails a whole
// request on one string that is not UTF-8. The write path can afford neither.
//
//	for f := pbscan.New(message); f.Next(); {
//		switch f.Tag {
//		case 1<<3 | pbscan.Bytes:
//			name = f.Text
//		}
//	}
//
// A tag holds the wire type, so a field of the wrong type is skipped as an
// unknown one, which is what generated code does too.
package pbscan

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kerflog/kerf/internal/alias"
)

// The wire types. A tag is number<<3 | type.
const (
	Varint  = 0
	Fixed64 = 1
	Bytes   = 2
	Fixed32 = 5
)

// ErrMalformed reports bytes that are not a protobuf message.
var ErrMalformed = errors.New("malformed or cut-off protobuf")

// A Scanner holds the current field of a message.
type Scanner struct {
	Tag  uint64
	Text string // the value of a Bytes field; it shares the message's memory
	Uint uint64 // the value of any other field
	rest string
}

// New returns a scanner placed before the first field.
func New(message string) Scanner { return Scanner{rest: message} }

// Next moves to the next field. It reports false at the end, and at damage.
func (s *Scanner) Next() bool { return s.rest != "" && s.next() }

// Err reports, once Next has returned false, whether it stopped at damage.
func (s *Scanner) Err() error {
	if s.rest != "" {
		return ErrMalformed
	}
	return nil
}

// next handles the commonest field, a short text with a low number, by itself.
func (s *Scanner) next() bool {
	b := s.rest
	if len(b) < 3 || b[0]&0x87 != Bytes || b[0] < 1<<3 {
		return s.nextAny()
	}
	start, length := 2, int(b[1])
	if length >= 0x80 {
		if b[2] >= 0x80 {
			return s.nextAny()
		}
		start, length = 3, length&0x7f|int(b[2])<<7
	}
	end := start + length
	if end > len(b) {
		return false
	}
	s.Tag, s.Text, s.rest = uint64(b[0]), b[start:end], b[end:]
	return true
}

func (s *Scanner) nextAny() bool {
	b := alias.Bytes(s.rest)
	tag, width := protowire.ConsumeVarint(b)
	if width < 0 || tag < 1<<3 {
		return false
	}
	n := -1
	switch b = b[width:]; tag & 7 {
	case Varint:
		s.Uint, n = protowire.ConsumeVarint(b)
	case Fixed64:
		s.Uint, n = protowire.ConsumeFixed64(b)
	case Fixed32:
		var v uint32
		v, n = protowire.ConsumeFixed32(b)
		s.Uint = uint64(v)
	case Bytes:
		b, n = protowire.ConsumeBytes(b)
		s.Text = alias.String(b)
	}
	if n < 0 {
		return false
	}
	s.Tag, s.rest = tag, s.rest[width+n:]
	return true
}
