package pipeline

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/kerflog/kerf/internal/fault"
)

const (
	minReadBytes = 32 << 10
	// Four times what HTTP allows a zstd sender (RFC 9659).
	maxZstdWindowBytes = 32 << 20
	// No Snappy block expands more, so a longer claim is damage and not size.
	maxSnappyRatio = 32

	snappyStreamMagic = "\xff\x06\x00\x00sNaPpY"
)

// bodies holds a request's body in each state of decompression, and the readers that it took.
type bodies struct {
	buffers [][]byte
	used    int

	source bytes.Reader
	gzip   gzip.Reader
	zstd   *zstd.Decoder
}

// next returns an unused buffer.
func (b *bodies) next() *[]byte {
	if b.used++; b.used > len(b.buffers) {
		b.buffers = append(b.buffers, nil)
	}
	return &b.buffers[b.used-1]
}

func (p *Push) tooLarge() error {
	return fault.TooLarge.Errorf("the push is larger than %d MiB, as sent or after decompression (see --max-push-mib): send less at a time",
		p.pipeline.options.MaxRequestBytes>>20)
}

// Read returns a body of the given length, or of any if that is negative. It is valid until Close.
func (p *Push) Read(r io.Reader, length int64) ([]byte, error) {
	body, err := p.readAll(r, length)
	if err != nil && fault.KindOf(err) == fault.Internal {
		// The connection broke or stalled. On 400 the shipper would drop a good batch.
		return nil, fault.Unavailable.Errorf("read the request's body: %w", err)
	}
	return body, err
}

// readAll takes memory as bytes arrive, not as a header promises them.
func (p *Push) readAll(r io.Reader, length int64) ([]byte, error) {
	limit := p.pipeline.options.MaxRequestBytes
	if length > int64(limit) {
		return nil, p.tooLarge()
	}
	if length >= 0 {
		limit = int(length)
	}
	buffer := p.bodies.next()
	body := (*buffer)[:0]
	for room := 0; ; {
		if len(body) > limit {
			return nil, p.tooLarge()
		}
		if len(body) == room {
			// One byte past the limit tells its end from more.
			room = min(max(2*room, minReadBytes), limit+1)
			if err := p.hold(int64(room - len(body))); err != nil {
				return nil, err
			}
			body = slices.Grow(body, room-len(body))
			*buffer = body
		}
		n, err := r.Read(body[len(body):room])
		if body = body[:len(body)+n]; errors.Is(err, io.EOF) && len(body) <= limit {
			return body, nil
		} else if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
}

// Decompress undoes a content encoding. The result is valid until Close.
func (p *Push) Decompress(body []byte, encoding string) (plain []byte, err error) {
	switch encoding = strings.ToLower(strings.TrimSpace(encoding)); {
	case encoding == "" || encoding == "identity":
		return body, nil
	case encoding == "snappy" && !bytes.HasPrefix(body, []byte(snappyStreamMagic)):
		plain, err = p.snappyBlock(body)
	default:
		var r io.Reader
		if r, err = p.bodies.open(body, encoding); err == nil {
			plain, err = p.readAll(r, -1)
		}
	}
	if err != nil && fault.KindOf(err) == fault.Internal {
		return nil, fault.Invalid.Errorf("the body is not valid %s: %w", encoding, err)
	}
	return plain, err
}

func (p *Push) snappyBlock(block []byte) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	switch {
	case err != nil || size > maxSnappyRatio*len(block):
		return nil, s2.ErrCorrupt
	case size > p.pipeline.options.MaxRequestBytes:
		return nil, p.tooLarge()
	}
	if err := p.hold(int64(size)); err != nil {
		return nil, err
	}
	buffer := p.bodies.next()
	*buffer = slices.Grow((*buffer)[:0], size)
	return s2.Decode(*buffer, block)
}

func (b *bodies) open(body []byte, encoding string) (_ io.Reader, err error) {
	b.source.Reset(body)
	switch encoding {
	case "gzip", "x-gzip":
		return &b.gzip, b.gzip.Reset(&b.source)
	case "deflate":
		// HTTP says that it has a zlib header, and Loki that it has none.
		if len(body) >= 2 && body[0]&0x0f == 8 && (int(body[0])<<8|int(body[1]))%31 == 0 {
			return zlib.NewReader(&b.source)
		}
		return flate.NewReader(&b.source), nil
	case "zstd":
		if b.zstd == nil {
			b.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindowBytes))
			if err != nil {
				return nil, err
			}
		}
		return b.zstd, b.zstd.Reset(&b.source)
	case "snappy", "x-snappy-framed":
		return s2.NewReader(&b.source, s2.ReaderMaxBlockSize(64<<10)), nil
	case "lz4":
		return lz4.NewReader(&b.source), nil
	}
	return nil, fault.Invalid.Errorf("the content encoding %.40q is not one of gzip, zstd, snappy, deflate and lz4", encoding)
}
