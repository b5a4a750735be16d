package gateway_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"connectrpc.com/connect"
	collogs "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/gen/kerf/ingest/v1/ingestv1connect"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/wire"
)

func (f fixture) serve() (client *http.Client, url string) {
	s := httptest.NewUnstartedServer(f)
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	f.t.Cleanup(s.Close)
	return wire.Client(wire.ClientConfig{H2C: true}), s.URL
}

func TestPushOverEveryRPCProtocol(t *testing.T) {
	plain := connect.WithClientOptions()
	for _, protocol := range []connect.ClientOption{plain, connect.WithGRPC(), connect.WithGRPCWeb()} {
		for _, form := range []connect.ClientOption{plain, connect.WithProtoJSON(), connect.WithSendGzip()} {
			f := start(t)
			httpClient, url := f.serve()
			client := ingestv1connect.NewIngestServiceClient(httpClient, url, protocol, form)
			push := func(line string) (*ingestv1.PushResponse, error) {
				return client.Push(t.Context(), &ingestv1.PushRequest{Streams: []*ingestv1.Stream{{
					Entries: []*ingestv1.Entry{{LineBytes: []byte(line)}, {Line: "old"}},
				}}})
			}
			if response, err := push("\xff"); err != nil || response.GetAccepted() != 1 || response.GetRefused() != 1 {
				t.Errorf("got %v, %v", response, err)
			}
			for line, want := range map[string]fault.Kind{"loud": fault.Throttled, strings.Repeat("x", 4<<20): fault.TooLarge} {
				if _, err := push(line); fault.KindOf(wire.FromConnect(err)) != want {
					t.Errorf("got %v, want kind %d", err, want)
				}
			}
			f.wantLines("\xff")
		}
	}
}

func TestOTLPAnswersInProtobuf(t *testing.T) {
	f := start(t)
	var request collogs.ExportLogsServiceRequest
	if err := protojson.Unmarshal([]byte(jsonProtocols["/v1/logs"]("a", "old")), &request); err != nil {
		t.Fatal(err)
	}
	httpClient, url := f.serve()
	client := connect.NewClient[collogs.ExportLogsServiceRequest, collogs.ExportLogsServiceResponse](
		httpClient, url+"/opentelemetry.proto.collector.logs.v1.LogsService/Export", connect.WithGRPC())
	response, err := client.CallUnary(t.Context(), connect.NewRequest(&request))
	if err != nil || response.Msg.GetPartialSuccess().GetRejectedLogRecords() != 1 {
		t.Errorf("got %v, %v", response, err)
	}

	f.want(f.post("/otlp/v1/logs", "application/x-protobuf", ""), 204, "")
	w := f.post("/v1/logs", "application/x-protobuf", "\x0a\x05cut")
	var failure status.Status
	if err := proto.Unmarshal(w.Body.Bytes(), &failure); err != nil || w.Code != 400 || !strings.Contains(failure.GetMessage(), "cut-off") {
		t.Errorf("got %d, %v, %v", w.Code, &failure, err)
	}
	f.wantLines("a")
}
