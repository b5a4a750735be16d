package spool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/kerflog/kerf/gen/kerf/agent/v1"
	"github.com/kerflog/kerf/internal/vfs"
)

// The positions file is a run of records, and a batch's file is one record and then its request:
//
//	| magic "KAG1" | length u32le | crc32c of the Batch u32le | kerf.agent.v1.Batch |
const (
	magic       = "KAG1"
	headerBytes = 12
)

var (
	errDamaged = errors.New("the record is cut short or fails its checksum")
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func encodeRecord(batch *agentv1.Batch) ([]byte, error) {
	record, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, headerBytes), batch)
	if err != nil {
		return nil, err
	}
	copy(record, magic)
	binary.LittleEndian.PutUint32(record[4:], uint32(len(record)-headerBytes))
	binary.LittleEndian.PutUint32(record[8:], crc32.Checksum(record[headerBytes:], castagnoli))
	return record, nil
}

// cutRecord decodes the first record of data. The batch shares no memory with it.
func cutRecord(data []byte) (batch *agentv1.Batch, rest []byte, err error) {
	if len(data) < headerBytes || string(data[:4]) != magic {
		return nil, nil, errDamaged
	}
	length, sum := binary.LittleEndian.Uint32(data[4:]), binary.LittleEndian.Uint32(data[8:])
	data = data[headerBytes:]
	if uint64(length) > uint64(len(data)) || crc32.Checksum(data[:length], castagnoli) != sum {
		return nil, nil, errDamaged
	}
	batch = new(agentv1.Batch)
	if proto.Unmarshal(data[:length], batch) != nil {
		return nil, nil, errDamaged
	}
	return batch, data[length:], nil
}

// A Batch is a request and the positions just past its lines.
type Batch struct {
	// Request is a kerf.ingest.v1.PushRequest in Snappy's framing format, or empty if only positions moved.
	Request []byte

	sequence  uint64
	positions []*agentv1.Position
}

// writeBatch replaces a file atomically and durably. It returns the contents, in buf.
func writeBatch(buf []byte, path string, b Batch) ([]byte, error) {
	record, err := encodeRecord(&agentv1.Batch{
		Sequence: b.sequence, Positions: b.positions, RequestChecksum: crc32.Checksum(b.Request, castagnoli),
	})
	if err != nil {
		return buf, err
	}
	buf = append(append(buf[:0], record...), b.Request...)
	return buf, vfs.WriteFile(vfs.OS{}, path, buf)
}

// decodeBatch reads a batch's file. The request shares data's memory.
func decodeBatch(data []byte) (Batch, error) {
	record, request, err := cutRecord(data)
	if err != nil || crc32.Checksum(request, castagnoli) != record.GetRequestChecksum() {
		return Batch{}, errDamaged
	}
	return Batch{request, record.GetSequence(), record.GetPositions()}, nil
}

func appendSynced(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// readFile is os.ReadFile into a buffer that is used again.
func readFile(buf []byte, path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return buf, err
	}
	defer f.Close()
	b := bytes.NewBuffer(buf[:0])
	if _, err := b.ReadFrom(f); err != nil {
		return buf, fmt.Errorf("read %s: %w", path, err)
	}
	return b.Bytes(), nil
}
