package httpapi

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/stamp"
	"github.com/kerflog/kerf/services/federator/internal/read"
	"github.com/kerflog/kerf/services/federator/internal/readtest"
	"github.com/kerflog/kerf/services/federator/internal/tail"
)

var web = labels.FromStrings("app", "web", "env", "prod")

func fixture() *readtest.Store {
	store := readtest.New()
	store.Push(web, entry.Entry{Time: 10e9, Line: "n=1"}, entry.Entry{Time: 70e9, Line: "n=22", Metadata: labels.FromStrings("id", "x")})
	store.Push(labels.FromStrings("app", "db"), entry.Entry{Time: 20e9, Line: "\x1b\xff"})
	return store
}

func newMux(scanner scan.Scanner, feed tail.Feed) *http.ServeMux {
	mux := http.NewServeMux()
	for _, r := range Routes(read.New(scanner, nil), tail.New(tail.Config{MaxTails: 1, MaxLag: time.Minute}, scanner, feed, nil)) {
		mux.Handle(r.Pattern, r.Handler)
	}
	return mux
}

// request spells "path name=value name=value" as a GET over the fixture's range.
func request(spec string) *http.Request {
	words := strings.Fields(spec)
	form := url.Values{"start": {"0"}, "end": {"120"}}
	for _, word := range words[1:] {
		name, value, _ := strings.Cut(word, "=")
		form.Set(name, value)
	}
	if !strings.HasPrefix(words[0], "/") {
		words[0] = lokiPrefix + words[0]
	}
	return httptest.NewRequest(http.MethodGet, words[0]+"?"+form.Encode(), nil)
}

func call(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

var envelope = regexp.MustCompile(`^\{"status":"success","data":(?:\{"resultType":(.*),"stats":.*|(.*)\})$`)

func TestAnswers(t *testing.T) {
	mux := newMux(fixture(), nil)
	for spec, want := range map[string]string{
		`query_range query={app="web"} limit=1`:                                   `"streams","result":[{"stream":{"app":"web","env":"prod","id":"x"},"values":[["70000000000","n=22"]]}]`,
		`query_range query={app=~".+"} direction=FORWARD limit=1`:                 `"streams","result":[{"stream":{"app":"web","env":"prod"},"values":[["10000000000","n=1"]]}]`,
		`query_range query={app="db"} limit=9223372036854775807`:                  `"streams","result":[{"stream":{"app":"db"},"values":[["20000000000","\u001b�"]]}]`,
		`query_range query={app="none"} limit= step=`:                             `"streams","result":[]`,
		`query_range query=sum(count_over_time({app=~".+"}[1m])) step=60 start=5`: `"matrix","result":[{"metric":{},"values":[[60,"2"],[120,"1"]]}]`,
		`query query=count_over_time({app="db"}[1m]) time=60.5`:                   `"vector","result":[{"metric":{"app":"db"},"value":[60.5,"1"]}]`,
		`query query=1/4 time=1970-01-01T01:00:07+01:00`:                          `"scalar","result":[7,"0.25"]`,
		`labels`:                                   `["app","env"]`,
		`labels end=10`:                            `[]`,
		`label/app/values`:                         `["db","web"]`,
		`series match[]={app="db"}`:                `[{"app":"db"}]`,
		`series`:                                   `[{"app":"db"},{"app":"web","env":"prod"}]`,
		`index/stats query={app=~".+"}`:            `{"bytes":9,"chunks":0,"entries":3,"streams":2}`,
		`index/volume query={app=~".+"}`:           `"vector","result":[{"metric":{"app":"web"},"value":[120,"7"]},{"metric":{"app":"db"},"value":[120,"2"]}]`,
		`index/volume query={} limit=1`:            `"vector","result":[{"metric":{"app":"web","env":"prod"},"value":[120,"7"]}]`,
		`index/volume query={id!="y"}`:             `"vector","result":[{"metric":{},"value":[120,"9"]}]`,
		`detected_labels`:                          `{"detectedLabels":[{"label":"app","cardinality":2},{"label":"env","cardinality":1}]}`,
		`detected_fields query={app="x"}`:          `{}`,
		`index/volume query={} aggregateBy=labels`: `"vector","result":[{"metric":{"app":""},"value":[120,"9"]},{"metric":{"env":""},"value":[120,"7"]}]`,
		`index/volume_range query={} targetLabels=env step=1m`:    `"matrix","result":[{"metric":{"env":"prod"},"values":[[60,"3"],[120,"4"]]}]`,
		`detected_fields query={app="web"} limit=1`:               `{"fields":[{"label":"n","type":"int","cardinality":2,"parsers":["logfmt"]}],"limit":1}`,
		`detected_field/n/values query={app="web"} line_limit=1`:  `{"values":["22"],"limit":1000}`,
		`patterns query={app="web"} step=60 limit=1`:              `[{"pattern":"n=1","level":"","samples":[[0,1]]}]`,
		`format_query query={a=~"b"}|json`:                        `"{a=~\"b\"} | json"`,
		`/export query={app=~".+"} format=text direction=forward`: "n=1\n\x1b\xff\nn=22\n",
		`/export query={app="db"}`:                                `{"time":"1970-01-01T00:00:20Z","line":"\u001b�","lineBytes":"G/8=","labels":{"app":"db"}}` + "\n",
	} {
		get := request(spec)
		post := httptest.NewRequest(http.MethodPost, get.URL.Path, strings.NewReader(get.URL.RawQuery))
		post.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		for _, r := range []*http.Request{get, post} {
			w := call(mux, r)
			if strings.HasPrefix(w.Header().Get("Content-Type"), "application/json") && !json.Valid(w.Body.Bytes()) {
				t.Errorf("%s: invalid JSON: %s", spec, w.Body)
			}
			if got := envelope.ReplaceAllString(w.Body.String(), "$1$2"); got != want || w.Code != http.StatusOK {
				t.Errorf("%s %s: %d\n got %s\nwant %s", r.Method, spec, w.Code, got, want)
			}
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	mux := newMux(fixture(), nil)
	for spec, want := range map[string]string{
		`query_range`:                             "query parameter is missing",
		`query_range query={a="b"} limit=0`:       "limit",
		`query_range query={a="b"} direction=up`:  "backward or forward",
		`query_range query={a="b"} start=121`:     "before start",
		`query_range query={a="b"} end=tomorrow`:  `end: "tomorrow"`,
		`query_range query={a="b"} step=0`:        "step",
		`query query={a="b"}`:                     "log query",
		`index/volume query={} aggregateBy=sizes`: "series or labels",
		`format_query query={`:                    `{"status":"invalid-query","error":"`,
		`tail query={a="b"} delay_for=6`:          "delay_for",
		`tail query={a="b"} cursor=!`:             "cursor",
		`/export query={a="b"} format=xml`:        "jsonl or text",
	} {
		if w := call(mux, request(spec)); w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), want) {
			t.Errorf("%s: got %d %s", spec, w.Code, w.Body)
		}
	}
}

func TestHeaders(t *testing.T) {
	store, noCache := fixture(), false
	store.Push(labels.FromStrings("app", "big"), entry.Entry{Time: 1, Line: strings.Repeat("x", gzipMinBytes)})
	mux := newMux(scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
		noCache = req.GetNoCache()
		return store.Scan(ctx, req, emit)
	}), nil)
	with := func(spec, name, value string) *httptest.ResponseRecorder {
		r := request(spec)
		r.Header.Set(name, value)
		return call(mux, r)
	}

	const small, large = `query_range query={app="web"}|logfmt limit=1`, `query_range query={app="big"}`
	want := `"encodingFlags":["categorize-labels"],"result":[{"stream":{"app":"web","env":"prod"},"values":[["70000000000","n=22",{"structuredMetadata":{"id":"x"},"parsed":{"n":"22"}}]]}],"stats"`
	if w := with(small, "X-Loki-Response-Encoding-Flags", "categorize-labels"); !strings.Contains(w.Body.String(), want) || noCache {
		t.Errorf("categorized: %s", w.Body)
	}
	if with(small, "Cache-Control", "max-age=0, No-Cache"); !noCache {
		t.Error("Cache-Control did not reach the scan")
	}
	for _, plain := range [][2]string{{small, "gzip"}, {large, ""}, {large, "br, gzip;q=0"}} {
		if w := with(plain[0], "Accept-Encoding", plain[1]); !json.Valid(w.Body.Bytes()) {
			t.Errorf("%q was compressed", plain)
		}
	}
	unzipped, err := gzip.NewReader(with(large, "Accept-Encoding", "br, gzip;q=0.5").Body)
	if err != nil {
		t.Fatal(err)
	}
	if body, err := io.ReadAll(unzipped); err != nil || !json.Valid(body) {
		t.Errorf("the compressed answer is broken: %v", err)
	}
}

func TestAFailedExportCannotPassForWhole(t *testing.T) {
	server := httptest.NewServer(newMux(scan.Func(func(_ context.Context, _ *scanv1.ScanRequest, emit scan.Emit) error {
		if err := emit(&scanv1.ScanResponse{Rows: []*scanv1.Row{{Line: make([]byte, 2*spillBytes)}}}); err != nil {
			return err
		}
		return fault.Unavailable.Errorf("a node is down")
	}), nil))
	defer server.Close()
	resp, err := server.Client().Get(server.URL + request(`/export query={a="b"} format=text`).URL.String())
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); err == nil || !strings.HasSuffix(string(body), "\nerror: a node is down\n") {
		t.Errorf("read %d bytes, then %v", len(body), err)
	}
}

func TestTailOverWebSocket(t *testing.T) {
	store := fixture()
	server := httptest.NewServer(newMux(store, store))
	defer server.Close()
	address := server.URL + request(`tail query={app="web"} limit=1`).URL.String()
	conn, _, err := websocket.Dial(t.Context(), address, nil)
	if err != nil {
		t.Fatal(err)
	}
	store.Push(web, entry.Entry{Time: 1, Line: "late"})
	for _, want := range []string{
		`{"streams":[{"stream":{"app":"web","env":"prod","id":"x"},"values":[["70000000000","n=22"]]}],"cursor":"`,
		`{"streams":[{"stream":{"app":"web","env":"prod"},"values":[["1","late"]]}],"cursor":"`,
	} {
		if _, got, err := conn.Read(t.Context()); !strings.HasPrefix(string(got), want) || !json.Valid(got) {
			t.Fatalf("got %s, %v", got, err)
		}
	}
	if _, resp, _ := websocket.Dial(t.Context(), address, nil); resp.StatusCode != http.StatusTooManyRequests {
		t.Errorf("a tail over the limit got %s", resp.Status)
	}
	if err := conn.Close(websocket.StatusNormalClosure, ""); err != nil {
		t.Errorf("close: %v", err)
	}

	dropped := tail.Batch{Dropped: []tail.Dropped{{Stream: web, Oldest: 5, Entries: 9}}}
	want := `{` + categorizedFlags + `"streams":[],"dropped_entries":[{"labels":{"app":"web","env":"prod"},"timestamp":"5","entries":9}],"cursor":""}`
	if got := appendTailMessage(nil, dropped, true); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestParseTime(t *testing.T) {
	for text, want := range map[string]int64{
		"1700000000": 17e17, "17000000000": 17e9, "1700000000.0016": 17e17 + 2e6, "1970-01-01t00:00:01.5z": 15e8, "1970-01-01T01:00:01 01:00": 1e9,
	} {
		if got, ok := stamp.ParseParam(text); !ok || got.UnixNano() != want {
			t.Errorf("%s: got %v, %v", text, got, ok)
		}
	}
}

func FuzzParameters(f *testing.F) {
	f.Add(`query={app="web"}&start=1.5&end=2027-01-02T00:00:00Z&step=1d&limit=3&interval=1s`)
	f.Add(`query={}&start=-9223372036854775808&end=9999999999&step=9223372036&targetLabels=app`)
	mux := newMux(fixture(), nil)
	f.Fuzz(func(t *testing.T, form string) {
		for _, path := range []string{"series", "index/stats", "index/volume_range", "patterns", "detected_fields"} {
			r := request(path)
			r.URL.RawQuery = form
			if w := call(mux, r); w.Code != http.StatusBadRequest && !json.Valid(w.Body.Bytes()) {
				t.Fatalf("%s: %d %s", path, w.Code, w.Body)
			}
		}
	})
}
