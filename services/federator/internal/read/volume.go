package read

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/agg"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/labels"
)

// A VolumeRequest asks for the size of the selected streams. Having no stages,
// it is answered from stored counts.
type VolumeRequest struct {
	Selector Selector
	Range
	// By names the labels to group by. Without any there is one group.
	By []string
	// Step, if set, also asks for the bytes in each (t - Step, t], where t is a
	// multiple of Step: the windows of a metric query, cut to the range.
	Step time.Duration
}

// A Volume is the size of a group of streams.
type Volume struct {
	Labels       labels.Set
	Lines, Bytes int64
	// Steps holds the bytes of each step that has lines, oldest first.
	Steps []Count
}

// Volumes returns the groups that have lines, largest in bytes first.
func (r *Reader) Volumes(ctx context.Context, q VolumeRequest) ([]*Volume, Stats, error) {
	aggregate := &planv1.Aggregate{
		Grid: q.grid(), Reduction: planv1.Reduction_REDUCTION_SUM, Grouping: &planv1.Grouping{Labels: slices.Compact(slices.Sorted(slices.Values(q.By)))},
		Sample: &planv1.Sample{Kind: &planv1.Sample_LineBytes{LineBytes: true}}, AllowErrors: true,
	}
	table := agg.NewTable(ctx, aggregate)
	defer table.Release()
	plan := &planv1.Plan{Selector: q.Selector, Start: q.Start, End: q.End, Output: &planv1.Plan_Aggregate{Aggregate: aggregate}}
	stats, err := r.scan(ctx, plan, func(resp *scanv1.ScanResponse) error { return table.Merge(resp.GetPartial()) })
	if err != nil {
		return nil, Stats{}, err
	}

	groups, account := map[labels.Set]*Volume{}, budget.From(ctx)
	for cell := range table.Cells() {
		size := countBytes
		if groups[cell.Series] == nil {
			groups[cell.Series] = &Volume{Labels: cell.Series}
			size += len(cell.Series) + 2*itemOverheadBytes
		}
		v := groups[cell.Series]
		v.Lines, v.Bytes, v.Steps = v.Lines+cell.Count, v.Bytes+int64(cell.Sum), append(v.Steps, Count{cell.Bucket, int64(cell.Sum)})
		if err := account.Grow(int64(size)); err != nil {
			return nil, Stats{}, err
		}
	}
	return largestFirst(groups), stats, nil
}

// grid returns the request's steps or, without any, one window as wide as the range.
func (q VolumeRequest) grid() *planv1.Grid {
	if q.Step > 0 {
		return &planv1.Grid{Step: int64(q.Step), Range: int64(q.Step)}
	}
	width := max(1, int64(time.Unix(0, q.End).Sub(time.Unix(0, q.Start))))
	return &planv1.Grid{Origin: shift(q.End, -1), Step: width, Range: width}
}

// VolumesByName regroups volumes by label name. Each group has one label, whose
// value is empty, and counts every stream that has a label of that name.
func VolumesByName(volumes []*Volume) []*Volume {
	groups := map[labels.Set]*Volume{}
	for _, v := range volumes {
		for name := range v.Labels.All() {
			key := labels.FromStrings(name, "")
			if groups[key] == nil {
				groups[key] = &Volume{Labels: key}
			}
			g := groups[key]
			g.Lines, g.Bytes, g.Steps = g.Lines+v.Lines, g.Bytes+v.Bytes, append(g.Steps, v.Steps...)
		}
	}
	for _, g := range groups {
		g.Steps = sumByTime(g.Steps)
	}
	return largestFirst(groups)
}

func largestFirst(groups map[labels.Set]*Volume) []*Volume {
	return slices.SortedFunc(maps.Values(groups), func(a, b *Volume) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), labels.Compare(a.Labels, b.Labels))
	})
}
