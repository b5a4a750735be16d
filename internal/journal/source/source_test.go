package source

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/metric/noop"

	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
)

const (
	otlpJSON = `{"resourceLogs":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"web"}}]},
		"scopeLogs":[{"logRecords":[{"timeUnixNano":"7","body":{"stringValue":"hello"}}]}]}]}`
	otlpProto = "\x0a\x0a\x12\x08\x12\x06\x2a\x04\x0a\x02hi"
)

// convert returns a record's entries as "app time line", and whether retries of it are dropped.
func convert(t *testing.T, format, value string) (entries []string, named bool) {
	c := Source{"logs", format, "acme"}.NewConverter(3, noop.Int64Counter{})
	record := c.Convert(journal.Message{Offset: 41, Time: time.Unix(0, 99), Value: []byte(value)})
	if record == nil {
		return nil, false
	}
	b, err := new(batch.Decoder).Decode(record)
	if err != nil || b.Tenant != "acme" {
		t.Fatalf("the batch is %v, %v", b, err)
	}
	for stream, list := range b.Streams() {
		for _, e := range list {
			entries = append(entries, fmt.Sprint(stream.Get(labels.App), " ", e.Time, " ", e.Line))
			if stream.Get(labels.App) == RejectedApp && (e.Metadata.Get("kafka_offset") != "41" || e.Metadata.Get("error") == "") {
				t.Errorf("a record was set aside with %q", e.Metadata)
			}
		}
	}
	return entries, b.HasID()
}

func TestConvert(t *testing.T) {
	large := strings.Repeat("x", batch.MaxBytes)
	for _, c := range []struct {
		format, value string
		want          []string
		named         bool
	}{
		{"otlp_json", otlpJSON, []string{"web 7 hello"}, true},
		{"otlp_proto", otlpProto, []string{"unknown_service 99 hi"}, false},
		{"jsonl", "plain\r\n{\"app\":\"a\"}\n", []string{"unknown_service 99 plain", `a 99 {"app":"a"}`}, false},
		{"jsonl", large + "\n" + large, []string{"unknown_service 99 " + large, "unknown_service 99 " + large}, false},
		{"jsonl", "", nil, false},
		{"otlp_proto", otlpProto + "\x0a\xff", []string{"kerf_rejected 99 " + otlpProto + "\x0a\xff"}, false},
		{"otlp_json", "{]", []string{"kerf_rejected 99 {]"}, false},
	} {
		if got, named := convert(t, c.format, c.value); !slices.Equal(got, c.want) || named != c.named {
			t.Errorf("%s %.40q gave %.60q, named %v", c.format, c.value, got, named)
		}
	}
}

func TestParse(t *testing.T) {
	if s, err := Parse("logs:jsonl:acme"); err != nil || s != (Source{"logs", "jsonl", "acme"}) {
		t.Errorf("got %v, %v", s, err)
	}
	for _, text := range []string{"", "logs", "logs:xml", ":jsonl", "logs:jsonl:", "logs:jsonl:a/b"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzConvert(f *testing.F) {
	f.Add(otlpJSON)
	f.Add(otlpProto)
	f.Fuzz(func(t *testing.T, value string) {
		for format := range formats {
			convert(t, format, value)
		}
	})
}
