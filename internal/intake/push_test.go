package intake_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/internal/intake"
)

var (
	lokiProto decodeFunc = (*intake.Decoder).LokiProto
	lokiJSON  decodeFunc = (*intake.Decoder).LokiJSON
	pushProto            = withoutKey((*intake.Decoder).PushProto)
	pushJSON             = withoutKey((*intake.Decoder).PushJSON)
)

func withoutKey(f func(*intake.Decoder, []byte) (string, error)) decodeFunc {
	return func(d *intake.Decoder, body []byte) error {
		_, err := f(d, body)
		return err
	}
}

func lokiEntry(seconds int64, line string) string {
	return field(2, field(1, varint(1, seconds), varint(2, 5)), field(2, line))
}

var lokiProtoSample = field(1, lokiEntry(1, "\xff error"), field(1, `{app="a"}`), varint(3, 99)) +
	field(1, field(1, `{level="Loud"}`), field(2, field(2, "undated"), field(3, field(1, "k.1"), field(2, "v"))))

func TestLokiProto(t *testing.T) {
	wantRows(t, lokiProto, lokiProtoSample,
		"app=a service_name=a | 1970-01-01T00:00:01.000000005Z | \xff error | detected_level=error",
		"level=Loud | now | undated | detected_level=Loud k_1=v")
	wantRefusal(t, lokiProto, field(1, lokiEntry(1, "a"), lokiEntry(1<<40, "b")), 1, "stream 1, entry 2: the time, 1099511627776 seconds")
	wantFailure(t, lokiProto, lokiProtoSample[:len(lokiProtoSample)-1], "cut-off protobuf")
	wantFailure(t, lokiProto, field(1, field(2, "\x12\x09x")), "stream 1, entry 1: malformed")
}

func TestLabelStrings(t *testing.T) {
	for text, want := range map[string]string{
		``:                       "",
		`{}`:                     "",
		` { b = "2" , a="1", } `: "a=1 b=2",
		`{a="x}, \"y\"={\\\n\u00e9\xff` + "\xfe\"}": "a=x}, \"y\"={\\\né\xff\xfe",
		"{a=`\\`, b='c'}":          `a=\ b=c`,
		`{k8s.pod="p", "x-y"="q"}`: "k8s_pod=p x_y=q",
	} {
		wantRows(t, lokiProto, field(1, field(1, text), field(2)), want+" | now |  | ")
	}
	for _, text := range []string{`a="1"`, `{a=~"1"}`, `{a!="1"}`, `{a=1}`, `{a="1" b="2"}`, `{a="\q"}`, `{a="1}`, `{="1"}`, `{,}`} {
		wantRefusal(t, lokiProto, field(1, field(2))+field(1, field(1, text), field(2)), 1, "stream 2, entry 1: the labels")
	}
}

const lokiJSONSample = "\ufeff" + `{"note":[1], "streams":[
	{"values":[["1736467100000000001","caf\u00e9 \ud83c\udf32",{"n":1.50,"no":null,"o":{"a":true}}]], "stream":{"a.b":"c","n":7}},
	{"stream":null, "values":[[1736467100000000002,{"a":1}], [1736467100,"s"], ["1736467100123","ms"], ["2025-01-01T00:00:00Z","text"], ["5","ns"]]}]}`

func TestLokiJSON(t *testing.T) {
	wantRows(t, lokiJSON, lokiJSONSample,
		`a_b=c n=7 | 2025-01-09T23:58:20.000000001Z | café 🌲 | n=1.50 o={"a":true}`,
		` | 2025-01-09T23:58:20.000000002Z | {"a":1} | `,
		` | 2025-01-09T23:58:20Z | s | `,
		` | 2025-01-09T23:58:20.123Z | ms | `,
		` | 2025-01-01T00:00:00Z | text | `,
		` | 1970-01-01T00:00:00.000000005Z | ns | `)
	wantRefusal(t, lokiJSON, `{"streams":[{"values":[["noon","a"],["1"],["1","c"]]}]}`, 1,
		`stream 1, entry 1: the time "noon" is not a timestamp; stream 1, entry 2: it has no line`)
	for body, want := range map[string]string{
		``: "cut off",
		`{"streams":[{"stream":{},"values":[["1","cut`: "stream 1: entry 1: the JSON is cut off",
		`sawdust`:                       "malformed JSON",
		`{"streams":"none"}`:            "a JSON string stands where an array belongs",
		`{"streams":[]} {"streams":[]}`: "more text follows",
		`{"message":"hello"}`:           `no "streams"`,
		`{"streams":[{"entries":[]}]}`:  "retired push format",
	} {
		wantFailure(t, lokiJSON, body, want)
	}
}

var pushSample = &ingestv1.PushRequest{IdempotencyKey: "k-1", Streams: []*ingestv1.Stream{{
	Labels: map[string]string{"app": "web", "a.b": "c"},
	Entries: []*ingestv1.Entry{
		{Time: timestamppb.New(time.Unix(-1, 5)), Line: strings.Repeat("é", 70), Metadata: map[string]string{"level": "ERR"}},
		{LineBytes: []byte("\xff\xfe")},
	},
}}}

func marshal(t testing.TB, f func(proto.Message) ([]byte, error), m proto.Message) string {
	body, err := f(m)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func TestPushAgreesWithGeneratedCode(t *testing.T) {
	for body, read := range map[string]func(*intake.Decoder, []byte) (string, error){
		marshal(t, proto.Marshal, pushSample):     (*intake.Decoder).PushProto,
		marshal(t, protojson.Marshal, pushSample): (*intake.Decoder).PushJSON,
		marshal(t, protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}.Marshal, pushSample): (*intake.Decoder).PushJSON,
	} {
		var key string
		wantRows(t, func(d *intake.Decoder, body []byte) (err error) { key, err = read(d, body); return err }, body,
			"a_b=c app=web service_name=web | 1969-12-31T23:59:59.000000005Z | "+strings.Repeat("é", 70)+" | detected_level=error level=ERR",
			"a_b=c app=web service_name=web | now | \xff\xfe | ")
		if key != "k-1" {
			t.Errorf("the key is %q", key)
		}
	}
	wantFailure(t, pushJSON, `{"streams":[{"entries":[{},{"time":"noon"}]}]}`, `streams[0].entries[1].time: "noon" is not a timestamp`)
}

func FuzzLokiProto(f *testing.F) {
	fuzz(f, lokiProto, lokiProtoSample, field(1, field(1, `{a="\u00e9", "b"='c',}`), field(2)))
}
func FuzzLokiJSON(f *testing.F)  { fuzz(f, lokiJSON, lokiJSONSample) }
func FuzzPushProto(f *testing.F) { fuzz(f, pushProto, marshal(f, proto.Marshal, pushSample)) }
func FuzzPushJSON(f *testing.F)  { fuzz(f, pushJSON, marshal(f, protojson.Marshal, pushSample)) }
