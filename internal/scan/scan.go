// Package scan is the read API that every tier serves, and the merging of
// several tiers' answers into one.
package scan

import (
	"context"

	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
)

// Emit receives one batch of a result and owns it from then on. An error stops
// the scan, which returns that error. Calls never overlap.
type Emit func(*scanv1.ScanResponse) error

// A Scanner runs plans, as ScanService does between processes. It is safe for
// concurrent use, does not change the request, and has stopped calling emit
// when it returns.
type Scanner interface {
	Scan(ctx context.Context, req *scanv1.ScanRequest, emit Emit) error
}

// Func makes a Scanner of a function.
type Func func(ctx context.Context, req *scanv1.ScanRequest, emit Emit) error

// Scan calls f.
func (f Func) Scan(ctx context.Context, req *scanv1.ScanRequest, emit Emit) error {
	return f(ctx, req, emit)
}

// Forward returns the request that a tier passes on to the next: the same plan,
// edits and options, and no data named yet. It shares the plan.
func Forward(req *scanv1.ScanRequest) *scanv1.ScanRequest {
	return &scanv1.ScanRequest{
		Tenant: req.GetTenant(), Plan: req.GetPlan(), Edits: req.GetEdits(), Datacenter: req.GetDatacenter(),
		NoCache: req.GetNoCache(), Threads: req.GetThreads(), Explain: req.GetExplain(),
	}
}
