package httpapi

import (
	"net/http"
	"strings"

	"connectrpc.com/connect"
	collogs "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/wire"
	"github.com/kerflog/kerf/services/gateway/internal/pipeline"
)

const (
	otlpProcedure = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
	protobufType  = "application/x-protobuf"
)

var otlpProtocol = pipeline.NewProtocol("otlp")

func decodeOTLP(d *intake.Decoder, message []byte, isJSON bool) (key string, err error) {
	if isJSON {
		return "", d.OTLPJSON(message)
	}
	return "", d.OTLPProto(message)
}

// otlpResponse tells of refusals as a partial success, which exporters log and do not retry.
func otlpResponse(report intake.Report) *collogs.ExportLogsServiceResponse {
	response := new(collogs.ExportLogsServiceResponse)
	if err := report.Err(); err != nil {
		response.PartialSuccess = &collogs.ExportLogsPartialSuccess{RejectedLogRecords: int64(report.Refused), ErrorMessage: err.Error()}
	}
	return response
}

func (a api) otlpRPC() http.HandlerFunc {
	return rpc(a, otlpProcedure, otlpProtocol, decodeOTLP, otlpResponse)
}

func (a api) otlpHTTP(successStatus int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		contentType := mediaType(r)
		isJSON := contentType == jsonType
		if !isJSON && contentType != protobufType && contentType != "application/protobuf" {
			writeOTLPError(w, isJSON, fault.Invalid.Errorf("the content type %.60q is neither %s nor %s", contentType, protobufType, jsonType))
			return
		}
		report, err := a.ingest(r, otlpProtocol, decompressed(r, func(d *intake.Decoder, body []byte) error {
			_, err := decodeOTLP(d, body, isJSON)
			return err
		}))
		switch {
		case err != nil:
			writeOTLPError(w, isJSON, err)
		case report.Refused == 0 && successStatus == http.StatusNoContent:
			w.WriteHeader(successStatus)
		default:
			writeOTLP(w, http.StatusOK, isJSON, otlpResponse(report))
		}
	}
}

func writeOTLPError(w http.ResponseWriter, isJSON bool, err error) {
	rpcErr := wire.ConnectError(err).(*connect.Error) //nolint:errorlint // it returns one, unwrapped
	writeOTLP(w, wire.Status(w.Header(), err), isJSON, &status.Status{
		Code: int32(rpcErr.Code()), Message: strings.ToValidUTF8(rpcErr.Message(), "\ufffd"),
	})
}

func writeOTLP(w http.ResponseWriter, status int, isJSON bool, message proto.Message) {
	marshal, contentType := proto.Marshal, protobufType
	if isJSON {
		marshal, contentType = protojson.Marshal, jsonType
	}
	body, err := marshal(message)
	if err != nil {
		wire.WriteError(w, err)
		return
	}
	respond(w, status, contentType, body)
}
