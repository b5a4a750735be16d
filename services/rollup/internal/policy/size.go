package policy

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/services/rollup/internal/rows"
)

// samplesPerPage is how finely a cut is placed within a page's rows.
const samplesPerPage = 64

// StoredBytes returns what the sections take.
func StoredBytes(sections []*catalog.Section) (total int64) {
	for _, s := range sections {
		total += s.GetStoredBytes()
	}
	return total
}

// A weight is some stored bytes whose rows are no later than a time.
type weight struct {
	time  int64
	bytes float64
}

// reach returns the earliest time at which the weights add up to the given bytes.
func reach(weights []weight, bytes float64) (t int64) {
	slices.SortFunc(weights, func(a, b weight) int { return cmp.Compare(a.time, b.time) })
	t = math.MinInt64
	for i := 0; i < len(weights) && bytes > 0; i++ {
		t, bytes = weights[i].time, bytes-weights[i].bytes
	}
	return t
}

// Cut returns the time before which rows must go for the sections to take nine
// tenths of maxBytes; the slack keeps the next cut some way off. Only sections
// near the cut are read, and of those only the times.
func Cut(ctx context.Context, r *rows.Reader, sections []*catalog.Section, maxBytes int64) (int64, error) {
	excess := float64(StoredBytes(sections)) - 0.9*float64(maxBytes)
	var early, late, weights []weight
	for _, s := range sections {
		bytes := float64(s.GetStoredBytes())
		early, late = append(early, weight{s.GetMinTime(), bytes}), append(late, weight{s.GetMaxTime(), bytes})
	}
	soonest, latest := reach(early, excess), reach(late, excess)
	for _, s := range sections {
		if s.GetMaxTime() < soonest {
			excess -= float64(s.GetStoredBytes())
		} else if s.GetMinTime() <= latest {
			sampled, err := sample(ctx, r, s)
			if err != nil {
				return 0, err
			}
			weights = append(weights, sampled...)
		}
	}
	return min(reach(weights, excess), math.MaxInt64-1) + 1, nil
}

// sample spreads a section's bytes evenly over its rows.
func sample(ctx context.Context, r *rows.Reader, s *catalog.Section) (weights []weight, err error) {
	section, err := r.Open(ctx, s)
	if err != nil {
		return nil, err
	}
	rowBytes := float64(s.GetStoredBytes()) / float64(s.GetRows())
	for i := 0; i < len(section.Chunks) && err == nil; i++ {
		err = r.Times(ctx, rows.Chunk{Section: section, Index: i}, func(times []int64) {
			for part := range slices.Chunk(times, len(times)/samplesPerPage+1) {
				weights = append(weights, weight{part[len(part)-1], rowBytes * float64(len(part))})
			}
		})
	}
	return weights, err
}
