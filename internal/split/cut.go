package split

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/column"
)

const (
	// What follows this many fields, or this much plain text, is one slot.
	maxFields    = 512
	maxWordBytes = 1024

	lowBits  = 0x0101010101010101 // of each byte of a word
	highBits = 0x8080808080808080
)

// A cut is a field of a value, as a range of the text.
type cut struct {
	start, end uint32
	role       Role
}

func (c cut) span() int64 { return span(int(c.start), int(c.end)) }

// A cutter finds the fields of values. It is lenient: text that only looks like
// JSON or logfmt is cut as far as the likeness goes.
type cutter struct {
	text []byte // with padding

	// Of the value being cut.
	cuts       []cut
	start, end int
	keyed      bool // it has JSON or logfmt keys
}

// cut sets cuts to the fields of a value. Line says that it is a whole line.
func (c *cutter) cut(value int64, line bool) {
	c.start, c.end = ends(value)
	c.cuts, c.keyed = c.cuts[:0], false
	at := c.start
	if at < c.end && c.text[at] == '{' {
		at = c.object(at, false)
	} else {
		at = c.logfmt(at)
	}
	if at < c.end {
		c.words(at, line)
	}
}

func (c *cutter) add(start, end int, role Role) {
	c.cuts = append(c.cuts, cut{uint32(start), uint32(end), role})
}

// full ends the value with one last field from at on, if it has too many.
func (c *cutter) full(at int) bool {
	if len(c.cuts) < maxFields {
		return false
	}
	c.add(at, c.end, Rest)
	return true
}

func (c *cutter) load(at int) uint64 { return binary.LittleEndian.Uint64(c.text[at : at+8]) }

// The lowest set bit of these marks the first byte of w that passes the test.
func below(w uint64, b byte) uint64 { return (w - lowBits*uint64(b)) &^ w & highBits }
func equal(w uint64, b byte) uint64 { return below(w^lowBits*uint64(b), 1) }

// quote returns where the next quote is, or the end.
func (c *cutter) quote(at int) int {
	for stop := min(at+48, c.end); at < stop; at += 8 {
		if found := equal(c.load(at), '"'); found != 0 {
			return min(at+bits.TrailingZeros64(found)>>3, c.end)
		}
	}
	if at < c.end {
		if n := bytes.IndexByte(c.text[at:c.end], '"'); n >= 0 {
			return at + n
		}
	}
	return c.end
}

// body returns where the string whose inside starts at from ends, and what comes
// after its closing quote. The quotes of an escaped string, which itself stands
// in a string, are \". Both results are the value's end if it is not closed.
func (c *cutter) body(from int, escaped bool) (end, next int) {
	for at := from; ; at++ {
		if at = c.quote(at); at == c.end {
			return at, at
		}
		slashes := 0
		for at-slashes > from && c.text[at-slashes-1] == '\\' {
			slashes++
		}
		if !escaped && slashes%2 == 0 {
			return at, at + 1
		}
		if escaped && slashes%4 == 1 {
			return at - 1, at + 1
		}
	}
}

// quoted cuts the string that starts at at, if one does, and returns what follows it.
func (c *cutter) quoted(at int) (next int, ok bool) {
	escaped := c.text[at] == '\\' && at+1 < c.end
	if escaped {
		at++
	}
	if at >= c.end || c.text[at] != '"' {
		return 0, false
	}
	end, next := c.body(at+1, escaped)
	c.add(at+1, end, Quoted)
	return next, true
}

// object cuts the values of the JSON object that starts at at, and returns what follows it.
func (c *cutter) object(at int, escaped bool) int {
	for depth := 0; at < c.end; {
		switch b := c.text[at]; b {
		case '"':
			_, at = c.body(at+1, escaped)
		case ':':
			if c.keyed = true; c.full(at) {
				return c.end
			}
			at = c.member(at+1, escaped)
		case '{':
			depth, at = depth+1, at+1
		case '}':
			if depth, at = depth-1, at+1; depth == 0 {
				return at
			}
		case '\\':
			escaped = escaped || !c.keyed
			at++
		default:
			at++
		}
	}
	return at
}

var endsScalar = func() (t [256]bool) {
	for _, b := range []byte(",}] \t\r\n\"\\") {
		t[b] = true
	}
	return t
}()

// member cuts the JSON value at or after at, unless it is an object.
func (c *cutter) member(at int, escaped bool) int {
	for at < c.end && c.text[at] == ' ' {
		at++
	}
	if at == c.end || c.text[at] == '{' {
		return at
	}
	if next, ok := c.quoted(at); ok {
		return next
	}
	if c.text[at] == '[' {
		end := c.arrayEnd(at+1, escaped)
		c.add(at+1, end, Quoted)
		return end
	}
	end := at
	for end < c.end && !endsScalar[c.text[end]] {
		end++
	}
	c.add(at, end, Bare)
	return end
}

func (c *cutter) arrayEnd(at int, escaped bool) int {
	for depth := 1; at < c.end; {
		switch c.text[at] {
		case '"':
			_, at = c.body(at+1, escaped)
			continue
		case '[':
			depth++
		case ']':
			if depth--; depth == 0 {
				return at
			}
		}
		at++
	}
	return at
}

var wordBytes, keyBytes = func() (word, key [256]bool) {
	for b := range word {
		word[b] = column.IsWordByte(byte(b))
		key[b] = word[b] || b == '_' || b == '.' || b == '-'
	}
	return word, key
}()

// logfmt cuts the values of key=value pairs from at on, and returns where they stop.
func (c *cutter) logfmt(at int) int {
	for {
		key := at
		for key < c.end && c.text[key] == ' ' {
			key++
		}
		value := key
		for value < c.end && keyBytes[c.text[value]] {
			value++
		}
		if value == key || value == c.end || c.text[value] != '=' {
			return at
		}
		if c.keyed = true; c.full(at) {
			return c.end
		}
		value++
		if next, ok := c.quoted(value); ok {
			at = next
			continue
		}
		at = c.space(value)
		c.add(value, at, Bare)
	}
}

// space returns where the next space or control byte is, or the end.
func (c *cutter) space(at int) int {
	for ; at < c.end; at += 8 {
		if found := below(c.load(at), ' '+1); found != 0 {
			return min(at+bits.TrailingZeros64(found)>>3, c.end)
		}
	}
	return c.end
}

// landmark returns where the next digit, quote or newline is, or stop.
func (c *cutter) landmark(at, stop int) int {
	for ; at < stop; at += 8 {
		w := c.load(at)
		if found := below(w^lowBits*'0', 10) | equal(w, '"') | equal(w, '\n'); found != 0 {
			return min(at+bits.TrailingZeros64(found)>>3, stop)
		}
	}
	return stop
}

// words cuts plain text from floor on. Its fields are words with digits, quoted
// strings, the values of JSON objects, and in a line the frames of a stack trace.
func (c *cutter) words(floor int, line bool) {
	stop := min(c.end, floor+maxWordBytes)
	for at := floor; at < c.end; {
		if at = c.landmark(at, stop); at >= stop {
			break
		}
		switch c.text[at] {
		case '\n':
			if at++; line && at < c.end && (c.text[at] == '\t' || c.text[at] == ' ') {
				c.add(at, c.end, Rest)
				return
			}
			continue
		case '"':
			at = c.afterQuote(floor, at)
		default:
			at = c.digitWord(floor, at)
		}
		floor = at
	}
	if stop < c.end && floor < c.end {
		c.add(floor, c.end, Rest)
	}
}

// afterQuote cuts the string or JSON object that the quote at at opens.
func (c *cutter) afterQuote(floor, at int) int {
	escaped := at > floor && c.text[at-1] == '\\'
	if escaped {
		at--
	}
	if at > floor && c.text[at-1] == '{' {
		return c.object(at-1, escaped)
	}
	next, _ := c.quoted(at)
	return next
}

// digitWord cuts the word around the digit at at, which starts at floor or later.
func (c *cutter) digitWord(floor, at int) int {
	text, start := c.text[:c.end], at
	for start > floor && wordBytes[text[start-1]] {
		start--
	}
	if start > floor && text[start-1] == '\\' {
		return c.escapedWord(floor, start)
	}
	end := c.wordEnd(at)
	if end+1 < len(text) && text[end] != ' ' && wordBytes[text[end+1]] {
		start, end = c.compound(floor, start, end)
	}
	if start > floor && text[start-1] == '-' && start == at && (start-1 == c.start || beforeSign[text[start-2]]) {
		start--
	}
	c.add(start, end, Word)
	return end
}

var beforeSign = [256]bool{' ': true, '=': true, ':': true, '_': true, '(': true, '[': true, ',': true}

func (c *cutter) wordEnd(at int) int {
	text := c.text[:c.end]
	for at < len(text) && wordBytes[text[at]] {
		at++
	}
	return at
}

// compound widens a word to the time, address, UUID, decimal or version that it is part of.
func (c *cutter) compound(floor, start, end int) (int, int) {
	text := c.text[:c.end]
	token := func(from int) (int, bool) {
		to := from + column.TokenLen(alias.String(text[from:]))
		return to, to >= end && (to == len(text) || !wordBytes[text[to]])
	}
	if to, ok := token(start); ok {
		return start, to
	}
	// The first group of a UUID may be all letters, and so have been passed over.
	if from := start - len("abcdefab-"); end-start == 4 && from >= floor && text[start-1] == '-' &&
		(from == c.start || !wordBytes[text[from-1]] && text[from-1] != '\\') {
		if to, ok := token(from); ok {
			return from, to
		}
	}
	for end+1 < len(text) && text[end] == '.' && text[end+1]-'0' < 10 {
		end = c.wordEnd(end + 1)
	}
	return start, end
}

// escapedWord cuts a word together with the backslashes before it and any \u
// escapes after it, so that each piece can be unescaped alone.
func (c *cutter) escapedWord(floor, start int) int {
	end := c.wordEnd(start)
	for start > floor && c.text[start-1] == '\\' {
		start--
	}
	for end+1 < c.end && c.text[end] == '\\' && c.text[end+1] == 'u' {
		end = c.wordEnd(end + 1)
	}
	c.add(start, end, Word)
	return end
}
