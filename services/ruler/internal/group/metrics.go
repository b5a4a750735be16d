package group

import (
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Metrics counts the workers' work.
type Metrics struct{ evaluations, notifications metric.Int64Counter }

// NewMetrics registers the counters.
func NewMetrics(meter metric.Meter) (*Metrics, error) {
	evaluations, err1 := meter.Int64Counter("kerf.ruler.evaluations", metric.WithDescription("Turns that rules have had, by outcome."))
	notifications, err2 := meter.Int64Counter("kerf.ruler.notifications", metric.WithDescription("Requests sent or failed, and notices dropped."))
	return &Metrics{evaluations, notifications}, errors.Join(err1, err2)
}

func outcome(name string) metric.AddOption {
	return metric.WithAttributes(attribute.String("outcome", name))
}
