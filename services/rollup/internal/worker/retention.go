package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/edit"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/services/rollup/internal/edits"
	"github.com/kerflog/kerf/services/rollup/internal/policy"
	"github.com/kerflog/kerf/services/rollup/internal/rewrite"
	"github.com/kerflog/kerf/services/rollup/internal/rows"
)

// Expired rows stay on disk for a quarter of their age, and at most this long.
// By then a stripe of one day has expired whole, and is dropped unread.
const maxExpiryLag = 24 * time.Hour

// An expiryMemo remembers the stripes that had no overdue rows, though the
// catalog alone cannot tell: it knows nothing of a section's streams.
type expiryMemo struct {
	policies string
	until    map[string]time.Time
	validFor time.Duration
}

// overdue returns the deletes of the rows that have waited long enough.
func (r *round) overdue(tenant string) []*planv1.Edit {
	deletes := r.snapshot.Retention(tenant).Deletes(r.now)
	for _, e := range deletes {
		lag := min(r.now.Sub(time.Unix(0, e.GetEnd()))/4, maxExpiryLag)
		e.End -= int64(lag)
		r.unexpired.validFor = min(r.unexpired.validFor, lag/4)
	}
	return deletes
}

// expiredStripes returns the keys of the stripes that may have overdue rows.
func (r *round) expiredStripes() map[string]bool {
	memo, policies, keys := &r.unexpired, "", map[string]bool{}
	memo.validFor = maxExpiryLag
	for _, tenant := range r.snapshot.Tenants() {
		if retention := r.snapshot.Retention(tenant); retention != nil {
			policies += tenant + retention.Policy().String()
		}
		for _, s := range edits.Lacking(r.snapshot, tenant, r.overdue(tenant)) {
			keys[s.GetKey()] = true
		}
	}
	if memo.until == nil || memo.policies != policies {
		memo.policies, memo.until = policies, map[string]time.Time{}
	}
	maps.DeleteFunc(memo.until, func(_ string, t time.Time) bool { return !t.After(r.now) })
	maps.DeleteFunc(keys, func(key string, _ bool) bool { return !memo.until[key].IsZero() })
	return keys
}

// expire rewrites a stripe if it has an overdue row, and then drops all that have expired.
func (r *round) expire(ctx context.Context, job rewrite.Job) error {
	changes, err := rewrite.Changes(ctx, r.deps(), rewrite.Job{Stripes: job.Stripes, Edits: r.overdue})
	if changes {
		return r.replace(ctx, job)
	}
	if err == nil {
		r.unexpired.until[job.Stripes[0].Key] = r.now.Add(r.unexpired.validFor)
	}
	return err
}

// capSizes deletes the oldest rows of each tenant that is over its cap, or else
// of all tenants if together they are. It does so by an edit, which shows at
// once, and it waits for that to be written before it measures again.
func (r *round) capSizes(ctx context.Context) (errs error) {
	cutting := func(tenants []string) bool {
		return slices.ContainsFunc(r.snapshot.OpenEdits(), func(e catalog.Edit) bool {
			return edits.IsExpiry(e.GetEdit()) && len(e.GetSteps()) > 0 && slices.Contains(tenants, e.Tenant)
		})
	}
	all := r.snapshot.Tenants()
	for _, tenant := range all {
		if limit := r.snapshot.Retention(tenant).Policy().GetMaxBytes(); limit > 0 && !cutting([]string{tenant}) {
			errs = errors.Join(errs, r.capSize(ctx, []string{tenant}, limit))
		}
	}
	if r.MaxBytes > 0 && !r.changed && !cutting(all) {
		errs = errors.Join(errs, r.capSize(ctx, all, r.MaxBytes))
	}
	return errs
}

func (r *round) capSize(ctx context.Context, tenants []string, limit int64) error {
	var sections []*catalog.Section
	for _, tenant := range tenants {
		sections = append(sections, r.snapshot.Sections(tenant, scan.Everything())...)
	}
	if policy.StoredBytes(sections) <= limit {
		return nil
	}
	end, err := policy.Cut(ctx, rows.NewReader(r.Store), sections, limit)
	if err != nil {
		return err
	}
	for _, tenant := range tenants {
		record := edits.Expiry(r.snapshot, tenant, fmt.Sprintf("stored bytes were over the cap of %d", limit), r.now, edit.DeleteBefore(end))
		if record == nil {
			continue
		}
		r.Logger.Info("deleting the oldest logs to stay under a size cap", "tenant", tenant, "before", time.Unix(0, end).UTC(), "cap", limit)
		if err := r.done(r.Catalog.AddEdit(ctx, catalog.Edit{Tenant: tenant, EditRecord: record})); err != nil {
			return err
		}
	}
	return nil
}
