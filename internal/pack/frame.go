package pack

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// A Codec is a way to compress a frame.
type Codec byte

// The codecs. Their numbers are stored.
const (
	Raw Codec = iota
	LZ4
	Zstd
)

const (
	minCompressedBytes = 96 // below this nothing pays for its own framing

	// No valid input grows by more, so a damaged size is refused before it is allocated.
	maxLZ4Ratio  = 1 << 8
	maxZstdRatio = 1 << 15

	zstdWindowBytes = 256 << 10
)

// A Compressor makes frames: a codec, the raw size, and the body. The zero value
// is ready. It is reusable and not safe for concurrent use.
type Compressor struct {
	lz4  *lz4.Compressor
	zstd *zstd.Encoder
}

// Append appends raw as a frame, under the codec unless that saves nothing.
func (c *Compressor) Append(dst, raw []byte, codec Codec) []byte {
	start := len(dst)
	dst = AppendInt(append(dst, byte(codec)), len(raw))
	body := len(dst)
	if len(raw) >= minCompressedBytes {
		switch codec {
		case LZ4:
			dst = c.appendLZ4(dst, raw)
		case Zstd:
			dst = c.appendZstd(dst, raw)
		}
	}
	if size := len(dst) - body; size == 0 || size >= len(raw) {
		dst[start] = byte(Raw)
		dst = append(dst[:body], raw...)
	}
	return dst
}

func (c *Compressor) appendLZ4(dst, raw []byte) []byte {
	if c.lz4 == nil {
		c.lz4 = new(lz4.Compressor)
	}
	dst = slices.Grow(dst, len(raw))
	n, err := c.lz4.CompressBlock(raw, dst[len(dst):len(dst)+len(raw)])
	if err != nil { // it did not fit in the raw size
		return dst
	}
	return dst[:len(dst)+n]
}

func (c *Compressor) appendZstd(dst, raw []byte) []byte {
	if c.zstd == nil {
		c.zstd = must(zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(zstdWindowBytes), zstd.WithLowerEncoderMem(true),
			zstd.WithAllLitEntropyCompression(true))) // base64 has no matches, yet wastes a quarter
	}
	return c.zstd.EncodeAll(raw, dst)
}

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true)))
})

// must is for constructors that fail only on wrong options.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var errFrame = errors.New("bad compressed frame")

// Expand returns the contents of a frame. If it is Raw, they share its memory.
func Expand(frame []byte) ([]byte, error) {
	c := NewCursor(frame)
	codec, size, body := Codec(c.Byte()), c.Int(math.MaxInt32), c.Rest()
	var raw []byte
	err := c.Err()
	switch {
	case err != nil:
	case codec == Raw:
		raw = body
	case codec == LZ4 && size/maxLZ4Ratio <= len(body):
		raw = make([]byte, size)
		var n int
		n, err = lz4.UncompressBlock(body, raw)
		raw = raw[:max(n, 0)]
	case codec == Zstd && size/maxZstdRatio <= len(body):
		const slack = 16 // lets the decoder copy in whole vectors
		raw, err = zstdDecoder().DecodeAll(body, make([]byte, 0, size+slack))
	default:
		return nil, errFrame
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errFrame, err)
	}
	if len(raw) != size {
		return nil, errFrame
	}
	return raw, nil
}
