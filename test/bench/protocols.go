package main

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"strconv"
	"time"

	"github.com/klauspost/compress/snappy"
	commonv1 "go.opentelemetry.io/proto/otlp/common/v1"
	logsv1 "go.opentelemetry.io/proto/otlp/logs/v1"
	resourcev1 "go.opentelemetry.io/proto/otlp/resource/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/gen/kerf/ingest/v1/ingestv1connect"
	"github.com/kerflog/kerf/internal/labels"
)

// A protocol is one way to push.
type protocol struct {
	name, path, contentType string
	encode                  func([]stream) []byte
}

const grpcType = "application/grpc"

var protocols = []protocol{
	{"Loki protobuf", "/loki/api/v1/push", "application/x-protobuf", lokiProtobuf},
	{"OTLP protobuf", "/v1/logs", "application/x-protobuf", func(s []stream) []byte { return must(proto.Marshal(otlpMessage(s))) }},
	{"OTLP gRPC", "/opentelemetry.proto.collector.logs.v1.LogsService/Export", grpcType, func(s []stream) []byte { return grpcFrame(otlpMessage(s)) }},
	{"Connect protobuf", ingestv1connect.IngestServicePushProcedure, "application/proto", func(s []stream) []byte { return must(proto.Marshal(pushMessage(s))) }},
	{"Kerf gRPC", ingestv1connect.IngestServicePushProcedure, grpcType, func(s []stream) []byte { return grpcFrame(pushMessage(s)) }},
	{"Loki JSON", "/loki/api/v1/push", "application/json", lokiJSON},
	{"OTLP JSON", "/v1/logs", "application/json", func(s []stream) []byte { return must(protojson.Marshal(otlpMessage(s))) }},
	{"Connect JSON", ingestv1connect.IngestServicePushProcedure, "application/json", func(s []stream) []byte { return must(protojson.Marshal(pushMessage(s))) }},
	{"JSON lines", "/ingest/jsonl", "application/x-ndjson", func(s []stream) []byte { return documents(s, "") }},
	{"Elasticsearch bulk", "/logs/_bulk", "application/x-ndjson", func(s []stream) []byte { return documents(s, `{"create":{}}`+"\n") }},
}

// must is for encoding the benchmark's own messages, which cannot fail.
func must(encoded []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return encoded
}

func grpcFrame(m proto.Message) []byte {
	return must(proto.MarshalOptions{}.MarshalAppend(binary.BigEndian.AppendUint32([]byte{0}, uint32(proto.Size(m))), m))
}

func lokiProtobuf(streams []stream) []byte {
	var request []byte
	for _, s := range streams {
		message := appendField(nil, 1, []byte(labels.FromMap(s.labels).String()))
		for _, r := range s.records {
			entry := appendField(appendField(nil, 1, must(proto.Marshal(timestamppb.New(r.at)))), 2, []byte(r.line))
			for name, value := range r.meta {
				entry = appendField(entry, 3, appendField(appendField(nil, 1, []byte(name)), 2, []byte(value)))
			}
			message = appendField(message, 2, entry)
		}
		request = appendField(request, 1, message)
	}
	return snappy.Encode(nil, request)
}

func lokiJSON(streams []stream) []byte {
	var list []any
	for _, s := range streams {
		var values [][]any
		for _, r := range s.records {
			value := []any{strconv.FormatInt(r.at.UnixNano(), 10), r.line}
			if len(r.meta) > 0 {
				value = append(value, r.meta)
			}
			values = append(values, value)
		}
		list = append(list, map[string]any{"stream": s.labels, "values": values})
	}
	return must(json.Marshal(map[string]any{"streams": list}))
}

func documents(streams []stream, before string) (body []byte) {
	for _, s := range streams {
		for _, r := range s.records {
			document := map[string]string{"@timestamp": r.at.Format(time.RFC3339Nano), "message": r.line, "app": s.labels["app"], "level": s.labels["level"]}
			maps.Copy(document, r.meta)
			body = append(append(append(body, before...), must(json.Marshal(document))...), '\n')
		}
	}
	return body
}

func pushMessage(streams []stream) proto.Message {
	request := &ingestv1.PushRequest{}
	for _, s := range streams {
		out := &ingestv1.Stream{Labels: s.labels}
		for _, r := range s.records {
			out.Entries = append(out.Entries, &ingestv1.Entry{Time: timestamppb.New(r.at), Line: r.line, Metadata: r.meta})
		}
		request.Streams = append(request.Streams, out)
	}
	return request
}

// otlpMessage returns LogsData, which is encoded as the export request is.
func otlpMessage(streams []stream) proto.Message {
	text := func(s string) *commonv1.AnyValue {
		return &commonv1.AnyValue{Value: &commonv1.AnyValue_StringValue{StringValue: s}}
	}
	attributes := func(m map[string]string) (list []*commonv1.KeyValue) {
		for name, value := range m {
			list = append(list, &commonv1.KeyValue{Key: name, Value: text(value)})
		}
		return list
	}
	data := &logsv1.LogsData{}
	for _, s := range streams {
		scope := &logsv1.ScopeLogs{}
		for _, r := range s.records {
			scope.LogRecords = append(scope.LogRecords, &logsv1.LogRecord{
				TimeUnixNano: uint64(r.at.UnixNano()), SeverityText: s.labels["level"], Body: text(r.line), Attributes: attributes(r.meta),
			})
		}
		resource := map[string]string{"service.name": s.labels["app"], "k8s.pod.name": s.labels["pod"], "k8s.cluster.name": s.labels["cluster"]}
		data.ResourceLogs = append(data.ResourceLogs, &logsv1.ResourceLogs{Resource: &resourcev1.Resource{Attributes: attributes(resource)}, ScopeLogs: []*logsv1.ScopeLogs{scope}})
	}
	return data
}
