// Package source turns the records of topics that others write into Kerf's own.
//
// One record gives one batch, so everything after the journal treats both alike.
// No record can stop its partition: one that cannot be read, whole or in part,
// is set aside as a line of the app RejectedApp, where a query finds it.
package source

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/kerflog/kerf/internal/alias"
	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/intake"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/tenant"
)

// RejectedApp holds the records that were set aside.
const RejectedApp = "kerf_rejected"

const (
	// maxBytes bounds both a record's entries and what is set aside of it, which
	// together must stay within what a batch may hold.
	maxBytes      = 96 << 20
	entryOverhead = 32
	maxErrorBytes = 1 << 10
	// A converter drops its buffers after a record larger than this.
	maxKeptBytes = 4 << 20
)

var errTooLarge = fault.TooLarge.Errorf("the record expands to more than %d MiB of entries", maxBytes>>20)

// The formats, named as the OpenTelemetry Collector's Kafka exporter names them.
var formats = map[string]func(*intake.Decoder, []byte) error{
	"otlp_proto": (*intake.Decoder).OTLPProto,
	"otlp_json":  (*intake.Decoder).OTLPJSON,
	"jsonl":      func(d *intake.Decoder, body []byte) error { return d.Lines(body, intake.LineOptions{}) },
}

// A Source is a topic, and how to read it.
type Source struct{ Topic, Format, Tenant string }

// Parse reads TOPIC:FORMAT or TOPIC:FORMAT:TENANT.
func Parse(text string) (Source, error) {
	parts := append(strings.SplitN(text, ":", 3), tenant.Default)
	if len(parts) < 3 || parts[0] == "" || formats[parts[1]] == nil {
		return Source{}, fmt.Errorf("%q is not TOPIC:FORMAT[:TENANT] with a format of otlp_proto, otlp_json or jsonl", text)
	}
	return Source{parts[0], parts[1], parts[2]}, tenant.Check(parts[2])
}

// NewCounter returns the counter of records that were set aside.
func NewCounter(meter metric.Meter) (metric.Int64Counter, error) {
	return meter.Int64Counter("kerf_source_rejected_records", metric.WithDescription("Records of source topics that were set aside, by topic."))
}

// A Converter converts the records of one partition. It belongs to one goroutine.
type Converter struct {
	source    Source
	partition int32
	rejected  metric.Int64Counter

	decoder intake.Decoder
	sink    sink
}

// NewConverter returns the converter of one of the source's partitions.
func (s Source) NewConverter(partition int32, rejected metric.Int64Counter) *Converter {
	return &Converter{source: s, partition: partition, rejected: rejected}
}

// Convert returns a message as a batch's record, or nil if it holds no entries.
// Entries without a time get the message's.
func (c *Converter) Convert(m journal.Message) []byte {
	c.sink.reset(c.source.Tenant)
	c.decoder.Reset(&c.sink, m.Time.UnixNano())
	err := formats[c.source.Format](&c.decoder, m.Value)
	report := c.decoder.Report()
	if err != nil {
		c.sink.reset(c.source.Tenant)
	} else {
		err = report.Err()
	}
	if err != nil {
		c.setAside(m, err)
	}
	var record []byte
	if records := c.sink.Finish(batch.ContentKey(c.source.Topic, m.Value)); len(records) > 0 {
		record = bytes.Clone(records[0].Value)
		// An equal OTLP export with times is a retry, as at the gateway. An equal line may be a real repeat.
		if c.source.Format == "jsonl" || report.Dated == 0 {
			batch.ClearID(record)
		}
	}
	if max(len(record), len(m.Value), c.sink.bytes) > maxKeptBytes {
		c.decoder, c.sink = intake.Decoder{}, sink{}
	}
	return record
}

func (c *Converter) setAside(m journal.Message, cause error) {
	c.rejected.Add(context.Background(), 1, metric.WithAttributes(attribute.String("topic", c.source.Topic)))
	text := cause.Error()
	metadata := labels.FromStrings(
		labels.Level, "error", "error", strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], "?"),
		"kafka_partition", strconv.Itoa(int(c.partition)), "kafka_offset", strconv.FormatInt(m.Offset, 10),
	)
	c.sink.Stream(labels.FromStrings(labels.App, RejectedApp, "topic", c.source.Topic))
	for part := range slices.Chunk(m.Value[:min(len(m.Value), maxBytes)], intake.MaxEntryBytes-len(metadata)) {
		c.sink.Builder.Add(entry.Entry{Time: m.Time.UnixNano(), Line: alias.String(part), Metadata: metadata})
	}
}

// A sink gathers a record's entries in one batch.
type sink struct {
	batch.Builder
	bytes int
}

func (s *sink) reset(tenant string) {
	s.bytes = 0
	s.Reset(tenant, batch.Router{Uncut: true})
}

func (s *sink) Stream(stream labels.Set) {
	s.bytes += len(stream)
	s.Builder.Stream(stream)
}

func (s *sink) Add(e entry.Entry) error {
	if s.bytes += len(e.Line) + len(e.Metadata) + entryOverhead; s.bytes > maxBytes {
		return errTooLarge
	}
	s.Builder.Add(e)
	return nil
}
