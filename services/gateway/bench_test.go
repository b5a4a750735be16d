package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/services/gateway"
)

type nowhere struct{}

func (nowhere) Partitions() int                                           { return 1 }
func (nowhere) Append(context.Context, []journal.Record) ([]int64, error) { return nil, nil }

var benchTime = time.Date(2025, 1, 10, 0, 0, 0, 0, time.UTC)

// benchLines are a third each of JSON, logfmt and access log, whose levels must be found in the text.
func benchLines(n int) []string {
	rng := rand.New(rand.NewPCG(1, 2))
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf([...]string{
			`{"time":"%s","level":"info","msg":"request served","route":"/v2/orders","trace_id":"%032x","user":{"id":"u%d","plan":"basic"},"status":200,"duration_ms":%d,"cached":false}`,
			`ts=%s level=info caller=search.go:88 msg="query finished" index=hotels-eu request=%032x hits=%d took=%dms shard=replica-a degraded=false`,
			`10.1.2.3 - - [%s] "GET /api/orders/%032x HTTP/1.1" 200 %d %d "-" "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)"`,
		}[i%3], benchTime.Add(time.Duration(i)*time.Millisecond).Format(time.RFC3339Nano), rng.Uint64(), rng.IntN(1e5), rng.IntN(900))
	}
	return lines
}

type benchRequest struct{ name, path, contentType, body string }

func benchRequests(b *testing.B, lines []string) []benchRequest {
	must := func(body []byte, err error) string {
		if err != nil {
			b.Fatal(err)
		}
		return string(body)
	}
	field := func(number protowire.Number, content string) string {
		return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
	}
	stream, scope := &ingestv1.Stream{Labels: map[string]string{"app": "web"}}, new(logs.ScopeLogs)
	var values [][2]string
	var lokiEntries, bulk strings.Builder
	for i, line := range lines {
		t := benchTime.Add(time.Duration(i) * time.Millisecond)
		e := &ingestv1.Entry{Time: timestamppb.New(t), Line: line}
		stream.Entries, values = append(stream.Entries, e), append(values, [2]string{fmt.Sprint(t.UnixNano()), line})
		scope.LogRecords = append(scope.LogRecords, &logs.LogRecord{
			TimeUnixNano: uint64(t.UnixNano()), Body: &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: line}},
		})
		lokiEntries.WriteString(field(2, must(proto.Marshal(e)))) // a time and a line are fields 1 and 2 there too
		bulk.WriteString(`{"create":{"_index":"web"}}` + "\n" + line + "\n")
	}
	push := &ingestv1.PushRequest{Streams: []*ingestv1.Stream{stream}}
	otlp := &logs.LogsData{ResourceLogs: []*logs.ResourceLogs{{ScopeLogs: []*logs.ScopeLogs{scope}}}}
	return []benchRequest{
		{"loki-protobuf", lokiPath, "application/x-protobuf", compress(b, "snappy", field(1, field(1, `{app="web"}`)+lokiEntries.String()))},
		{"otlp-protobuf", "/v1/logs", "application/x-protobuf", must(proto.Marshal(otlp))},
		{"connect-protobuf", pushPath, "application/proto", must(proto.Marshal(push))},
		{"loki-json", lokiPath, jsonType, `{"streams":[{"stream":{"app":"web"},"values":` + must(json.Marshal(values)) + `}]}`},
		{"otlp-json", "/v1/logs", jsonType, must(protojson.Marshal(otlp))},
		{"connect-json", pushPath, jsonType, must(protojson.Marshal(push))},
		{"jsonl", "/ingest/jsonl?app=web", jsonType, strings.Join(lines, "\n")},
		{"bulk", "/_bulk", jsonType, bulk.String()},
	}
}

// BenchmarkPush measures each protocol from the request's body to the journal's records.
func BenchmarkPush(b *testing.B) {
	h := handler(b, gateway.Config{MaxPushMiB: 64, MaxInFlightMiB: 256}, gateway.Deps{Journal: nowhere{}})
	for _, n := range []int{1, 25_000} {
		for _, request := range benchRequests(b, benchLines(n)) {
			b.Run(fmt.Sprintf("%s/lines=%d", request.name, n), func(b *testing.B) {
				r := httptest.NewRequest(http.MethodPost, request.path, strings.NewReader(request.body))
				r.Header.Set("Content-Type", request.contentType)
				b.ReportAllocs()
				for b.Loop() {
					w := &httptest.ResponseRecorder{Code: http.StatusOK}
					r.Body = io.NopCloser(strings.NewReader(request.body))
					if h.ServeHTTP(w, r); w.Code >= 300 {
						b.Fatalf("status %d", w.Code)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/line")
			})
		}
	}
}
