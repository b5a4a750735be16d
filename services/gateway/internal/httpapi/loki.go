package httpapi

import (
	"bytes"
	"fmt"
	"net/http"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/gateway/internal/pipeline"
)

const jsonType = "application/json"

var lokiProtocol = pipeline.NewProtocol("loki")

// lokiPush answers a partial refusal as Loki does: it keeps the rest and says
// 400, the one status that no shipper retries.
func (a api) lokiPush(w http.ResponseWriter, r *http.Request) {
	report, err := a.ingest(r, lokiProtocol, func(push *pipeline.Push, sent []byte) ([]byte, string, error) {
		body, err := decodeLoki(push, sent, mediaType(r), contentEncoding(r))
		return body, "", err
	})
	if err == nil {
		err = report.Err()
	}
	if err != nil {
		wire.WriteError(w, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

// decodeLoki knows that to Loki the encoding "snappy" says nothing: protobuf is
// always in one Snappy block, and JSON so declared may be plain.
func decodeLoki(push *pipeline.Push, body []byte, contentType, encoding string) (_ []byte, err error) {
	if encoding != "snappy" {
		if body, err = push.Decompress(body, encoding); err != nil {
			return nil, err
		}
	}
	if contentType == jsonType && encoding != "snappy" {
		return body, push.Decoder.LokiJSON(body)
	}
	plain, err := push.Decompress(body, "snappy")
	notSnappy := fault.KindOf(err) == fault.Invalid
	switch {
	case err == nil && contentType == jsonType:
		return plain, push.Decoder.LokiJSON(plain)
	case err == nil:
		return plain, push.Decoder.LokiProto(plain)
	case notSnappy && (contentType == jsonType || contentType == ""):
		return body, push.Decoder.LokiJSON(body)
	case notSnappy && bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")):
		return nil, fmt.Errorf("%w; to send JSON, set Content-Type: %s", err, jsonType)
	}
	return nil, err
}
