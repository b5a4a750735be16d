package intake_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/labels"
)

var now = time.Date(2025, 1, 10, 0, 0, 0, 0, time.UTC).UnixNano()

// A decodeFunc is one of the Decoder's methods.
type decodeFunc func(d *intake.Decoder, body []byte) error

// recorder spells each entry as "labels | time | line | metadata", leaving out
// the unknown app and level. It checks that every set is well formed.
type recorder struct {
	t      testing.TB
	stream labels.Set
	rows   []string
}

func (r *recorder) Stream(stream labels.Set) { r.stream = stream }

func (r *recorder) Add(e entry.Entry) error {
	when := time.Unix(0, e.Time).UTC().Format(time.RFC3339Nano)
	if e.Time == now {
		when = "now"
	}
	r.rows = append(r.rows, fmt.Sprintf("%s | %s | %s | %s",
		r.spell(r.stream, labels.App, intake.UnknownApp), when, e.Line, r.spell(e.Metadata, labels.Level, "unknown")))
	return nil
}

func (r *recorder) spell(set labels.Set, required, usual string) string {
	if _, err := labels.Decode(set.Bytes()); err != nil || set.Get(required) == "" {
		r.t.Errorf("%s is malformed or lacks %s", set, required)
	}
	var pairs []string
	for name, value := range set.All() {
		if name != required || value != usual {
			pairs = append(pairs, name+"="+value)
		}
	}
	return strings.Join(pairs, " ")
}

// decode reads a body twice with one decoder, which must give the same both times.
func decode(t testing.TB, f decodeFunc, body string) (rows []string, report intake.Report, err error) {
	t.Helper()
	var d intake.Decoder
	for attempt := range 2 {
		r := recorder{t: t}
		d.Reset(&r, now)
		err = f(&d, []byte(body))
		if attempt > 0 && !slices.Equal(rows, r.rows) {
			t.Errorf("a reused decoder gives %q after %q", r.rows, rows)
		}
		rows, report = r.rows, d.Report()
	}
	if kind := fault.KindOf(err); err != nil && kind != fault.Invalid && kind != fault.TooLarge {
		t.Errorf("%v is not marked as the sender's fault", err)
	}
	if report.Accepted != len(rows) {
		t.Errorf("%d entries are reported as %+v", len(rows), report)
	}
	return rows, report, err
}

func wantRows(t *testing.T, f decodeFunc, body string, want ...string) {
	t.Helper()
	rows, report, err := decode(t, f, body)
	if err != nil || report.Refused > 0 || !slices.Equal(rows, want) {
		t.Errorf("%.300q gives %v, %v and\n%q, want\n%q", body, err, report.Err(), rows, want)
	}
}

func wantRefusal(t *testing.T, f decodeFunc, body string, accepted int, want string) {
	t.Helper()
	_, report, err := decode(t, f, body)
	if err != nil || report.Accepted != accepted || !strings.Contains(fmt.Sprint(report.Err()), want) {
		t.Errorf("%.100q gives %v and %.300v, want %q", body, err, report, want)
	}
}

func wantFailure(t *testing.T, f decodeFunc, body, want string) {
	t.Helper()
	if _, _, err := decode(t, f, body); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 400 {
		t.Errorf("%.100q gives %.500v, want %q", body, err, want)
	}
}

func fuzz(f *testing.F, decoder decodeFunc, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) { _, _, _ = decode(t, decoder, body) })
}

// field encodes a length-delimited field.
func field(number protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), strings.Join(parts, "")))
}

func varint(number protowire.Number, v int64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(v)))
}

func message(m intake.Message) decodeFunc {
	return func(d *intake.Decoder, _ []byte) error { return d.Message(m) }
}

func pairs(text string) (list []labels.Label) {
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		list = append(list, labels.Label{Name: name, Value: value})
	}
	return list
}

func TestNames(t *testing.T) {
	wantRows(t, message(intake.Message{
		Labels:   pairs("a__b=1 k8s.pod-name=p empty="),
		Metadata: pairs("http.route=/ 7th=s a..b=1 a__b=2 a_b=2 _x=y __name__=n 名=v gone="),
	}), "", "a__b=1 k8s_pod_name=p | now |  | _=v __name__=n _x=y a_b=1;2 http_route=/ key_7th=s")
}

func TestAppDiscovery(t *testing.T) {
	for given, want := range map[string]string{
		"job=j container=c":             "container=c job=j service_name=c",
		"service=s service_name=mine":   "service=s service_name=mine",
		"service_name= app= workload=w": "service_name=w workload=w",
		"service.name=dotted":           "service_name=dotted",
		"host=h":                        "host=h",
	} {
		wantRows(t, message(intake.Message{Labels: pairs(given)}), "", want+" | now |  | ")
	}
}

func TestLevelDiscovery(t *testing.T) {
	for _, c := range []struct{ labels, metadata, line, want string }{
		{"level=WARNING", "detected_level=ERR", "", "error"},
		{"level=WARNING", "level=debug", "error", "warn"},
		{"lvl=Notice", "", "info", "Notice"},
		{"", "lvl=debug severity=wrn severity_number=1", "error", "warn"},
		{"", "log.level=dbg", "", "debug"},
		{"", "severity_number=21", "info", "fatal"},
		{"", "severity_number=25", "info", ""},
		{"", "", ` {"msg":"error", "lvl":"trc", "level":"wrn"} `, "trace"},
		{"", "", `{"a":{"b":{"level":"dbg"},"level":"inf"}}`, "info"},
		{"", "", `{"level":30,"list":[{"level":"dbg"}]}`, ""},
		{"", "", `{"level":"notice","msg":"fatal jam"}`, "fatal"},
		{"", "", `msg="warn first" lvl=trc LeVeL="inf"`, "info"},
		{"", "", `severity_text=dbg`, "debug"},
		{"", "", `status=error`, "error"},
		{"", "", `done err=nil`, ""},
		{"", "", `12:00 [Warning] then error`, "warn"},
		{"", "", `CRITICAL!`, "critical"},
		{"", "", `ERR`, "error"},
		{"", "", `terror errors log:error my-warn information DBG`, ""},
	} {
		rows, _, err := decode(t, message(intake.Message{Labels: pairs(c.labels), Metadata: pairs(c.metadata), Line: c.line}), "")
		_, got, _ := strings.Cut(rows[0], "detected_level=")
		if got, _, _ = strings.Cut(got, " "); got != c.want || err != nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestLimitsOnOneEntry(t *testing.T) {
	long := strings.Repeat("x", intake.MaxEntryBytes)
	wantRefusal(t, message(intake.Message{Line: long}), "", 0, "message 1: the line and its metadata take more than 16 MiB")
	wantRefusal(t, message(intake.Message{Labels: pairs("a=" + long[:intake.MaxLabelBytes])}), "", 0, "labels take more than 64 KiB")
	wantFailure(t, message(intake.Message{Metadata: pairs("a=" + long)}), "", "metadata takes more than 16 MiB")
}

func TestDeepJSONIsRefused(t *testing.T) {
	for _, deep := range []string{
		strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000),
		strings.Repeat(`{"a":`, 100_000) + "1" + strings.Repeat("}", 100_000),
	} {
		const want = "nested more than 10000 deep"
		wantFailure(t, lokiJSON, `{"x":`+deep+`}`, want)
		wantFailure(t, lokiJSON, `{"streams":[{"values":[["1","l",{"a":`+deep+`}]]}]}`, want)
		wantFailure(t, otlpJSON, `{"x":`+deep+`}`, want)
		wantFailure(t, pushJSON, `{"x":`+deep+`}`, want)
		wantRefusal(t, linesWith(intake.LineOptions{}), "ok\n"+deep, 1, "line 2: the JSON is "+want)
		wantRefusal(t, bulk, `{"index":{}}`+"\n"+deep, 0, want)
	}
	wantFailure(t, otlpJSON, `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":`+strings.Repeat(`{"arrayValue":{"values":[`, 100_000), "nested more than 100 deep")
}
