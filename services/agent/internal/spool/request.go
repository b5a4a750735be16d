package spool

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pbscan"
)

// The fields of kerf.ingest.v1.PushRequest and its parts.
const (
	tagStream    = 1<<3 | pbscan.Bytes
	tagKey       = 2<<3 | pbscan.Bytes
	tagLabel     = 1<<3 | pbscan.Bytes
	tagEntry     = 2<<3 | pbscan.Bytes
	tagTime      = 1<<3 | pbscan.Bytes
	tagLine      = 2<<3 | pbscan.Bytes
	tagLineBytes = 3<<3 | pbscan.Bytes
	tagMetadata  = 4<<3 | pbscan.Bytes
	tagSeconds   = 1<<3 | pbscan.Varint
	tagNanos     = 2<<3 | pbscan.Varint
	tagName      = 1<<3 | pbscan.Bytes
	tagValue     = 2<<3 | pbscan.Bytes
)

// A request is a PushRequest being built. Entries are encoded as they come,
// with no message in between, and gathered by stream at the end.
type request struct {
	entries []byte
	streams []*stream
	index   map[labels.Set]*stream
	current *stream
	bytes   int // of entries and labels

	scratch    []byte
	compressed bytes.Buffer
	compressor *s2.Writer
}

type stream struct {
	labels labels.Set
	spans  []span // of request.entries
	bytes  int
}

type span struct{ start, end int }

func newRequest() *request {
	return &request{
		index:      map[labels.Set]*stream{},
		compressor: s2.NewWriter(nil, s2.WriterSnappyCompat(), s2.WriterConcurrency(1)),
	}
}

func (r *request) add(set labels.Set, e entry.Entry) {
	if r.current == nil || r.current.labels != set {
		r.switchTo(set)
	}
	start := len(r.entries)
	r.scratch = appendMap(appendTime(r.scratch[:0], e.Time), tagMetadata, e.Metadata)
	tag := byte(tagLine)
	if !utf8.ValidString(e.Line) {
		tag = tagLineBytes
	}
	buf := appendHeader(r.entries, tagEntry, len(r.scratch)+fieldSize(len(e.Line)))
	r.entries = appendField(append(buf, r.scratch...), tag, e.Line)

	s, end := r.current, len(r.entries)
	s.bytes += end - start
	r.bytes += end - start
	if n := len(s.spans); n > 0 && s.spans[n-1].end == start {
		s.spans[n-1].end = end
	} else {
		s.spans = append(s.spans, span{start, end})
	}
}

func (r *request) switchTo(set labels.Set) {
	if r.current = r.index[set]; r.current == nil {
		r.current = &stream{labels: set.Clone()}
		r.index[r.current.labels] = r.current
		r.streams = append(r.streams, r.current)
		r.bytes += len(set)
	}
}

// finish returns the compressed request under a fresh idempotency key, or nil
// if it has no entries. The result is valid until the next call.
func (r *request) finish() ([]byte, error) {
	if len(r.streams) == 0 {
		return nil, nil
	}
	r.compressed.Reset()
	r.compressor.Reset(&r.compressed)
	// The compressor keeps its first error for Close.
	write := func(b []byte) { _, _ = r.compressor.Write(b) }
	write(appendField(nil, tagKey, rand.Text()))
	for _, s := range r.streams {
		r.scratch = appendMap(r.scratch[:0], tagLabel, s.labels)
		write(appendHeader(nil, tagStream, len(r.scratch)+s.bytes))
		write(r.scratch)
		for _, sp := range s.spans {
			write(r.entries[sp.start:sp.end])
		}
	}
	err := r.compressor.Close()
	return r.compressed.Bytes(), err
}

func (r *request) reset() {
	clear(r.index)
	r.entries, r.streams, r.current, r.bytes = r.entries[:0], nil, nil, 0
}

// appendTime appends a google.protobuf.Timestamp, whose nanos are never negative.
func appendTime(dst []byte, unixNano int64) []byte {
	seconds, nanos := unixNano/1e9, unixNano%1e9
	if nanos < 0 {
		seconds, nanos = seconds-1, nanos+1e9
	}
	dst = append(dst, tagTime, 0)
	start := len(dst)
	dst = binary.AppendUvarint(append(dst, tagSeconds), uint64(seconds))
	dst = binary.AppendUvarint(append(dst, tagNanos), uint64(nanos))
	dst[start-1] = byte(len(dst) - start)
	return dst
}

// appendMap appends a map<string, string>. One invalid string would make the
// server refuse the whole request, so stray bytes become U+FFFD.
func appendMap(dst []byte, tag byte, set labels.Set) []byte {
	for name, value := range set.All() {
		name, value = validUTF8(name), validUTF8(value)
		dst = appendHeader(dst, tag, fieldSize(len(name))+fieldSize(len(value)))
		dst = appendField(appendField(dst, tagName, name), tagValue, value)
	}
	return dst
}

func validUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

func fieldSize(length int) int { return 1 + protowire.SizeBytes(length) }

func appendHeader(dst []byte, tag byte, length int) []byte {
	return binary.AppendUvarint(append(dst, tag), uint64(length))
}

func appendField(dst []byte, tag byte, value string) []byte {
	return append(appendHeader(dst, tag, len(value)), value...)
}
