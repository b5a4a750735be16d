package follow

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"syscall"

	"github.com/klauspost/compress/gzip"
)

const gzipMagic = "\x1f\x8b\x08"

// errChanged reports that a file is no longer what it was a moment ago.
var errChanged = errors.New("the file was moved or truncated")

// A content is a file's bytes after decompression. It opens the file on demand,
// so that it can be closed whenever descriptors run short.
type content struct {
	path string
	id   fileID
	gzip bool

	handle   *os.File
	open     *int // counts the follower's descriptors
	inflated *inflater
}

// descriptor returns the open file.
func (c *content) descriptor() (*os.File, error) {
	if c.handle != nil {
		return c.handle, nil
	}
	// O_NONBLOCK, in case a named pipe has just taken the path.
	f, err := os.OpenFile(c.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, os.ErrNotExist) {
		return nil, errChanged
	} else if err != nil {
		return nil, err
	}
	if statFile(f).id != c.id {
		return nil, errors.Join(errChanged, f.Close())
	}
	c.handle = f
	*c.open++
	return f, nil
}

func (c *content) close() {
	if c.handle != nil {
		_ = c.handle.Close() // only read from
		c.handle, c.inflated = nil, nil
		*c.open--
	}
}

// readAt returns the bytes at offset, in buf. They are fewer where the content ends.
func (c *content) readAt(ctx context.Context, buf []byte, offset int64) ([]byte, error) {
	f, err := c.descriptor()
	if err != nil {
		return nil, err
	}
	if !c.gzip {
		n, err := f.ReadAt(buf, offset)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return buf[:n], err
	}
	if c.inflated == nil || offset < c.inflated.start {
		c.inflated = newInflater(f)
	}
	return c.inflated.readAt(ctx, buf, offset)
}

// An inflater gives reads at rising offsets over a gzip stream. Where the
// stream is cut off or damaged, the content simply ends.
type inflater struct {
	reader *gzip.Reader
	start  int64  // of kept
	kept   []byte // from the last read's offset on, since reads overlap
	end    error  // why there is no more: io.EOF if all is well
}

func newInflater(f *os.File) *inflater {
	z := &inflater{}
	z.reader, z.end = gzip.NewReader(io.NewSectionReader(f, 0, math.MaxInt64))
	return z
}

func (z *inflater) readAt(ctx context.Context, buf []byte, offset int64) ([]byte, error) {
	for {
		drop := min(offset-z.start, int64(len(z.kept)))
		z.start, z.kept = z.start+drop, slices.Delete(z.kept, 0, int(drop))
		if z.end != nil || z.start == offset && len(z.kept) >= len(buf) {
			return buf[:copy(buf, z.kept)], nil
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		z.kept = slices.Grow(z.kept, 32<<10)
		var n int
		n, z.end = z.reader.Read(z.kept[len(z.kept):cap(z.kept)])
		z.kept = z.kept[:len(z.kept)+n]
	}
}
