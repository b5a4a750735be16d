package access

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/scan"
)

// Confine returns a scanner that keeps each caller within its grant.
//
// The token's matchers join the plan's own before any tier or cache sees it.
// Caches are keyed by the plan, so callers share a result only if it is the
// same for both.
func Confine(next scan.Scanner) scan.Scanner {
	return scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
		g := From(ctx)
		switch {
		case g == nil:
			return next.Scan(ctx, req, emit)
		case !g.covers(req.GetTenant()):
			return fault.Forbidden.Errorf("the token is not for the tenant %q", req.GetTenant())
		case g.matchers != nil:
			req = proto.CloneOf(req)
			req.Plan.Selector = slices.Concat(req.GetPlan().GetSelector(), g.matchers)
			emit = withoutColumnNames(emit)
		}
		return fault.WithCause(ctx, next.Scan(ctx, req, emit))
	})
}

// withoutColumnNames drops the names that Explain lists. A column is named by
// the text before it, which may come from another stream in the same chunk.
func withoutColumnNames(emit scan.Emit) scan.Emit {
	return func(resp *scanv1.ScanResponse) error {
		if stats := resp.GetStats(); len(stats.GetColumns()) > 0 {
			stats.Columns = nil
		}
		return emit(resp)
	}
}
