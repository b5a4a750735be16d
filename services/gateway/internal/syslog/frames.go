package syslog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

const (
	// A longer message is stored in pieces.
	maxMessageBytes = 1<<20 + 4<<10
	maxCountDigits  = 8
)

// A web page can make a browser post to a loopback port.
var errHTTP = errors.New("it speaks HTTP, and this port takes syslog")

// readFrames cuts a TCP stream into messages, each with its length before it
// or a newline after it (RFC 6587). A frame is valid during the call.
func readFrames(r io.Reader, emit func(frame []byte)) error {
	var f framer
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, 16<<10), 2*maxMessageBytes)
	scanner.Split(f.split)
	for first := true; scanner.Scan(); first = false {
		frame := scanner.Bytes()
		if first && !bytes.HasPrefix(frame, []byte("<")) && bytes.HasSuffix(frame, []byte(" HTTP/1.1\r\n")) {
			return errHTTP
		}
		emit(frame)
	}
	return scanner.Err()
}

type framer struct {
	remaining int // of a counted message
	searched  int // how much of an uncounted one is known to hold no newline
}

func (f *framer) split(data []byte, atEOF bool) (advance int, frame []byte, err error) {
	start, length := 0, f.remaining
	if length == 0 {
		start, length = cutCount(data)
	}
	end := start + min(length, maxMessageBytes)
	if length == 0 {
		end = maxMessageBytes
		if i := bytes.IndexByte(data[f.searched:], '\n'); i >= 0 {
			end = min(end, f.searched+i+1)
		}
	}
	if end > len(data) {
		if f.searched = len(data); !atEOF || len(data) == 0 {
			return 0, nil, nil
		}
		end = len(data)
	}
	f.remaining, f.searched = max(0, length-(end-start)), 0
	return end, data[start:end], nil
}

// cutCount reads the "123 " before a message's "<", and returns zeros if there is none.
func cutCount(data []byte) (start, length int) {
	for i, c := range data[:min(len(data), maxCountDigits+1)] {
		if c-'0' > 9 {
			if length > 0 && bytes.HasPrefix(data[i:], []byte(" <")) {
				return i + 1, length
			}
			break
		}
		length = length*10 + int(c-'0')
	}
	return 0, 0
}
