package edits

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/edit"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
)

const (
	defaultSamples = 10
	maxSamples     = 1000
)

// Preview counts the lines that a change matches, and shows it on the newest.
func (d *Desk) Preview(ctx context.Context, tenant string, req *editv1.PreviewRequest) (*editv1.PreviewResponse, error) {
	if req.GetLimit() < 0 || req.GetLimit() > maxSamples {
		return nil, fault.Invalid.Errorf("the limit must be from 0 to %d", maxSamples)
	}
	step, err := compile(req.GetChange(), d.Catalog.Now())
	if err != nil {
		return nil, err
	}
	res := &editv1.PreviewResponse{}
	plan := &planv1.Plan{Selector: step.GetSelector(), Stages: step.GetStages(), Start: step.GetStart(), End: step.GetEnd()}
	run := func(emit func(*scanv1.ScanResponse) error) error {
		return d.Scanner.Scan(ctx, &scanv1.ScanRequest{Tenant: tenant, Plan: proto.CloneOf(plan), NoCache: true, Consistent: true}, emit)
	}

	const bucket = int64(365 * 24 * time.Hour)
	plan.Output = &planv1.Plan_Aggregate{Aggregate: &planv1.Aggregate{
		Grid: &planv1.Grid{Step: bucket, Range: bucket}, Reduction: planv1.Reduction_REDUCTION_COUNT, Grouping: &planv1.Grouping{}, AllowErrors: true,
	}}
	if err := run(func(r *scanv1.ScanResponse) error {
		for _, count := range r.GetPartial().GetCounts() {
			res.Lines += count
		}
		return nil
	}); err != nil {
		return nil, err
	}

	var rows []*scanv1.Row
	plan.Output = &planv1.Plan_Rows{Rows: &planv1.Rows{Limit: int64(cmp.Or(req.GetLimit(), defaultSamples))}}
	if err := run(func(r *scanv1.ScanResponse) error {
		rows = append(rows, r.GetRows()...)
		return nil
	}); err != nil {
		return nil, err
	}
	res.Samples, err = samples(step, rows)
	return res, err
}

// samples applies a step's action to rows that are known to match it.
func samples(step *planv1.Edit, rows []*scanv1.Row) (list []*editv1.Sample, err error) {
	action, err := edit.Compile([]*planv1.Edit{{Version: edit.Always, Start: step.GetStart(), End: step.GetEnd(), Action: step.GetAction()}})
	if err != nil {
		return nil, err
	}
	editor, err := action.NewEditor()
	if err != nil {
		return nil, err
	}
	pending := action.Pending(0, []labels.Set{""})
	for _, row := range rows {
		e := entry.Entry{Time: row.GetPlace().GetTime(), Line: string(row.GetLine()), Metadata: labels.View(row.GetMetadata())}
		s := &editv1.Sample{Time: timestamppb.New(time.Unix(0, e.Time)), Labels: validMap(labels.View(row.GetPlace().GetStream())), Before: content(e)}
		if editor.Apply(pending, 0, &e) != edit.Deleted {
			s.After = content(e)
		}
		list = append(list, s)
	}
	return list, nil
}

func content(e entry.Entry) *editv1.Content {
	return &editv1.Content{Line: valid(e.Line), Metadata: validMap(e.Metadata)}
}

func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func validMap(set labels.Set) map[string]string {
	m := map[string]string{}
	for name, value := range set.All() {
		m[valid(name)] = valid(value)
	}
	return m
}
