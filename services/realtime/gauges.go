package realtime

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// registerGauges reports the state of each partition whenever metrics are read.
func (n *Node) registerGauges(meter metric.Meter) error {
	head, headErr := meter.Int64ObservableGauge("kerf.realtime.head_bytes", metric.WithDescription("Memory of rows that are not yet in a stripe."))
	lag, lagErr := meter.Int64ObservableGauge("kerf.realtime.lag_records", metric.WithDescription("Offsets of the journal that are not yet read."))
	age, ageErr := meter.Float64ObservableGauge("kerf.realtime.commit_age_seconds", metric.WithDescription("Time since the oldest uncommitted record was read."))
	if err := errors.Join(headErr, lagErr, ageErr); err != nil {
		return err
	}
	_, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		ends, err := n.opts.Journal.Ends(ctx)
		for id, p := range n.partitions() {
			if p == nil {
				continue
			}
			status, label := p.Status(), metric.WithAttributes(attribute.Int64("partition", int64(id)))
			o.ObserveInt64(head, status.HeadBytes, label)
			var waited time.Duration
			if !status.Oldest.IsZero() {
				waited = time.Since(status.Oldest)
			}
			o.ObserveFloat64(age, waited.Seconds(), label)
			if int(id) < len(ends) {
				o.ObserveInt64(lag, max(ends[id].Offset-status.Position.Offset, 0), label)
			}
		}
		return err
	}, head, lag, age)
	return err
}
