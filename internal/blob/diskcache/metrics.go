package diskcache

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Where blocks came from.
var fromDisk, fromPeer, fromStore = source("disk"), source("peer"), source("store")

func source(name string) []metric.AddOption {
	return []metric.AddOption{metric.WithAttributeSet(attribute.NewSet(attribute.String("source", name)))}
}

func (c *Cache) registerMetrics(meter metric.Meter) error {
	var errs [4]error
	c.bytes, errs[0] = meter.Int64Counter("kerf_disk_cache_read_bytes", metric.WithDescription("Bytes of blocks read, by source: disk, peer or store."))
	c.requests, errs[1] = meter.Int64Counter("kerf_disk_cache_requests", metric.WithDescription("Range requests sent to the object store."))
	c.hedges, errs[2] = meter.Int64Counter("kerf_disk_cache_hedges", metric.WithDescription("Those that repeated a slow request."))
	_, errs[3] = meter.Int64ObservableGauge("kerf_disk_cache_bytes", metric.WithDescription("Disk space that holds blocks."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(c.disk.usedBytes())
			return nil
		}))
	return errors.Join(errs[:]...)
}
