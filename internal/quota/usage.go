package quota

import (
	"cmp"
	"context"
	"maps"
	"slices"

	adminv1 "github.com/kerflog/kerf/gen/kerf/admin/v1"
	"github.com/kerflog/kerf/internal/access"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/tenant"
)

const maxReportDays = 400

type usageDocument = catalog.Document[*adminv1.UsageDay]

// A report is rows of usage, for some tenants or all.
type report struct {
	tenants []string // sorted; nil means all
	rows    map[[2]string]*adminv1.Usage
}

func (r *report) wants(tenant string) bool {
	_, listed := slices.BinarySearch(r.tenants, tenant)
	return listed || r.tenants == nil
}

func (r *report) row(tenant, app string) *adminv1.Usage {
	if !listable(app) {
		app = ""
	}
	key := [2]string{tenant, app}
	if r.rows[key] == nil {
		r.rows[key] = &adminv1.Usage{Tenant: tenant, App: app, Activity: counts{}.message()}
	}
	return r.rows[key]
}

func (s service) GetUsage(ctx context.Context, req *adminv1.GetUsageRequest) (*adminv1.GetUsageResponse, error) {
	days := day(cmp.Or(req.GetDays(), 1))
	if days < 1 || days > maxReportDays {
		return nil, fault.Invalid.Errorf("usage is reported for 1 to %d days, not %d", maxReportDays, days)
	}
	r := &report{tenants: tenant.All(ctx), rows: map[[2]string]*adminv1.Usage{}}
	if req.GetAllTenants() {
		if err := access.RequireOperator(ctx); err != nil {
			return nil, err
		}
		r.tenants = nil
	}
	today := dayOf(s.deps.Now())
	if err := s.ledger.save(ctx, today); err != nil {
		return nil, err
	}
	for d := today - days + 1; d <= today; d++ {
		if err := s.addActivity(ctx, r, d); err != nil {
			return nil, err
		}
	}
	if err := s.addStored(ctx, r); err != nil {
		return nil, err
	}
	return &adminv1.GetUsageResponse{Usage: slices.SortedFunc(maps.Values(r.rows), func(a, b *adminv1.Usage) int {
		return cmp.Or(cmp.Compare(a.GetTenant(), b.GetTenant()), cmp.Compare(a.GetApp(), b.GetApp()))
	})}, nil
}

func (s service) addActivity(ctx context.Context, r *report, d day) error {
	list := s.ledger.documents(d).All
	if len(r.tenants) == 1 {
		list = func(ctx context.Context) ([]usageDocument, error) {
			return s.ledger.documents(d).List(ctx, r.tenants[0])
		}
	}
	docs, err := list(ctx)
	for _, doc := range docs {
		if !r.wants(doc.Tenant) {
			continue
		}
		for app, activity := range doc.Body.GetApps() {
			row := r.row(doc.Tenant, app)
			row.Activity = countsOf(row.GetActivity()).plus(countsOf(activity)).message()
		}
	}
	return err
}

func (s service) addStored(ctx context.Context, r *report) error {
	snapshot, err := s.deps.Catalog.Snapshot(ctx)
	if err != nil {
		return err
	}
	for _, name := range snapshot.Tenants() {
		if !r.wants(name) {
			continue
		}
		for _, section := range snapshot.Sections(name, scan.Everything()) {
			row := r.row(name, string(section.GetApp()))
			row.StoredLines += section.GetRows()
			row.StoredLineBytes += section.GetLineBytes()
			row.StoredBytes += section.GetStoredBytes()
		}
	}
	return nil
}
