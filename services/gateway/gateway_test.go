package gateway_test

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"go.opentelemetry.io/otel/metric/noop"

	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/gateway"
)

// partitions is a journal and its reader in one: it keeps the lines of each batch that it has not seen.
type partitions struct {
	before func() error // may be nil

	mu    sync.Mutex
	seen  map[[16]byte]bool
	lines []string
}

func (*partitions) Partitions() int { return 4 }

func (p *partitions) Append(_ context.Context, records []journal.Record) ([]int64, error) {
	if p.before != nil {
		if err := p.before(); err != nil {
			return nil, err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, record := range records {
		b, err := new(batch.Decoder).Decode(bytes.Clone(record.Value))
		if err != nil {
			return nil, err
		}
		for _, entries := range b.Streams() {
			for i := 0; i < len(entries) && !p.seen[b.ID]; i++ {
				p.lines = append(p.lines, entries[i].Line)
			}
		}
		p.seen[b.ID] = true
	}
	return make([]int64, len(records)), nil
}

type fixture struct {
	t testing.TB
	http.Handler
	journal *partitions
}

// retention refuses the line "old" and throttles at the line "loud".
type retention struct{}

func (retention) Admit(_ string, _ labels.Set, e entry.Entry) error {
	switch e.Line {
	case "old":
		return fault.Invalid.Errorf("past retention")
	case "loud":
		return fault.Throttled.Errorf("over quota")
	}
	return nil
}

func handler(t testing.TB, cfg gateway.Config, deps gateway.Deps) http.Handler {
	cfg.AppPartitions, cfg.ElasticVersion = 2, "9.2.0"
	deps.Logger, deps.Meter = slog.New(slog.DiscardHandler), noop.Meter{}
	g, err := gateway.New(cfg, deps)
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	for _, r := range g.Routes() {
		if !strings.Contains(r.Pattern, "{index}") { // these need the server's router
			mux.Handle(r.Pattern, r.Handler)
		}
	}
	return mux
}

func start(t testing.TB) fixture {
	j := &partitions{seen: map[[16]byte]bool{}}
	return fixture{t, handler(t, gateway.Config{MaxPushMiB: 4, MaxInFlightMiB: 4}, gateway.Deps{Journal: j, Admission: retention{}}), j}
}

// post sends a body with headers given as alternating names and values.
func (f fixture) post(path, contentType, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	r.Header.Set("Content-Type", contentType)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	return w
}

func (f fixture) want(w *httptest.ResponseRecorder, status int, text string) {
	f.t.Helper()
	if w.Code != status || !strings.Contains(w.Body.String(), text) {
		f.t.Errorf("got %d %.300q, want %d with %q", w.Code, w.Body, status, text)
	}
	if hinted := w.Header().Get("Retry-After") != ""; hinted != (status == 429 || status == 503) {
		f.t.Errorf("status %d has a retry hint: %t", status, hinted)
	}
}

func (f fixture) wantLines(want ...string) {
	f.t.Helper()
	if !slices.Equal(f.journal.lines, want) {
		f.t.Errorf("stored %.100q, want %.100q", f.journal.lines, want)
	}
}

const (
	jsonType = "application/json"
	lokiPath = "/loki/api/v1/push"
	pushPath = "/kerf.ingest.v1.IngestService/Push"
)

// jsonProtocols spells a request of dated lines for each endpoint that takes JSON.
var jsonProtocols = map[string]func(lines ...string) string{
	lokiPath: func(lines ...string) string {
		return `{"streams":[{"stream":{"app":"a"},"values":[` + each(`["1711383072000000000","%"]`, ",", lines) + `]}]}`
	},
	"/v1/logs": func(lines ...string) string {
		return `{"resourceLogs":[{"scopeLogs":[{"logRecords":[` + each(`{"timeUnixNano":1,"body":{"stringValue":"%"}}`, ",", lines) + `]}]}]}`
	},
	pushPath: func(lines ...string) string {
		return `{"streams":[{"entries":[` + each(`{"time":"2024-03-25T16:11:12Z","line":"%"}`, ",", lines) + `]}]}`
	},
	"/ingest/jsonl?message_field=m": func(lines ...string) string { return each(`{"ts":1711383072,"m":"%"}`, "\n", lines) },
	"/_bulk?_msg_field=m": func(lines ...string) string {
		return each(`{"create":{}}`+"\n"+`{"ts":1711383072,"m":"%"}`, "\n", lines)
	},
}

func each(template, separator string, lines []string) string {
	items := make([]string, len(lines))
	for i, line := range lines {
		items[i] = strings.Replace(template, "%", line, 1)
	}
	return strings.Join(items, separator)
}

func successOf(path string) int {
	if path == lokiPath {
		return http.StatusNoContent
	}
	return http.StatusOK
}

func TestFieldCaseI6_RepeatsAreKeptAndRetriesDropped(t *testing.T) {
	for path, spell := range jsonProtocols {
		f, body := start(t), spell("auth failure", "auth failure", "auth failure")
		f.want(f.post(path, jsonType, body), successOf(path), "")
		f.want(f.post(path, jsonType, compress(t, "gzip", body), "Content-Encoding", "gzip"), successOf(path), "")
		f.wantLines("auth failure", "auth failure", "auth failure")
	}
}

func TestWhatMakesARequestARetry(t *testing.T) {
	f := start(t)
	const dated = `{"ts":1711383072}`
	for range 2 {
		f.want(f.post("/ingest/jsonl", "text/plain", "undated"), 200, `{"accepted":1,"refused":0,"undated":1}`)
		f.post("/ingest/jsonl", "text/plain", "named", "Idempotency-Key", "1")
		f.post(pushPath, jsonType, `{"streams":[{"entries":[{"line":"keyed"}]}],"idempotencyKey":"2"}`)
		f.post("/ingest/jsonl?app=a", jsonType, dated)
		f.post("/ingest/jsonl?app=b", jsonType, dated)
	}
	f.wantLines("undated", "named", "keyed", dated, dated, "undated")
}

func TestPartialRefusalFollowsEachProtocol(t *testing.T) {
	for path, want := range map[string]struct {
		status int
		text   string
	}{
		lokiPath:                        {400, "refused 1 of 3 entries and kept the rest: stream 1, entry 2: past retention"},
		"/v1/logs":                      {200, "record 2: past retention"},
		pushPath:                        {200, "stream 1, entry 2: past retention"},
		"/ingest/jsonl?message_field=m": {400, `{"accepted":2,"refused":1,"undated":0,"reasons":["line 2: past retention"]}`},
		"/_bulk?_msg_field=m": {200, `"errors":true,"items":[{"create":{"status":201,"result":"created"}},` +
			`{"create":{"status":400,"error":{"type":"illegal_argument_exception","reason":"past retention"}}},{"create":{"status":201,`},
	} {
		f := start(t)
		f.want(f.post(path, jsonType, jsonProtocols[path]("a", "old", "b")), want.status, want.text)
		f.wantLines("a", "b")
	}
}

func TestFailuresStoreNothingAndSayWhetherToRetry(t *testing.T) {
	for path, spell := range jsonProtocols {
		f := start(t)
		f.want(f.post(path, jsonType, spell("a", "loud")), 429, "over quota")
		f.want(f.post(path, jsonType, spell("a"), "Content-Encoding", "gzip"), 400, "not valid gzip")
		f.want(f.post(path, jsonType, spell("a"), "Content-Encoding", "origami"), 400, "is not one of gzip")
		f.journal.before = func() error { return errors.New("dial secret-host") }
		f.want(f.post(path, jsonType, spell("a")), 503, "the server cannot take entries now")
		f.wantLines()
	}
}

var encodings = []string{"gzip", "zstd", "snappy", "deflate", "lz4", "zlib deflate", "framed snappy"}

// compress uses an encoding, whose last word is its name in a header.
func compress(t testing.TB, encoding, text string) string {
	var out bytes.Buffer
	var w io.WriteCloser
	var err error
	switch encoding {
	case "snappy":
		return string(snappy.Encode(nil, []byte(text)))
	case "gzip":
		w = gzip.NewWriter(&out)
	case "zstd":
		w, err = zstd.NewWriter(&out)
	case "deflate":
		w, err = flate.NewWriter(&out, flate.BestSpeed)
	case "lz4":
		w = lz4.NewWriter(&out)
	case "zlib deflate":
		w = zlib.NewWriter(&out)
	case "framed snappy":
		w = snappy.NewBufferedWriter(&out)
	}
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	if err != nil || w.Close() != nil {
		t.Fatalf("compress with %s: %v", encoding, err)
	}
	return out.String()
}

func TestEncodingsAreLimitedAfterDecompression(t *testing.T) {
	line := strings.Repeat("x", 1<<20)
	for _, encoding := range encodings {
		f, name := start(t), encoding[strings.LastIndex(encoding, " ")+1:]
		fits := compress(t, encoding, jsonProtocols[lokiPath](line))
		f.want(f.post(lokiPath, jsonType, fits[:len(fits)/2], "Content-Encoding", name), 400, "")
		f.want(f.post(lokiPath, jsonType, fits, "Content-Encoding", name), 204, "")
		bomb := compress(t, encoding, jsonProtocols[lokiPath](line, line, line, line))
		f.want(f.post(lokiPath, jsonType, bomb, "Content-Encoding", name), 413, "larger than 4 MiB")
		f.wantLines(line)
	}
}

func TestLokiContentTypes(t *testing.T) {
	f, spell := start(t), jsonProtocols[lokiPath]
	f.want(f.post(lokiPath, "", spell("untyped")), 204, "")
	f.want(f.post(lokiPath, "Application/JSON; charset=utf-8", spell("declared"), "Content-Encoding", "snappy"), 204, "")
	f.want(f.post(lokiPath, "application/x-www-form-urlencoded", spell("curl -d")), 400, "set Content-Type: application/json")
	block := compress(t, "snappy", "\x0a\x07\x12\x05\x12\x03abc")
	f.want(f.post(lokiPath, "application/x-protobuf", compress(t, "gzip", block), "Content-Encoding", "gzip"), 204, "")
	f.wantLines("untyped", "declared", "abc")
}

func TestBytesInFlightAreBounded(t *testing.T) {
	f := start(t)
	arrived, release := make(chan struct{}), make(chan struct{})
	f.journal.before = sync.OnceValue(func() error { close(arrived); <-release; return nil })
	line := strings.Repeat("x", 3<<20)
	var first sync.WaitGroup
	first.Go(func() { f.want(f.post("/ingest/jsonl", "text/plain", line), 200, "") })
	<-arrived
	for path, spell := range jsonProtocols {
		f.want(f.post(path, jsonType, spell(line)), 503, "too many pushes are in progress")
	}
	close(release)
	first.Wait()
	f.want(f.post("/ingest/jsonl", "text/plain", line), 200, "")
	f.wantLines(line, line)
}

func TestBadParametersAreExplained(t *testing.T) {
	f := start(t)
	for query, want := range map[string]string{
		"label=x": "name=value", "date_order=ymd": "neither dmy nor mdy", "time_zone=Mars": "time zone", "keep_blank=maybe": "true or false", "app=%zz": "parameters",
	} {
		f.want(f.post("/ingest/jsonl?"+query, "text/plain", "x"), 400, want)
	}
	f.wantLines()
}

func TestRootTellsClientsTheVersion(t *testing.T) {
	f, w := start(t), httptest.NewRecorder()
	f.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	f.want(w, 200, `"number":"9.2.0"`)
}

func TestSyslogStaysOnLoopbackUnlessAllowed(t *testing.T) {
	for addr, loopback := range map[string]bool{"127.0.0.1:5514": true, "[::1]:5514": true, "localhost:5514": true, ":5514": false, "0.0.0.0:5514": false} {
		cfg := gateway.SyslogConfig{UDP: addr, Tenant: "default"}
		if err := cfg.Validate(); (err == nil) != loopback {
			t.Errorf("%s: %v", addr, err)
		}
		if cfg.AllowRemote = true; cfg.Validate() != nil {
			t.Errorf("%s is refused though allowed", addr)
		}
	}
}

func FuzzRequestBodies(f *testing.F) {
	for i, encoding := range encodings {
		f.Add(uint8(i), compress(f, encoding, jsonProtocols[lokiPath]("a")))
	}
	f.Add(uint8(0), "\x00\x00\x00\x00\x02\x0a\x00")
	f.Fuzz(func(t *testing.T, choice uint8, body string) {
		s, name := start(t), encodings[int(choice)%5]
		if w := s.post(lokiPath, jsonType, body, "Content-Encoding", name); w.Code >= 500 {
			t.Errorf("got %d %s", w.Code, w.Body)
		}
		if w := s.post(pushPath, "application/grpc-web", body, "Grpc-Encoding", name); w.Header().Get("Grpc-Status") == "13" {
			t.Errorf("got %v", w.Header())
		}
	})
}
