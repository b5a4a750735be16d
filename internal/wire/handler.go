package wire

import (
	"io"

	"connectrpc.com/connect"
	"github.com/klauspost/compress/gzip"
)

const (
	// MaxRequestBytes bounds one request message, after decompression.
	MaxRequestBytes = 64 << 20
	// MaxResponseBytes bounds one response message that a client will read.
	MaxResponseBytes = 256 << 20

	// Below this size, compressing a response takes longer than sending it.
	compressMinBytes = 32 << 10
)

// HandlerOptions returns the options of every Connect handler. Options given
// after it override them.
func HandlerOptions() connect.HandlerOption {
	return connect.WithHandlerOptions(
		connect.WithReadMaxBytes(MaxRequestBytes),
		connect.WithCompressMinBytes(compressMinBytes),
		// Generated clients ask for gzip, and at the default level it costs more than most queries.
		connect.WithCompression("gzip",
			func() connect.Decompressor { return new(gzip.Reader) },
			func() connect.Compressor {
				w, _ := gzip.NewWriterLevel(io.Discard, gzip.BestSpeed) // fails only for an unknown level
				return w
			}),
	)
}
