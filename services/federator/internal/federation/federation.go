// Package federation makes one scanner of several datacenters.
//
// Logs stay where they are: each datacenter runs the plan, and only rows or
// partial aggregates cross. A datacenter that is asked by another answers for
// itself alone, so datacenters may all name each other and no query loops.
package federation

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/scan"
	"github.com/kerflog/kerf/internal/stage"
	"github.com/kerflog/kerf/services/federator/internal/tail"
)

// A Source is one datacenter's logs.
type Source interface {
	scan.Scanner
	tail.Feed
}

// A Datacenter is a named source.
type Datacenter struct {
	Name   string
	Remote bool
	Source
}

// A Federation is the Source of all of its datacenters' logs.
type Federation struct {
	datacenters []Datacenter // in order of name, so that all federators number partitions alike
}

// New returns the federation of the datacenters, whose names differ.
func New(datacenters []Datacenter) *Federation {
	return &Federation{slices.SortedFunc(slices.Values(datacenters), func(a, b Datacenter) int { return strings.Compare(a.Name, b.Name) })}
}

// Scan implements scan.Scanner. It asks only the datacenters that the plan can select.
func (f *Federation) Scan(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
	selector, err := stage.CompileSelector(slices.DeleteFunc(slices.Clone(req.GetPlan().GetSelector()),
		func(m *planv1.Matcher) bool { return m.GetName() != labels.Datacenter }))
	if err != nil {
		return err
	}
	var sources []scan.Source
	for i, dc := range f.datacenters {
		own := f.requestFor(i, req)
		if !selector.Matches(labels.FromStrings(labels.Datacenter, dc.Name)) || len(req.GetPlan().GetArrivals()) > 0 && len(own.GetPlan().GetArrivals()) == 0 {
			continue
		}
		sources = append(sources, func(ctx context.Context, emit scan.Emit) error {
			var emitErr error
			err := dc.Scan(ctx, own, func(r *scanv1.ScanResponse) error {
				emitErr = emit(r)
				return emitErr
			})
			if err == nil || emitErr != nil || fault.KindOf(err) != fault.Unavailable {
				return err
			}
			if !req.GetAllowPartial() {
				return fmt.Errorf("datacenter %s cannot be read: %w", dc.Name, err)
			}
			// At once, and so before any row that takes the place of its rows.
			return emit(&scanv1.ScanResponse{Missing: []string{dc.Name}})
		})
	}
	return scan.Merge(ctx, req.GetPlan(), sources, emit)
}

// requestFor returns the request of the i-th datacenter.
func (f *Federation) requestFor(i int, req *scanv1.ScanRequest) *scanv1.ScanRequest {
	dc, own := f.datacenters[i], proto.CloneOf(req)
	own.Datacenter, own.AllowPartial = dc.Name, false
	if dc.Remote && len(own.GetWaitFor()) > 0 {
		// A position does not say whose journal it is from, so the others wait for all of theirs.
		own.WaitFor, own.Consistent = nil, true
	}
	plan, n := own.GetPlan(), uint32(len(f.datacenters))
	plan.ExtraLabels = labels.View(plan.GetExtraLabels()).Merge(labels.FromStrings(labels.Datacenter, dc.Name)).Bytes()
	plan.Arrivals = slices.DeleteFunc(plan.GetArrivals(), func(r *planv1.ArrivalRange) bool { return r.GetPartition()%n != uint32(i) })
	for _, r := range plan.GetArrivals() {
		r.Partition /= n
	}
	return own
}
