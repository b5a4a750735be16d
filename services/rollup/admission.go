package rollup

import (
	"context"
	"time"

	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
)

// loadTimeout bounds the first push's wait for the retention policies.
const loadTimeout = 10 * time.Second

// Admission refuses the entries that retention would hide at once, so that a
// sender is never told that they were kept. It reads the process's latest
// snapshot, which its Sweeper keeps fresh.
type Admission struct{ Catalog *catalog.Catalog }

// Admit implements the gateway's Admission.
func (a Admission) Admit(tenant string, stream labels.Set, e entry.Entry) (err error) {
	snapshot := a.Catalog.Latest()
	if snapshot == nil {
		ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
		defer cancel()
		if snapshot, err = a.Catalog.Snapshot(ctx); err != nil {
			return fault.Unavailable.Wrap(err)
		}
	}
	retention := snapshot.Retention(tenant)
	if retention == nil {
		return nil
	}
	if age := retention.Expired(stream, e.Time, a.Catalog.Now()); age > 0 {
		return fault.Invalid.Errorf("it is older than the retention of %s", logql.FormatDuration(age))
	}
	return nil
}
