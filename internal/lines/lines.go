// Package lines cuts text into lines, however an editor or a shell saved it.
//
// A byte-order mark is dropped, and if it says UTF-16 the text becomes UTF-8.
// No other byte changes, so a line that is not UTF-8 stays as it is. A line
// ends at LF or CRLF. A lone CR is part of its line, as in the output of a
// progress bar, unless the text has no LF at all.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kerflog/kerf/internal/alias"
)

const readBytes = 64 << 10

// Decoder returns the transformer that turns saved bytes into text.
func Decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Blank reports whether a line holds only spaces, tabs and carriage returns.
func Blank(line string) bool {
	for i := range len(line) {
		if c := line[i]; c != ' ' && c != '\t' && c != '\r' {
			return false
		}
	}
	return true
}

// All yields the lines of decoded text, without their endings, numbered from 1.
func All(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		ending := "\n"
		if !strings.Contains(text, ending) {
			ending = "\r"
		}
		for number, rest := 1, text; rest != ""; number++ {
			var line string
			line, rest, _ = strings.Cut(rest, ending)
			if !yield(number, strings.TrimSuffix(line, "\r")) {
				return
			}
		}
	}
}

// A Reader decodes a stream and cuts it as All does.
type Reader struct {
	scanner  *bufio.Scanner
	maxBytes int
	number   int
	ending   byte // 0 until the first line has ended
	searched int  // how much of the current line is known to hold no ending
	buffered bool
}

// NewReader returns a reader of lines of up to maxBytes.
func NewReader(src io.Reader, maxBytes int) *Reader {
	text := transform.NewReader(bufio.NewReaderSize(src, readBytes), Decoder())
	r := &Reader{scanner: bufio.NewScanner(text), maxBytes: maxBytes}
	r.scanner.Buffer(make([]byte, readBytes), maxBytes+readBytes)
	r.scanner.Split(r.split)
	return r
}

// Next returns the next line, valid until the next call, or io.EOF.
func (r *Reader) Next() (string, error) {
	r.number++
	if r.scanner.Scan() {
		return alias.String(r.scanner.Bytes()), nil
	}
	if err := r.scanner.Err(); err != nil {
		return "", err
	}
	return "", io.EOF
}

// Number returns the number of the line that Next last returned or failed on.
func (r *Reader) Number() int { return r.number }

// Buffered reports whether Next has a line at hand. If not, it may wait for the source.
func (r *Reader) Buffered() bool { return r.buffered }

// ErrTooLong reports a line over a Reader's limit.
var ErrTooLong = errors.New("the line is too long")

func (r *Reader) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	full := len(data) > r.maxBytes+1
	if r.ending == 0 {
		switch {
		case bytes.IndexByte(data[r.searched:], '\n') >= 0:
			r.ending = '\n'
		case atEOF || full:
			r.ending, r.searched = '\r', 0
		default:
			r.searched = len(data)
			return 0, nil, nil
		}
	}
	switch i := bytes.IndexByte(data[r.searched:], r.ending); {
	case i >= 0:
		advance, line = r.searched+i+1, data[:r.searched+i]
	case full || atEOF && len(data) > 0:
		advance, line = len(data), data
	default:
		r.searched = len(data)
		return 0, nil, nil
	}
	if line = bytes.TrimSuffix(line, []byte{'\r'}); len(line) > r.maxBytes {
		return 0, nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLong, r.maxBytes)
	}
	r.searched, r.buffered = 0, bytes.IndexByte(data[advance:], r.ending) >= 0
	return advance, line, nil
}
