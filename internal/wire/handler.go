package wire

import (
	"io"

	"connectrpc.com/connect"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
)

const (
	// MaxRequestBytes bounds one request message, after decompression.
	MaxRequestBytes = 64 << 20
	// MaxResponseBytes bounds one response message that a client will read.
	MaxResponseBytes = 256 << 20

	// Below this size, compressing a response takes longer than sending it.
	compressMinBytes = 32 << 10
	// The largest block of Snappy's framing format.
	snappyBlockBytes = 64 << 10
)

// HandlerOptions returns the options of every Connect handler. Options given
// after it override them.
func HandlerOptions() connect.HandlerOption {
	return connect.WithHandlerOptions(
		connect.WithReadMaxBytes(MaxRequestBytes),
		connect.WithCompressMinBytes(compressMinBytes),
		// Snappy's framing format, in which kerf-agent keeps its batches ready to send.
		connect.WithCompression("snappy",
			func() connect.Decompressor {
				return snappyReader{s2.NewReader(nil, s2.ReaderMaxBlockSize(snappyBlockBytes))}
			},
			func() connect.Compressor { return s2.NewWriter(nil, s2.WriterSnappyCompat(), s2.WriterConcurrency(1)) }),
		// Generated clients ask for gzip, and at the default level it costs more than most queries.
		connect.WithCompression("gzip",
			func() connect.Decompressor { return new(gzip.Reader) },
			func() connect.Compressor {
				w, _ := gzip.NewWriterLevel(io.Discard, gzip.BestSpeed) // fails only for an unknown level
				return w
			}),
	)
}

// snappyReader is an s2.Reader as Connect wants it.
type snappyReader struct{ *s2.Reader }

func (r snappyReader) Reset(src io.Reader) error {
	r.Reader.Reset(src)
	return nil
}

func (snappyReader) Close() error { return nil }
