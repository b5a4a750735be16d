package upload

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/lines"
	"github.com/kerflog/kerf/internal/pbscan"
	"github.com/kerflog/kerf/internal/stamp"
)

const (
	// The server's limit on an entry also counts the level that it adds.
	maxLineBytes = intake.MaxEntryBytes - 1<<10
	chunkBytes   = 128 << 10
	queueBytes   = 2 * intake.MaxEntryBytes

	documentNote = "this looks like one JSON document, and is stored line by line; for one entry per object, pipe it through jq -c"
)

// A reader turns sources into chunks.
type reader struct {
	ctx       context.Context
	uploader  *Uploader
	chunks    chan<- chunk
	room      *semaphore.Weighted // for the chunks that are not yet acknowledged
	readBytes atomic.Int64

	picker  intake.Picker
	open    chunk
	clock   int64 // the last time that was given to an undated line
	lastOwn int64 // the last time that a line of this source brought; 0 if none has
}

func newReader(ctx context.Context, u *Uploader, chunks chan<- chunk) *reader {
	r := &reader{ctx: ctx, uploader: u, chunks: chunks, room: semaphore.NewWeighted(queueBytes), clock: time.Now().UnixNano()}
	if u.Format != nil {
		r.picker.Reset(*u.Format)
	}
	return r
}

func (r *reader) read(source Source) error {
	file, err := source.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := gunzipped(counted{file, &r.readBytes})
	if err != nil {
		return fault.Invalid.Errorf("%s: %w", source.Name, err)
	}
	r.open, r.lastOwn = newChunk(source.Name, nil), 0
	in := lines.NewReader(text, maxLineBytes)
	err = r.readLines(in)
	if flushErr := r.flush(); flushErr != nil {
		return flushErr
	}
	if err != nil {
		return fault.Invalid.Errorf("%s:%d: %w", source.Name, in.Number(), err)
	}
	return nil
}

func (r *reader) readLines(in *lines.Reader) error {
	for {
		line, err := in.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = r.add(line)
		}
		if err != nil {
			return err
		}
		if r.open.lastLine = in.Number(); in.Number() == 1 && intake.LooksLikeJSONDocument(line) {
			r.open.note = documentNote
		}
		if len(r.open.entries) >= chunkBytes || !in.Buffered() {
			if err := r.flush(); err != nil {
				return err
			}
		}
	}
}

func (r *reader) add(line string) error {
	if !r.uploader.KeepBlank && lines.Blank(line) {
		r.open.blank++
		return nil
	}
	t, err := r.timeOf(line)
	if errors.Is(err, stamp.ErrAmbiguous) {
		return fmt.Errorf("%w (see --date-order and --time-zone)", err)
	} else if err != nil {
		return err
	}
	r.open.oldest, r.open.newest = min(r.open.oldest, t), max(r.open.newest, t)
	r.open.entries = appendEntry(r.open.entries, t, line)
	return nil
}

// timeOf gives a line without a time of its own that of the line before it or,
// in a source without any, the clock's. Either way it keeps its place.
func (r *reader) timeOf(line string) (int64, error) {
	if r.uploader.Format != nil {
		t, found, err := r.picker.Time(line)
		if err != nil {
			return 0, err
		}
		if found {
			r.lastOwn = t
		}
	}
	if r.lastOwn != 0 {
		return r.lastOwn, nil
	}
	if len(r.open.entries) == 0 {
		r.clock = max(r.clock, time.Now().UnixNano())
	}
	r.clock++
	return r.clock, nil
}

func newChunk(source string, entries []byte) chunk {
	return chunk{entries: entries, source: source, oldest: math.MaxInt64, newest: math.MinInt64}
}

func (r *reader) flush() error {
	c := r.open
	if len(c.entries) == 0 && c.blank == 0 {
		return nil
	}
	r.open = newChunk(c.source, c.entries[:0])
	c.entries = slices.Clone(c.entries)
	if err := r.room.Acquire(r.ctx, int64(len(c.entries))); err != nil {
		return err
	}
	select {
	case r.chunks <- c:
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

// appendEntry encodes an entry of a kerf.ingest.v1.Stream, with its time and line_bytes.
func appendEntry(dst []byte, nanos int64, line string) []byte {
	t := time.Unix(0, nanos)
	timestamp := binary.AppendUvarint(append(make([]byte, 0, 24), 1<<3|pbscan.Varint), uint64(t.Unix()))
	timestamp = binary.AppendUvarint(append(timestamp, 2<<3|pbscan.Varint), uint64(t.Nanosecond()))
	size := 1 + protowire.SizeBytes(len(timestamp)) + 1 + protowire.SizeBytes(len(line))
	dst = binary.AppendUvarint(append(dst, 2<<3|pbscan.Bytes), uint64(size))
	dst = protowire.AppendBytes(append(dst, 1<<3|pbscan.Bytes), timestamp)
	return protowire.AppendString(append(dst, 3<<3|pbscan.Bytes), line)
}

// gunzipped goes by the content, since a pipe has no name.
func gunzipped(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	magic, err := buffered.Peek(2)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case string(magic) == "\x1f\x8b":
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}

type counted struct {
	io.Reader
	bytes *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}
