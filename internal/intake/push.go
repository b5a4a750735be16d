package intake

import (
	"cmp"
	"fmt"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/pbscan"
	"github.com/kerflog/kerf/internal/stamp"
)

// Loki's push request and kerf.ingest.v1's have one outline: streams in field
// 1, each with labels in field 1 and entries in field 2, each with a time in
// field 1 and a line in field 2. A pushDialect is the rest.
type pushDialect struct {
	spelledLabels bool   // one string, where the other has a map
	lineBytes     uint64 // a second tag for the line; 0 if there is none
	metadata      uint64
}

// The tags of length-delimited fields, by number.
const (
	field1 = (iota+1)<<3 | pbscan.Bytes
	field2
	field3
	field4
	field5
	field6
	field7
)

// goZeroSeconds is Go's zero time, which clients send for a time that was never set.
const goZeroSeconds = -62135596800

// LokiProto reads a Loki push request in protobuf, once it is out of its Snappy block.
func (d *Decoder) LokiProto(body []byte) error {
	_, err := d.push(alias.String(body), pushDialect{spelledLabels: true, metadata: field3})
	return unreadable("the push request", err)
}

// PushProto reads a kerf.ingest.v1.PushRequest and returns its idempotency
// key, which is valid until the next request.
func (d *Decoder) PushProto(body []byte) (key string, err error) {
	key, err = d.push(alias.String(body), pushDialect{lineBytes: field3, metadata: field4})
	return key, unreadable("the push request", err)
}

// PushJSON is PushProto for the message's JSON form.
func (d *Decoder) PushJSON(body []byte) (key string, err error) {
	if err := d.transcode(body, pushSchema); err != nil {
		return "", unreadable("the push request", err)
	}
	return d.PushProto(d.message)
}

func (d *Decoder) push(message string, dialect pushDialect) (key string, err error) {
	f, number := pbscan.New(message), 0
	for f.Next() {
		switch f.Tag {
		case field1:
			number++
			if err := d.pushStream(f.Text, number, dialect); err != nil {
				return "", err
			}
		case field2:
			key = f.Text
		}
	}
	return key, f.Err()
}

func (d *Decoder) pushStream(message string, stream int, dialect pushDialect) error {
	if err := d.pushLabels(message, dialect); err != nil {
		return fmt.Errorf("stream %d: %w", stream, err)
	}
	f, number := pbscan.New(message), 0
	for f.Next() {
		if f.Tag != field2 {
			continue
		}
		number++
		if err := d.pushEntry(f.Text, dialect); err != nil {
			if err = d.refuse(err, "stream %d, entry %d", stream, number); err != nil {
				return err
			}
		}
	}
	if err := f.Err(); err != nil {
		return fmt.Errorf("stream %d: %w", stream, err)
	}
	return nil
}

// pushLabels looks for the labels first, since fields may come in any order.
func (d *Decoder) pushLabels(message string, dialect pushDialect) error {
	for f := pbscan.New(message); f.Next(); {
		if f.Tag != field1 {
			continue
		}
		if dialect.spelledLabels {
			d.openSpelledStream(f.Text)
			return nil
		}
		name, value, err := readPair(f.Text)
		if err != nil {
			return err
		}
		d.names.addLabel(name, value)
	}
	d.openStream()
	return nil
}

func (d *Decoder) pushEntry(message string, dialect pushDialect) (err error) {
	d.metadata.reset()
	var e draft
	f := pbscan.New(message)
	for err == nil && f.Next() {
		switch f.Tag {
		case field1:
			e.time, e.dated, err = readTimestamp(f.Text)
		case field2:
			e.line = cmp.Or(e.line, f.Text)
		case dialect.lineBytes:
			e.line = cmp.Or(f.Text, e.line)
		case dialect.metadata:
			var name, value string
			name, value, err = readPair(f.Text)
			d.metadata.addMetadata(name, value)
		}
	}
	if err != nil {
		return err
	}
	if err := f.Err(); err != nil {
		return err
	}
	return d.emit(e)
}

// readPair reads a message whose first two fields are a name and a value.
func readPair(message string) (name, value string, err error) {
	f := pbscan.New(message)
	for f.Next() {
		switch f.Tag {
		case field1:
			name = f.Text
		case field2:
			value = f.Text
		}
	}
	return name, value, f.Err()
}

func readTimestamp(message string) (time int64, set bool, err error) {
	var seconds, nanos int64
	f := pbscan.New(message)
	for f.Next() {
		switch f.Tag {
		case 1<<3 | pbscan.Varint:
			seconds = int64(f.Uint)
		case 2<<3 | pbscan.Varint:
			nanos = int64(int32(f.Uint))
		}
	}
	if err := f.Err(); err != nil || seconds == goZeroSeconds {
		return 0, false, err
	}
	if time, err = stamp.Nanos(seconds, nanos); err != nil {
		return 0, false, fault.Invalid.Errorf("the time, %d seconds after 1970, %w", seconds, err)
	}
	return time, true, nil
}
