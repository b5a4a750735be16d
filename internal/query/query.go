// Package query evaluates LogQL over a [scan.Scanner].
//
// A log query is one plan that asks for rows. A metric query is a tree whose
// leaves, the range aggregations, are plans that ask for partial aggregates.
// Each plan carries as much of the grouping above it as leaves the answer
// unchanged, so that labels which nobody reads are never built. The rest of the
// tree runs here, a series at a time: a series flows from a leaf through
// arithmetic into an aggregation without being stored, and only the operands of
// an operator between two vectors are held whole.
//
// No result depends on the order in which series arrive: sums are exact, and
// ties break by labels. What is held is charged to the context's budget account,
// which the caller opens.
package query

import (
	"context"

	"google.golang.org/protobuf/proto"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/tenant"
)

// A Runner runs queries for the tenants in their contexts. It is safe for concurrent use.
type Runner struct{ scanner scan.Scanner }

// New returns a Runner that reads from s.
func New(s scan.Scanner) *Runner { return &Runner{scanner: s} }

// Options change how a query runs.
type Options struct {
	// NoCache bypasses the result caches and the sharing of equal scans.
	NoCache bool
	// Threads is the most cores to use on each node; 0 means all.
	Threads uint32
	// Explain fills in the statistics of each stage.
	Explain bool
	// WaitFor is a push that the result must hold, where reads may be stale.
	WaitFor map[uint32]int64
	// AllowPartial lets a scan leave out a datacenter that cannot be reached. The
	// caller must then look in the responses for what is missing.
	AllowPartial bool
}

// Stats is the work of all of a query's scans. A Runner never returns nil for it.
type Stats = *scanv1.Stats

// Scan runs a plan over the context's tenants and merges their results. With
// several tenants, each stream gains the label that names its own.
func (r *Runner) Scan(ctx context.Context, plan *planv1.Plan, opts Options, emit scan.Emit) (Stats, error) {
	stats := new(scanv1.Stats)
	counted := func(resp *scanv1.ScanResponse) error {
		scan.AddStats(stats, resp.GetStats())
		return emit(resp)
	}
	tenants := tenant.All(ctx)
	if len(tenants) == 1 {
		return stats, r.scanner.Scan(ctx, opts.request(tenants[0], plan), counted)
	}
	sources := make([]func(context.Context, scan.Emit) error, len(tenants))
	for i, name := range tenants {
		own := proto.CloneOf(plan)
		own.ExtraLabels = labels.View(plan.GetExtraLabels()).Merge(labels.FromStrings(tenant.Label, name)).Bytes()
		sources[i] = func(ctx context.Context, emit scan.Emit) error {
			return r.scanner.Scan(ctx, opts.request(name, own), emit)
		}
	}
	return stats, scan.Merge(ctx, plan, sources, counted)
}

func (o Options) request(tenant string, plan *planv1.Plan) *scanv1.ScanRequest {
	return &scanv1.ScanRequest{
		Tenant: tenant, Plan: plan, NoCache: o.NoCache, Threads: o.Threads, Explain: o.Explain, WaitFor: o.WaitFor, AllowPartial: o.AllowPartial,
	}
}
