// Package pipeline is the path that every push takes, whatever its protocol:
// read the body within the limits, decode it into batches, append them to the
// journal.
//
// Nothing is appended until the whole request has been decoded, so a request
// that cannot be read leaves no trace.
package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/quota"
)

// Admission decides whether entries may be stored. It is safe for concurrent use.
type Admission interface {
	// Admit is asked once for each entry, and must not keep its strings. A
	// fault.Invalid error refuses this entry for good, as retention does, and the
	// sender is told why. Any other error fails the whole request.
	Admit(tenant string, stream labels.Set, e entry.Entry) error
}

// Options configure a Pipeline.
type Options struct {
	MaxRequestBytes  int
	MaxInFlightBytes int64
	AppPartitions    int

	Journal   journal.Producer
	Layouts   func() []journal.Layout // may be nil
	Admission Admission               // may be nil
	Quotas    *quota.Keeper           // may be nil
	Logger    *slog.Logger
	Meter     metric.Meter
}

// A Pipeline hands out pushes and bounds the memory that they hold together.
type Pipeline struct {
	options  Options
	idle     sync.Pool // of *Push
	inFlight atomic.Int64

	accepted, refused, bytes metric.Int64Counter
}

// New returns a pipeline.
func New(options Options) (*Pipeline, error) {
	p := &Pipeline{options: options}
	p.idle.New = func() any { return &Push{pipeline: p} }
	meter := options.Meter
	var errs [4]error
	p.accepted, errs[0] = meter.Int64Counter("kerf.gateway.entries.accepted", metric.WithDescription("Entries made durable, those of retries included."))
	p.refused, errs[1] = meter.Int64Counter("kerf.gateway.entries.refused", metric.WithDescription("Entries refused for good."))
	p.bytes, errs[2] = meter.Int64Counter("kerf.gateway.accepted", metric.WithUnit("By"), metric.WithDescription("Lines and metadata made durable."))
	_, errs[3] = meter.Int64ObservableGauge("kerf.gateway.in_flight", metric.WithUnit("By"), metric.WithDescription("Bytes of the pushes in progress."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(p.inFlight.Load())
			return nil
		}))
	return p, errors.Join(errs[:]...)
}

// A Protocol names a way in, for metrics.
type Protocol struct{ attributes []metric.AddOption }

// NewProtocol returns the protocol of that name.
func NewProtocol(name string) Protocol {
	return Protocol{[]metric.AddOption{metric.WithAttributeSet(attribute.NewSet(attribute.String("protocol", name)))}}
}
