package deliver

import (
	"context"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/services/ruler/internal/eval"
)

const samplesPerWrite = 2000

// A RemoteWriter speaks Prometheus's remote write protocol, version 1.0.
type RemoteWriter struct{ to endpoint }

// NewRemoteWriter returns a writer to a URL.
func NewRemoteWriter(url string, transport http.RoundTripper) *RemoteWriter {
	return &RemoteWriter{endpoint{"remote write", url, transport}}
}

// Write sends one step. Steps do not share a request, because Prometheus refuses
// all of one in which a sample is older than what it has, as after a crash.
func (w *RemoteWriter) Write(ctx context.Context, step eval.Step) error {
	for samples := range slices.Chunk(step.Samples, samplesPerWrite) {
		var request []byte
		for _, s := range samples {
			request = appendField(request, 1, timeSeries(s, step.Time))
		}
		header := http.Header{}
		header.Set("Content-Type", "application/x-protobuf")
		header.Set("Content-Encoding", "snappy")
		header.Set("User-Agent", "kerf")
		header.Set("X-Prometheus-Remote-Write-Version", "0.1.0")
		header.Set(tenant.Header, tenant.All(ctx)[0])
		if err := w.to.post(ctx, snappy.Encode(nil, request), header); err != nil {
			return err
		}
	}
	return nil
}

// timeSeries encodes TimeSeries{1: Label{1: name, 2: value}..., 2: Sample{1: value, 2: milliseconds}}.
// A label set is sorted by name, as the protocol requires.
func timeSeries(s eval.Sample, at int64) (series []byte) {
	for name, value := range s.Labels.All() {
		series = appendField(series, 1, appendField(appendField(nil, 1, []byte(name)), 2, []byte(value)))
	}
	sample := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(s.Value))
	sample = protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType), uint64(at/int64(time.Millisecond)))
	return appendField(series, 2, sample)
}

func appendField(dst []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), value)
}
