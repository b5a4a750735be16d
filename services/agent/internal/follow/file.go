package follow

import (
	"context"
	"slices"
	"time"

	agentv1 "github.com/kerflog/kerf/gen/kerf/agent/v1"
	"github.com/kerflog/kerf/services/agent/internal/charset"
)

// A file is some content and how far it has been read.
type file struct {
	content
	fingerprint
	family       *family
	name         string // the filename label of its lines
	bom          string
	finishedSize int64 // of a gzip file that was read to its end
	truncated    bool  // its inode holds something else now

	latest       stat      // as of the family's last look
	drained      stat      // as of the last time that every whole line was read
	changedAt    time.Time // when latest last changed
	unfinished   bool      // bytes without a line ending follow the offset
	missingSince time.Time // zero while it has a path
}

func (f *file) missing() bool { return !f.missingSince.IsZero() }

func (f *file) unreachable() bool { return f.missing() && f.handle == nil }

func (f *file) finished() bool { return f.gzip && f.finishedSize == f.latest.size }

// observe takes note of a fresh stat.
func (f *file) observe(s stat, now time.Time) {
	if s != f.latest {
		f.latest, f.changedAt = s, now
		if f.inflated != nil && f.inflated.end != nil {
			f.inflated = nil // it met the end of a file that has grown since
		}
	}
}

// peek returns up to n bytes from the offset on, and those with the window
// before them, which is what advance needs. Both lie in *buf.
func (f *file) peek(ctx context.Context, buf *[]byte, n int64) (raw, withWindow []byte, err error) {
	before := windowBefore(f.offset)
	*buf = slices.Grow((*buf)[:0], int(before+n))
	if withWindow, err = f.readAt(ctx, (*buf)[:before+n], f.offset-before); err != nil {
		return nil, nil, err
	}
	// Checked after the read, which a truncation may have cut in two.
	if ok, err := f.continues(ctx, &f.content); err != nil {
		return nil, nil, err
	} else if !ok || int64(len(withWindow)) < before {
		return nil, nil, errChanged
	}
	if f.offset == 0 {
		f.bom = charset.Mark(withWindow)
	}
	return withWindow[before:], withWindow, nil
}

// skip moves up to offset, or to the end, past lines that were shipped from elsewhere.
func (f *file) skip(ctx context.Context, buf *[]byte, offset int64) error {
	for f.offset < offset {
		raw, withWindow, err := f.peek(ctx, buf, min(offset-f.offset, chunkBytes))
		if err != nil || len(raw) == 0 {
			return err
		}
		f.advance(withWindow, len(raw))
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) encode() *agentv1.File {
	return &agentv1.File{
		Path: []byte(f.path), Name: []byte(f.name), Inode: f.id.inode, Birth: f.id.birth,
		Offset: f.offset, Head: f.head, HeadLength: int32(f.headLength), Marks: f.marks, Tail: f.tail,
		Bom: []byte(f.bom), Gzip: f.gzip, FinishedSize: f.finishedSize, Truncated: f.truncated,
	}
}

func decodeFile(m *agentv1.File, open *int) *file {
	return &file{
		content: content{path: string(m.GetPath()), id: fileID{m.GetInode(), m.GetBirth()}, gzip: m.GetGzip(), open: open},
		fingerprint: fingerprint{
			offset: m.GetOffset(), head: m.GetHead(), headLength: int(m.GetHeadLength()), marks: m.GetMarks(), tail: m.GetTail(),
		},
		name: string(m.GetName()), bom: string(m.GetBom()), finishedSize: m.GetFinishedSize(), truncated: m.GetTruncated(),
	}
}
