package partition

import (
	"errors"

	"go.opentelemetry.io/otel/metric"
)

// Metrics counts the work of a node's partitions.
type Metrics struct {
	rows, repeats, undecodable, resets   metric.Int64Counter
	commits, commitFailures, storedBytes metric.Int64Counter
}

// NewMetrics registers the counters.
func NewMetrics(meter metric.Meter) (*Metrics, error) {
	var errs []error
	counter := func(name, description string) metric.Int64Counter {
		c, err := meter.Int64Counter("kerf.realtime."+name, metric.WithDescription(description))
		errs = append(errs, err)
		return c
	}
	m := &Metrics{
		rows:           counter("rows", "Rows read from the journal, replayed ones included."),
		repeats:        counter("repeated_batches", "Batches dropped as retries."),
		undecodable:    counter("undecodable_records", "Records skipped because they cannot be decoded."),
		resets:         counter("journal_resets", "Times that the journal did not go on from the committed position."),
		commits:        counter("commits", "Commits."),
		commitFailures: counter("commit_failures", "Failed attempts to commit."),
		storedBytes:    counter("stored_bytes", "Bytes of committed stripes."),
	}
	return m, errors.Join(errs...)
}
