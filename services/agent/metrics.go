package agent

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"

	"github.com/kerflog/kerf/services/agent/internal/deliver"
	"github.com/kerflog/kerf/services/agent/internal/follow"
	"github.com/kerflog/kerf/services/agent/internal/spool"
)

// observe publishes the parts' own counts, which are read only when someone asks.
func observe(meter metric.Meter, out *spool.Writer, files *follow.Follower, sender *deliver.Sender) error {
	var errs []error
	reading := func(value func() int64) metric.Int64ObservableOption {
		return metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(value())
			return nil
		})
	}
	counter := func(name, help string, value func() int64) {
		_, err := meter.Int64ObservableCounter("kerf.agent."+name, metric.WithDescription(help), reading(value))
		errs = append(errs, err)
	}
	gauge := func(name, help string, value func() int64) {
		_, err := meter.Int64ObservableGauge("kerf.agent."+name, metric.WithDescription(help), reading(value))
		errs = append(errs, err)
	}
	gauge("files", "Files that have a position.", files.Files)
	counter("read_bytes", "Bytes read from files, after decompression.", files.BytesRead)
	counter("buffered_entries", "Entries that the pipelines gave to the buffer.", out.Entries)
	counter("sent_entries", "Entries that were acknowledged.", sender.Accepted.Load)
	counter("refused_entries", "Entries that were refused for good.", sender.Refused.Load)
	counter("send_failures", "Attempts that failed and were repeated.", sender.Failures.Load)
	gauge("buffer_bytes", "Disk that unacknowledged batches take.", func() int64 {
		bytes, _ := sender.Spool.Size()
		return bytes
	})
	gauge("buffer_full", "1 while the buffer is full and reading has stopped.", func() int64 {
		if _, full := sender.Spool.Size(); full {
			return 1
		}
		return 0
	})
	return errors.Join(errs...)
}
