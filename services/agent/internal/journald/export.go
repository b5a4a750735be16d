package journald

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxFieldBytes is far above journald's own limit on a line, and below a core dump.
const maxFieldBytes = 16 << 20

var errExited = errors.New("it exited")

// fields is one journal entry.
type fields map[string]string

// readGroups sends on the entries of an export stream, as many at a time as have arrived.
func readGroups(r *bufio.Reader, groups chan<- []fields) error {
	var group []fields
	for size := 0; ; {
		e, err := readEntry(r)
		if err == nil {
			group = append(group, e)
			size += len(e["MESSAGE"]) + 64*len(e)
		}
		if len(group) > 0 && (err != nil || r.Buffered() == 0 || size >= groupBytes) {
			groups <- group
			group, size = nil, 0
		}
		if err != nil {
			return err
		}
	}
}

// readEntry reads fields up to an empty line. A field is "NAME=text\n" or, for
// any bytes, "NAME\n", a 64-bit little-endian length, the bytes and "\n".
func readEntry(r *bufio.Reader) (fields, error) {
	e := fields{}
	for {
		line, err := r.ReadString('\n')
		if err != nil {
			return nil, err
		} else if line == "\n" {
			return e, nil
		}
		name, value, isText := strings.Cut(line[:len(line)-1], "=")
		if !isText {
			if value, err = readBinary(r); err != nil {
				return nil, fmt.Errorf("read the field %.64q: %w", name, err)
			}
		}
		e[name] = value
	}
}

// readBinary returns at most maxFieldBytes of a value, and passes over the rest.
func readBinary(r *bufio.Reader) (string, error) {
	var length uint64
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil {
		return "", err
	}
	kept := min(length, maxFieldBytes)
	var value strings.Builder
	if _, err := io.CopyN(&value, r, int64(kept)); err != nil {
		return "", err
	}
	_, err := io.CopyN(io.Discard, r, int64(min(length-kept, 1<<62))+1)
	return value.String(), err
}
