package local

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/kerflog/kerf/internal/journal"
)

// A segment file is a sequence of frames. Integers are little-endian.
//
//	| magic 4B | length u32 | offset u64 | time i64 | value crc u32 | header crc u32 | value |
//
// Both checksums are CRC32C. The header's covers the fields before it and is
// seeded from the topic id, so a value cannot pose as a frame when a reader
// searches for the end of a damaged stretch.
const (
	frameMagic = "KJR1"

	lengthAt    = 4
	offsetAt    = 8
	timeAt      = 16
	valueSumAt  = 24
	headerSumAt = 28
	headerBytes = 32
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A codec frames the records of one topic.
type codec struct{ seed uint32 }

func newCodec(topic string) codec { return codec{crc32.Checksum([]byte(topic), castagnoli)} }

// newFrame copies a value into a frame, which stamp must complete.
func newFrame(value []byte) []byte {
	var header [headerBytes]byte
	copy(header[:], frameMagic)
	binary.LittleEndian.PutUint32(header[lengthAt:], uint32(len(value)))
	binary.LittleEndian.PutUint32(header[valueSumAt:], crc32.Checksum(value, castagnoli))
	return bytes.Join([][]byte{header[:], value}, nil)
}

// stamp gives a frame its place in the partition.
func (c codec) stamp(frame []byte, offset int64, at time.Time) journal.Message {
	binary.LittleEndian.PutUint64(frame[offsetAt:], uint64(offset))
	binary.LittleEndian.PutUint64(frame[timeAt:], uint64(at.UnixNano()))
	binary.LittleEndian.PutUint32(frame[headerSumAt:], crc32.Update(c.seed, castagnoli, frame[:headerSumAt]))
	return messageOf(frame)
}

func messageOf(frame []byte) journal.Message {
	return journal.Message{
		Offset: int64(binary.LittleEndian.Uint64(frame[offsetAt:])),
		Time:   time.Unix(0, int64(binary.LittleEndian.Uint64(frame[timeAt:]))),
		Value:  frame[headerBytes:len(frame):len(frame)],
	}
}

// cut returns the frame that data begins with, or nil if it is not whole and sound.
func (c codec) cut(data []byte) []byte {
	if len(data) < headerBytes ||
		binary.LittleEndian.Uint32(data[headerSumAt:]) != crc32.Update(c.seed, castagnoli, data[:headerSumAt]) {
		return nil
	}
	size := headerBytes + int64(binary.LittleEndian.Uint32(data[lengthAt:]))
	if size > int64(len(data)) ||
		binary.LittleEndian.Uint32(data[valueSumAt:]) != crc32.Checksum(data[headerBytes:size], castagnoli) {
		return nil
	}
	return data[:size]
}

// parse returns the sound records of a segment whose first offset is base, and
// where the last of them ends. It steps over damage, so that one bad sector
// costs the records in it and not all that follow.
func (c codec) parse(data []byte, base int64) (messages []journal.Message, end int) {
	for at := 0; at < len(data); {
		if frame := c.cut(data[at:]); frame != nil {
			if m := messageOf(frame); m.Offset >= base {
				at += len(frame)
				messages, base, end = append(messages, m), m.Offset+1, at
				continue
			}
		}
		skip := bytes.Index(data[at+1:], []byte(frameMagic))
		if skip < 0 {
			break
		}
		at += 1 + skip
	}
	return messages, end
}
