package stage

import "errors"

var (
	errLogfmtKey    = errors.New("a logfmt key is missing or holds a quote")
	errLogfmtValue  = errors.New(`an unquoted logfmt value holds = or "`)
	errLogfmtQuote  = errors.New("a quoted logfmt value is not closed")
	errLogfmtEscape = errors.New("a quoted logfmt value holds a bad escape")
)

// logfmtWord marks the bytes of keys and unquoted values.
var logfmtWord = func() (class [256]bool) {
	for c := range class {
		class[c] = c > ' ' && c != '=' && c != '"'
	}
	return class
}()

// A LogfmtScanner walks the pairs of a logfmt line, as the logfmt stage reads
// them. A bare key is a pair with an empty value.
//
// The zero scanner is ready for Reset, and does not allocate once warm. Its
// strings are valid until the next Reset.
type LogfmtScanner struct {
	// Strict stops the scanner at a malformed pair. Otherwise it is passed over.
	Strict bool

	text       string
	from, at   int // where the current pair starts and ends
	mem        *arena
	key, value string
	err        error
}

// Reset starts on a line.
func (s *LogfmtScanner) Reset(line string) { s.start(line, s.mem.recycled()) }

func (s *LogfmtScanner) start(line string, mem *arena) {
	s.text, s.at, s.mem, s.err = line, 0, mem, nil
}

// Next moves to the next pair, and reports whether there is one.
func (s *LogfmtScanner) Next() bool {
	for {
		for s.at < len(s.text) && s.text[s.at] <= ' ' {
			s.at++
		}
		if s.at == len(s.text) {
			return false
		}
		s.from = s.at
		err := s.pair()
		if err == nil {
			return true
		}
		if s.err == nil {
			s.err = err
		}
		if s.Strict {
			s.at = len(s.text)
		}
	}
}

func (s *LogfmtScanner) pair() error {
	s.key, s.value = s.word(), ""
	if s.atBreak() {
		return nil
	}
	if s.key == "" || s.text[s.at] == '"' {
		return s.skipPair(errLogfmtKey)
	}
	if s.at++; s.at < len(s.text) && s.text[s.at] == '"' {
		return s.quoted()
	}
	if s.value = s.word(); !s.atBreak() {
		return s.skipPair(errLogfmtValue)
	}
	return nil
}

func (s *LogfmtScanner) word() string {
	start := s.at
	s.at = span(s.text, start, &logfmtWord)
	return s.text[start:s.at]
}

func (s *LogfmtScanner) atBreak() bool { return s.at == len(s.text) || s.text[s.at] <= ' ' }

func (s *LogfmtScanner) skipPair(err error) error {
	for !s.atBreak() {
		s.at++
	}
	return err
}

func (s *LogfmtScanner) quoted() error {
	end, escaped := closingQuote(s.text, s.at+1)
	if end < 0 {
		s.at = len(s.text)
		return errLogfmtQuote
	}
	s.value, s.at = s.text[s.at+1:end], end+1
	if escaped {
		var ok bool
		if s.value, ok = s.mem.unescape(s.value); !ok {
			return errLogfmtEscape
		}
	}
	return nil
}

// Err describes the first malformed pair so far, or is nil.
func (s *LogfmtScanner) Err() error { return s.err }

// Key returns the pair's key as it is spelled.
func (s *LogfmtScanner) Key() string { return s.key }

// Name returns the key as a label name.
func (s *LogfmtScanner) Name() string { return s.mem.labelName("", s.key) }

// Value returns the pair's value, unquoted.
func (s *LogfmtScanner) Value() string { return s.value }

// Raw returns the whole pair as it is spelled.
func (s *LogfmtScanner) Raw() string { return s.text[s.from:s.at] }
