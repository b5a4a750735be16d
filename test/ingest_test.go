package test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/elastic/go-elasticsearch/v9"
	"github.com/elastic/go-elasticsearch/v9/esutil"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/log"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/kerflog/kerf/test/harness"
)

func wantStored(t *testing.T, s *harness.Server, query string, want ...string) {
	t.Helper()
	if got := s.Lines(query); !slices.Equal(got, want) {
		t.Errorf("%s gives %.200q, want %.200q", query, got, want)
	}
}

func mustPost(t *testing.T, s *harness.Server, path, body string) {
	t.Helper()
	if r := s.Post(path, "application/json", body); r.Status >= 300 {
		t.Fatalf("%s answers %d %s", path, r.Status, r.Body)
	}
}

func TestFieldCaseI5_AFieldsTypeMayChange(t *testing.T) {
	s := harness.Start(t)
	lines := []string{`{"cost":3}`, `{"cost":3.75}`, `{"cost":"n/a"}`}
	for _, line := range lines {
		mustPost(t, s, "/ingest/jsonl?app=till", line)
	}
	s.AtEachMoment(func(moment string) {
		wantStored(t, s, `{app="till"}`, lines...)
		sum := s.Get("/loki/api/v1/query", url.Values{
			"query": {`sum(sum_over_time({app="till"} | json | unwrap cost | __error__="" [1h]))`},
			"time":  {fmt.Sprint(time.Now().Add(time.Minute).UnixNano())},
		})
		if !strings.Contains(sum.Body, `"6.75"`) {
			t.Errorf("%s: the sum is %s", moment, sum.Body)
		}
	})
}

func TestFieldCaseI6_RealRepeatsAreNotRetries(t *testing.T) {
	s := harness.Start(t)
	value := fmt.Sprintf(`["%d","auth failure"]`, time.Now().Truncate(time.Second).UnixNano())
	body := fmt.Sprintf(`{"streams":[{"stream":{"app":"sshd"},"values":[%[1]s,%[1]s,%[1]s]}]}`, value)
	mustPost(t, s, "/loki/api/v1/push", body)
	s.AtEachMoment(func(string) {
		mustPost(t, s, "/loki/api/v1/push", body)
		wantStored(t, s, `{app="sshd"}`, "auth failure", "auth failure", "auth failure")
	})
}

func TestOTelSDKExporters(t *testing.T) {
	s, ctx := harness.Start(t), t.Context()
	overGRPC, err := otlploggrpc.New(ctx, otlploggrpc.WithEndpointURL(s.URL), otlploggrpc.WithCompressor("gzip"))
	if err != nil {
		t.Fatal(err)
	}
	exporters := map[string]sdklog.Exporter{"grpc": overGRPC}
	for _, path := range []string{"/v1/logs", "/otlp/v1/logs"} {
		exporters[path], err = otlploghttp.New(ctx, otlploghttp.WithEndpointURL(s.URL+path), otlploghttp.WithCompression(otlploghttp.GzipCompression))
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, exporter := range exporters {
		provider := sdklog.NewLoggerProvider(
			sdklog.WithResource(resource.NewSchemaless(attribute.String("service.name", name), attribute.String("host.name", "oak"))),
			sdklog.WithProcessor(sdklog.NewBatchProcessor(exporter)))
		var record log.Record
		record.SetSeverity(log.SeverityWarn)
		record.SetBody(attribute.StringValue("blade is hot"))
		record.AddAttributes(attribute.Int("blade.celsius", 90))
		provider.Logger("saw").Emit(ctx, record)
		if err := provider.Shutdown(ctx); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		wantStored(t, s, fmt.Sprintf(`{service_name=%q} | detected_level="warn" | blade_celsius=90 | host_name="oak" | scope_name="saw"`, name), "blade is hot")
	}
}

func TestElasticsearchBulkIndexer(t *testing.T) {
	s := harness.Start(t)
	client, err := elasticsearch.New(elasticsearch.WithAddresses(s.URL), elasticsearch.WithCompression())
	if err != nil {
		t.Fatal(err)
	}
	info, err := client.Info()
	if err != nil || info.StatusCode != http.StatusOK {
		t.Fatalf("the version check gives %v, %v", info, err)
	}
	defer info.Body.Close()
	indexer, err := esutil.NewBulkIndexer(esutil.BulkIndexerConfig{
		Client: client, Index: "orders", NumWorkers: 1, FlushBytes: 8 << 10,
		OnError: func(_ context.Context, err error) { t.Error(err) },
	})
	if err != nil {
		t.Fatal(err)
	}
	items, began := []esutil.BulkIndexerItem{{Action: "delete", DocumentID: "1"}}, time.Now().Add(-time.Minute)
	var want []string
	for i := range 500 {
		want = append(want, fmt.Sprintf(`{"@timestamp":%q,"n":%d}`, began.Add(time.Duration(i)*time.Millisecond).Format(time.RFC3339Nano), i))
		items = append(items, esutil.BulkIndexerItem{Action: []string{"index", "create"}[i%2], Body: strings.NewReader(want[i])})
	}
	for _, item := range items {
		if err := indexer.Add(t.Context(), item); err != nil {
			t.Fatal(err)
		}
	}
	if err := indexer.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	if stats := indexer.Stats(); stats.NumIndexed != 250 || stats.NumCreated != 250 || stats.NumFailed != 1 {
		t.Errorf("the indexer counts %+v", stats)
	}
	wantStored(t, s, `{service_name="orders"}`, want...)
}

func TestPushCommand(t *testing.T) {
	s := harness.Start(t)
	want := append(slices.Repeat([]string{"again"}, 3), " \xff\x00 ", strings.Repeat("long ", 1<<18), "last")
	file := filepath.Join(t.TempDir(), "saved on Windows.log")
	if err := os.WriteFile(file, []byte("\ufeff"+strings.Join(want, "\r\n")), 0o644); err != nil {
		t.Fatal(err)
	}
	push := s.Command("push", "--app", "mill", "--label", "bay=7", file, "-", file)
	push.Stdin = bytes.NewBufferString("piped\n")
	if r := harness.Run(t, push); r.Code != 0 || !strings.Contains(r.Stderr, "pushed 13 lines") {
		t.Fatalf("%+v", r)
	}
	wantStored(t, s, `{app="mill", bay="7"}`, slices.Concat(want, []string{"piped"}, want)...)

	if r := harness.Run(t, s.Command("push", "--app", "none", file, file+".missing")); r.Code != 2 {
		t.Errorf("a missing file gives %+v", r)
	}
	wantStored(t, s, `{app="none"}`)
}
