package httpapi

import (
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/emptypb"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/gen/kerf/ingest/v1/ingestv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/gateway/internal/pipeline"
)

// gRPC puts a flag byte and a four-byte length before a message.
const (
	envelopeBytes  = 5
	flagCompressed = 1
)

var connectProtocol = pipeline.NewProtocol("connect")

func (a api) pushRPC() http.HandlerFunc {
	decode := func(d *intake.Decoder, message []byte, isJSON bool) (string, error) {
		if isJSON {
			return d.PushJSON(message)
		}
		return d.PushProto(message)
	}
	return rpc(a, ingestv1connect.IngestServicePushProcedure, connectProtocol, decode, func(r intake.Report) *ingestv1.PushResponse {
		return &ingestv1.PushResponse{Accepted: int64(r.Accepted), Refused: int64(r.Refused), Reasons: r.Reasons, Position: r.Position.String()}
	})
}

// A messageFunc decodes an RPC's request and returns any idempotency key in it.
type messageFunc func(d *intake.Decoder, message []byte, isJSON bool) (key string, err error)

type requestKey struct{}

// rpc serves a unary call over Connect, gRPC and gRPC-Web.
//
// Left to itself, the Connect library would buffer and decompress a request
// outside the limit on bytes in flight. So it is shown an empty message, and
// handles content types, deadlines, errors and the response, while the real
// body takes the same path as any other protocol's.
func rpc[Response any](a api, procedure string, protocol pipeline.Protocol, decode messageFunc, answer func(intake.Report) *Response) http.HandlerFunc {
	handler := connect.NewUnaryHandlerSimple(procedure, func(ctx context.Context, _ *emptypb.Empty) (*Response, error) {
		r := ctx.Value(requestKey{}).(*http.Request).WithContext(ctx)
		report, err := a.ingest(r, protocol, func(push *pipeline.Push, sent []byte) ([]byte, string, error) {
			message, err := unwrapMessage(push, r, sent)
			if err != nil {
				return nil, "", err
			}
			key, err := decode(&push.Decoder, message, isJSONCall(r))
			return message, key, err
		})
		if err != nil {
			return nil, wire.ConnectError(err)
		}
		return answer(report), nil
	}, wire.HandlerOptions())
	return func(w http.ResponseWriter, r *http.Request) { handler.ServeHTTP(w, emptied(r)) }
}

func isJSONCall(r *http.Request) bool { return strings.HasSuffix(mediaType(r), "json") }

func isEnveloped(r *http.Request) bool { return strings.HasPrefix(mediaType(r), "application/grpc") }

// emptied returns a call like r with an empty message, and r in its context.
func emptied(r *http.Request) *http.Request {
	message := ""
	if isEnveloped(r) {
		message = "\x00\x00\x00\x00\x00"
	} else if isJSONCall(r) {
		message = "{}"
	}
	empty := r.WithContext(context.WithValue(r.Context(), requestKey{}, r))
	empty.Header = r.Header.Clone()
	empty.Header.Del("Content-Encoding")
	empty.Header.Del("Grpc-Encoding")
	empty.Body, empty.ContentLength = io.NopCloser(strings.NewReader(message)), int64(len(message))
	return empty
}

func unwrapMessage(push *pipeline.Push, r *http.Request, sent []byte) ([]byte, error) {
	switch {
	case !isEnveloped(r):
		return push.Decompress(sent, contentEncoding(r))
	case len(sent) < envelopeBytes || sent[0] > flagCompressed || int64(binary.BigEndian.Uint32(sent[1:])) != int64(len(sent)-envelopeBytes):
		return nil, fault.Invalid.Errorf("the call must hold exactly one whole message")
	case sent[0] == flagCompressed:
		return push.Decompress(sent[envelopeBytes:], r.Header.Get("Grpc-Encoding"))
	}
	return sent[envelopeBytes:], nil
}
