package worker

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"

	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/services/rollup/internal/policy"
	"github.com/kerflog/kerf/services/rollup/internal/rewrite"
)

type metrics struct {
	copied, encoded, collected, failures metric.Int64Counter
	sections, stored, openEdits          metric.Int64Gauge
}

func (m *metrics) register(meter metric.Meter) (errs error) {
	counter := func(name, help string) metric.Int64Counter {
		c, err := meter.Int64Counter("kerf.rollup."+name, metric.WithDescription(help))
		errs = errors.Join(errs, err)
		return c
	}
	gauge := func(name, help string) metric.Int64Gauge {
		g, err := meter.Int64Gauge("kerf.rollup."+name, metric.WithDescription(help))
		errs = errors.Join(errs, err)
		return g
	}
	m.copied = counter("copied_bytes", "Stored bytes of chunks that moved to a new stripe as they were.")
	m.encoded = counter("encoded_bytes", "Stored bytes of chunks that were encoded anew.")
	m.collected = counter("collected_objects", "Unused objects that were deleted.")
	m.failures = counter("failures", "Jobs that failed.")
	m.sections = gauge("sections", "Live sections.")
	m.stored = gauge("stored_bytes", "Stored bytes of live sections.")
	m.openEdits = gauge("open_edits", "Edits that are neither done nor canceled.")
	return errs
}

func (m *metrics) wrote(ctx context.Context, result rewrite.Result) {
	m.copied.Add(ctx, result.Copied)
	m.encoded.Add(ctx, result.Encoded)
}

func (m *metrics) observe(ctx context.Context, live []catalog.Stripe, openEdits int) {
	var sections, stored int64
	for _, s := range live {
		sections, stored = sections+int64(len(s.Sections)), stored+policy.StoredBytes(s.Sections)
	}
	m.sections.Record(ctx, sections)
	m.stored.Record(ctx, stored)
	m.openEdits.Record(ctx, int64(openEdits))
}
