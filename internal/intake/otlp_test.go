package intake_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	logs "go.opentelemetry.io/proto/otlp/logs/v1"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/labels"
)

var (
	otlpProto decodeFunc = (*intake.Decoder).OTLPProto
	otlpJSON  decodeFunc = (*intake.Decoder).OTLPJSON
)

// The members are out of their usual order, and the ids are base64, which protojson needs.
const otlpSample = `{"resourceLogs":[{
	"scopeLogs":[{
		"logRecords":[
			{"timeUnixNano":"1000000001","observedTimeUnixNano":2000000000,"severityNumber":"SEVERITY_NUMBER_WARN2",
			 "traceId":"AAAAAAAAAAAAAAAAAAAA/w==","spanId":"AAAAAAAAAAA=","flags":1,"eventName":"e","droppedAttributesCount":3,
			 "body":{"stringValue":"plain"},
			 "attributes":[
				{"key":"host.name","value":{"stringValue":"record"}},
				{"key":"req","value":{"kvlistValue":{"values":[
					{"key":"peer","value":{"kvlistValue":{"values":[{"key":"ip.v4","value":{"intValue":"-7"}}]}}},
					{"key":"f","value":{"doubleValue":3.0}}]}}},
				{"key":"nan","value":{"doubleValue":"NaN"}}, {"key":"unset","value":{}}, {"key":"blob","value":{"bytesValue":"AP8="}}]},
			{"observedTimeUnixNano":"3000000000","severityText":"Notice","body":{"kvlistValue":{"values":[
				{"key":"b","value":{"arrayValue":{"values":[{"boolValue":false},{},{"doubleValue":1e21},{"bytesValue":"AP8="}]}}},
				{"key":"a","value":{"kvlistValue":{"values":[{"key":"<","value":{"stringValue":"\"&"}}]}}}]}}}],
		"scope":{"name":"lib","version":"2"}},
		{"logRecords":[{}]}],
	"resource":{"attributes":[{"key":"host.name","value":{"stringValue":"oak"}},{"key":"service.name","value":{"stringValue":"web"}}]}}]}`

func otlpSampleProto(t testing.TB) string {
	var data logs.LogsData
	if err := protojson.Unmarshal([]byte(otlpSample), &data); err != nil {
		t.Fatal(err)
	}
	return marshal(t, proto.Marshal, &data)
}

func TestOTLP(t *testing.T) {
	want := []string{
		"service_name=web | 1970-01-01T00:00:01.000000001Z | plain | blob=AP8= detected_level=warn dropped_attributes_count=3 event_name=e " +
			"flags=1 host_name=record nan=NaN observed_timestamp=2000000000 req_f=3 req_peer_ip_v4=-7 scope_name=lib scope_version=2 " +
			"severity_number=14 trace_id=000000000000000000000000000000ff",
		`service_name=web | 1970-01-01T00:00:03Z | {"a":{"<":"\"&"},"b":[false,null,1e+21,"AP8="]} | ` +
			"detected_level=Notice host_name=oak scope_name=lib scope_version=2 severity_text=Notice",
		"service_name=web | now |  | host_name=oak",
	}
	wantRows(t, otlpProto, otlpSampleProto(t), want...)
	wantRows(t, otlpJSON, otlpSample, want...)
	wantRows(t, otlpJSON, strings.Replace(otlpSample, "AAAAAAAAAAAAAAAAAAAA/w==", "000000000000000000000000000000FF", 1), want...)
}

func otlpRecords(records ...string) string { return field(1, field(2, records...)) }

func TestOTLPOddInput(t *testing.T) {
	wantRows(t, otlpProto, "")
	wantRows(t, otlpProto, otlpRecords(field(2, field(5, field(1, "\xff")))), " | now | \xff | ")
	wantRefusal(t, otlpProto, otlpRecords(field(2), field(2, "\x09"+strings.Repeat("\xff", 8))), 1, "record 2: the time 18446744073709551615")
	wantFailure(t, otlpJSON, `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"traceId":"xyz"}]}]}]}`, `logRecords[0].traceId: "xyz" is not an id`)
	value := field(1, "leaf")
	for range 200 {
		value = field(6, field(1, field(1, "k"), field(2, value)))
	}
	wantFailure(t, otlpProto, otlpRecords(field(2, field(5, value))), "record 1: a value is nested more than 100 deep")
	wantFailure(t, otlpProto, otlpRecords(field(2, field(6, field(2, value)))), "record 1: a value is nested more than 100 deep")
}

type discard struct{}

func (discard) Stream(labels.Set)     {}
func (discard) Add(entry.Entry) error { return nil }

func TestInheritedAttributesCannotExpandWithoutLimit(t *testing.T) {
	resource := field(1, field(1, field(1, "big"), field(2, field(1, strings.Repeat("x", 1<<20)))))
	for _, scopes := range []string{field(2, strings.Repeat(field(2), 100_000)), strings.Repeat(field(2), 100_000)} {
		var d intake.Decoder
		d.Reset(discard{}, now)
		if err := d.OTLPProto([]byte(field(1, resource, scopes))); fault.KindOf(err) != fault.TooLarge {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzOTLPProto(f *testing.F) { fuzz(f, otlpProto, otlpSampleProto(f)) }
func FuzzOTLPJSON(f *testing.F)  { fuzz(f, otlpJSON, otlpSample) }
