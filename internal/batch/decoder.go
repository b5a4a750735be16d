package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/pierrec/lz4/v4"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pbscan"
)

// maxLZ4Ratio is the most that one byte of an LZ4 block can expand to.
const maxLZ4Ratio = 255

// A Batch is a decoded record. All its strings, the tenant too, share memory
// with the record and the Decoder.
type Batch struct {
	ID     [16]byte
	Tenant string

	streams []streamEnd
	entries []entry.Entry
}

type streamEnd struct {
	labels labels.Set
	end    int // in entries
}

// HasID reports whether a batch with the same id is a retry of this one.
func (b *Batch) HasID() bool { return b.ID != [idBytes]byte{} }

// Len returns the number of entries.
func (b *Batch) Len() int { return len(b.entries) }

// Streams yields each stream once, with its entries in the order in which they were sent.
func (b *Batch) Streams() iter.Seq2[labels.Set, []entry.Entry] {
	return func(yield func(labels.Set, []entry.Entry) bool) {
		start := 0
		for _, s := range b.streams {
			if !yield(s.labels, b.entries[start:s.end]) {
				return
			}
			start = s.end
		}
	}
}

// A Decoder reads records. It is reusable and belongs to one goroutine.
type Decoder struct {
	message []byte
	batch   Batch
}

// Decode checks and decodes a whole record. The batch is valid until the next
// call, and while the record is unchanged. Damage is a fault.Corrupt error.
func (d *Decoder) Decode(record []byte) (*Batch, error) {
	message, err := d.unframe(record)
	if err == nil {
		err = d.batch.parse(alias.String(message))
	}
	if err != nil {
		return nil, fault.Corrupt.Errorf("decode batch: %w", err)
	}
	d.batch.ID = [idBytes]byte(record[1:])
	return &d.batch, nil
}

func (d *Decoder) unframe(record []byte) ([]byte, error) {
	if len(record) <= headerBytes {
		return nil, errors.New("the header is cut off")
	}
	size, width := binary.Uvarint(record[headerBytes:])
	if width <= 0 || size > min(maxDecodedBytes, maxLZ4Ratio*uint64(len(record))) {
		return nil, errors.New("the header holds an impossible length")
	}
	message := record[headerBytes+width:]
	switch record[0] {
	case codecNone:
	case codecLZ4:
		d.message = slices.Grow(d.message[:0], int(size))[:size]
		n, err := lz4.UncompressBlock(message, d.message)
		if err != nil {
			return nil, err
		}
		message = d.message[:n]
	default:
		return nil, fmt.Errorf("unknown codec %d", record[0])
	}
	if uint64(len(message)) != size {
		return nil, fmt.Errorf("it has %d bytes and its header says %d", len(message), size)
	}
	return message, nil
}

func (b *Batch) parse(message string) error {
	b.Tenant, b.streams, b.entries = "", b.streams[:0], b.entries[:0]
	f := pbscan.New(message)
	for f.Next() {
		switch f.Tag {
		case tagTenant:
			b.Tenant = f.Text
		case tagStream:
			if err := b.parseStream(f.Text); err != nil {
				return fmt.Errorf("stream %d: %w", len(b.streams)+1, err)
			}
		}
	}
	return f.Err()
}

func (b *Batch) parseStream(message string) (err error) {
	var stream labels.Set
	f := pbscan.New(message)
	for err == nil && f.Next() {
		switch f.Tag {
		case tagLabels:
			stream, err = labels.Decode(alias.Bytes(f.Text))
		case tagEntry:
			err = b.parseEntry(f.Text)
		}
	}
	if err == nil {
		err = f.Err()
	}
	if err == nil {
		b.streams = append(b.streams, streamEnd{stream, len(b.entries)})
	}
	return err
}

func (b *Batch) parseEntry(message string) (err error) {
	var e entry.Entry
	f := pbscan.New(message)
	for f.Next() {
		switch f.Tag {
		case tagTime:
			e.Time = int64(f.Uint)
		case tagLine:
			e.Line = f.Text
		case tagMetadata:
			if e.Metadata, err = labels.Decode(alias.Bytes(f.Text)); err != nil {
				return err
			}
		}
	}
	b.entries = append(b.entries, e)
	return f.Err()
}
