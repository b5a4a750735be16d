package stage

import "fmt"

// Limits on one line. A label's name repeats the keys of the objects around
// it, so without them a line's names could grow as the square of its length.
const (
	maxJSONDepth     = 1000
	maxJSONNameBytes = 16 << 20
)

var (
	errJSONTooDeep  = fmt.Errorf("JSON objects are nested more than %d deep", maxJSONDepth)
	errJSONLongKeys = fmt.Errorf("the JSON field names add up to more than %d MiB", maxJSONNameBytes>>20)
)

// A JSONScanner walks the members of a JSON object in document order, as the
// json stage reads them. A member that is an object is followed by its own
// members, unless Skip is called. An array is one value. Text after the object
// is ignored.
//
// The zero scanner is ready for Reset, and does not allocate once warm. Its
// strings are valid until the next Reset.
type JSONScanner struct {
	cursor  jsonCursor
	open    []jsonLevel // the objects around the current member, outermost first
	key     string
	value   jsonValue
	first   bool // no member of the innermost object has been read
	descend bool // the cursor is at the opening brace of the current member
	names   int  // the lengths of the members' key paths so far
	path    []string
	err     error
}

type jsonLevel struct {
	key, name string
	pathBytes int
}

// Reset starts on a line.
func (s *JSONScanner) Reset(line string) { s.start(line, s.cursor.mem.recycled()) }

func (s *JSONScanner) start(line string, mem *arena) {
	s.cursor = jsonCursor{text: line, mem: mem}
	s.open, s.first, s.descend, s.names, s.err = s.open[:0], true, false, 0, nil
	if !s.cursor.accept('{') {
		s.stop(errJSONNotObject)
		return
	}
	s.open = append(s.open, jsonLevel{})
}

// Next moves to the next member. It reports false at the end of the object or
// where the JSON is broken; Err tells which.
func (s *JSONScanner) Next() bool {
	if s.descend {
		s.enter()
	}
	for len(s.open) > 0 {
		more, err := s.cursor.more(s.first, '}')
		s.first = false
		switch {
		case err != nil:
			return s.stop(err)
		case more:
			return s.member()
		}
		s.open = s.open[:len(s.open)-1]
	}
	return false
}

func (s *JSONScanner) enter() {
	if len(s.open) == maxJSONDepth {
		s.stop(errJSONTooDeep)
		return
	}
	s.open = append(s.open, jsonLevel{s.key, s.Name(), s.pathBytes()})
	s.cursor.at++
	s.first, s.descend = true, false
}

func (s *JSONScanner) member() bool {
	var err error
	if s.key, err = s.cursor.key(); err != nil {
		return s.stop(err)
	}
	if s.names += s.pathBytes(); s.names > maxJSONNameBytes {
		return s.stop(errJSONLongKeys)
	}
	if s.descend = s.cursor.peek() == '{'; s.descend {
		s.value = jsonValue{kind: JSONObject}
	} else if err := s.cursor.value(&s.value); err != nil {
		return s.stop(err)
	}
	return true
}

func (s *JSONScanner) pathBytes() int { return s.open[len(s.open)-1].pathBytes + len(s.key) + 1 }

func (s *JSONScanner) stop(err error) bool {
	s.open, s.descend, s.err = s.open[:0], false, err
	return false
}

// Skip passes over the members of the current object, whose text Raw and Value
// then return. It reports false if the object never ends, and does nothing to
// a member of another kind.
func (s *JSONScanner) Skip() bool {
	if s.descend {
		s.descend = false
		if err := s.cursor.value(&s.value); err != nil {
			return s.stop(err)
		}
	}
	return true
}

// Err returns why Next stopped early, or nil.
func (s *JSONScanner) Err() error { return s.err }

// Rest returns the text that has not been read: after the last member, what follows the object.
func (s *JSONScanner) Rest() string { return s.cursor.text[s.cursor.at:] }

// Key returns the member's own key, unescaped.
func (s *JSONScanner) Key() string { return s.key }

// Depth is 0 for a member of the outermost object.
func (s *JSONScanner) Depth() int { return len(s.open) - 1 }

// Path returns the keys that lead to the member, its own last. The next call reuses the slice.
func (s *JSONScanner) Path() []string {
	s.path = s.path[:0]
	for _, level := range s.open[1:] {
		s.path = append(s.path, level.key)
	}
	s.path = append(s.path, s.key)
	return s.path
}

// Name returns the member's label name: its path, sanitised and joined by "_".
// It is "" if every key is blank.
func (s *JSONScanner) Name() string { return s.cursor.mem.labelName(s.open[len(s.open)-1].name, s.key) }

// Kind returns the type of the member's value.
func (s *JSONScanner) Kind() JSONKind { return s.value.kind }

// IsScalar reports whether the value is a string, number or boolean: the kinds that become labels.
func (s *JSONScanner) IsScalar() bool { return s.value.kind <= JSONBool }

// Value returns a string's text, or any other value as it is spelled.
func (s *JSONScanner) Value() string { return s.cursor.decode(&s.value) }

// Raw is Value without unescaping. It is a substring of the line.
func (s *JSONScanner) Raw() string { return s.value.raw }
