package rpcapi

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/federator/internal/read"
	"github.com/kerflog/kerf/services/federator/internal/readtest"
)

// post calls a unary method as curl would, on data that is not UTF-8 anywhere.
func post(method, fields string) *httptest.ResponseRecorder {
	store := readtest.New()
	store.Push(labels.FromStrings(labels.App, "w\xff"), entry.Entry{Time: 1e9, Line: "k=\xfe", Metadata: labels.FromStrings("m", "\xfd")}, entry.Entry{Time: 2e9, Line: "k=2"})
	r := httptest.NewRequest(http.MethodPost, "/kerf.query.v1.QueryService/"+method, strings.NewReader("{"+fields+"}"))
	r.Header.Set("Content-Type", "application/json")
	w := httptest.NewRecorder()
	Routes(read.New(store, nil), nil)[0].Handler.ServeHTTP(w, r)
	return w
}

// clearVarying removes the fields that differ from run to run, or are opaque.
func clearVarying(m protoreflect.Message) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch name := field.Name(); {
		case name == "stats" || name == "cursor" || name == "start" || name == "end":
			m.Clear(field)
		case field.IsList() && field.Message() != nil:
			for i := range value.List().Len() {
				clearVarying(value.List().Get(i).Message())
			}
		}
		return true
	})
}

func TestUnaryCalls(t *testing.T) {
	const (
		span = `"since":"1m","end":"1970-01-01T00:01:00Z"`
		all  = span + `,"query":"{service_name=~\".+\"}"`
		app  = `"labels":{"service_name":"w�"}`
	)
	for _, c := range []struct{ method, request, want string }{
		{"Query", all + `,"forward":true`, `"type":"RESULT_TYPE_LOGS","entries":[
			{"time":"1970-01-01T00:00:01Z","line":"k=�","lineBytes":"az3+",` + app + `,"metadata":{"m":"�"}},
			{"time":"1970-01-01T00:00:02Z","line":"k=2",` + app + `}]`},
		{"Query", span + `,"query":"sum by (m) (count_over_time({service_name=~\".+\"} != \"2\" [1m]))","step":"1m"`,
			`"type":"RESULT_TYPE_METRICS","step":"60s","series":[{"labels":{"m":"�"},"points":[{"time":"1970-01-01T00:01:00Z","value":1}]}]`},
		{"Query", span + `,"query":"1+2","instant":true`, `"type":"RESULT_TYPE_METRICS","series":[{"points":[{"time":"1970-01-01T00:01:00Z","value":3}]}]`},
		{"Explain", `"request":{` + span + `,"query":"{service_name=~\".+\"}|logfmt"}`,
			`"query":"{service_name=~\".+\"} | logfmt","results":2,"scans":[{"selector":"{service_name=~\".+\"}","stages":[{"stage":"| logfmt"}]}]`},
		{"Labels", span, `"names":["service_name"]`},
		{"LabelValues", all + `,"name":"service_name"`, `"values":["w�"]`},
		{"Series", all, `"streams":[{` + app + `}]`},
		{"Volume", span, `"volumes":[{` + app + `,"lines":2,"lineBytes":6}]`},
		{"Patterns", all + `,"step":"1m","limit":1`, `"patterns":[{"pattern":"k=2","lines":1,"points":[{"time":"1970-01-01T00:00:00Z","value":1}]}]`},
		{"Fields", all + `,"sample":1`,
			`"lines":1,"fields":[{"name":"k","type":"FIELD_TYPE_INT","parsers":["logfmt"],"lines":1,"cardinality":1,"topValues":[{"value":"2","lines":1}]}]`},
	} {
		w := post(c.method, c.request)
		output := queryv1.File_kerf_query_v1_query_proto.Services().Get(0).Methods().ByName(protoreflect.Name(c.method)).Output()
		got, want := dynamicpb.NewMessage(output), dynamicpb.NewMessage(output)
		if err := protojson.Unmarshal([]byte("{"+c.want+"}"), want); err != nil {
			t.Fatal(err)
		}
		err := protojson.Unmarshal(w.Body.Bytes(), got)
		if clearVarying(got); err != nil || !proto.Equal(got, want) {
			t.Errorf("%s {%s}: got %s", c.method, c.request, w.Body)
		}
	}
}

func TestRefusalsAreInvalidArgument(t *testing.T) {
	for _, c := range [][3]string{
		{"Query", `"query":"{"`, "line 1"},
		{"Query", `"query":"{a=\"b\"}","limit":-1`, "limit"},
		{"Query", `"query":"{a=\"b\"}","since":"a while"`, "since"},
		{"Query", `"query":"{a=\"b\"}","cursor":"AAAA"`, "cursor"},
		{"Context", ``, "cursor"},
		{"Fields", `"query":"{a=\"b\"}","top":-1`, "top"},
	} {
		if body := post(c[0], c[1]).Body.String(); !strings.Contains(body, "invalid_argument") || !strings.Contains(body, c[2]) {
			t.Errorf("%s {%s}: got %s", c[0], c[1], body)
		}
	}
}
