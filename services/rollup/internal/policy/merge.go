// Package policy decides which stripes to merge, and where a size cap cuts.
//
// Rollup always replaces whole stripes. A live stripe therefore has no dead
// section, and replacing it is all that it takes to remove its bytes.
package policy

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kerflog/kerf/internal/catalog"
)

const (
	// A stripe is left alone for good once its sections are this large on average,
	// or it is too large to be merged with its like.
	largeSectionBytes = 8 << 20
	maxMergeBytes     = 1 << 30
	maxMergeStripes   = 512

	// While a group grows, a merge takes at least this many stripes, and makes one
	// four times the size of the largest. So a byte is rewritten about once for
	// each fourfold growth.
	fanIn = 8
	// A group that has had no new stripe for this long is tidied up further.
	quiet = time.Hour
)

// NoDay stands for several days.
const NoDay = math.MinInt64

// Day returns the number of the UTC day that holds all times from first to last, or NoDay.
func Day(first, last int64) int64 {
	if day := dayOf(first); day == dayOf(last) {
		return day
	}
	return NoDay
}

func dayOf(t int64) int64 {
	const length = int64(24 * time.Hour)
	if t < 0 {
		return (t+1)/length - 1
	}
	return t / length
}

// A Stripe is a live stripe with its size, and the time of its publishing.
type Stripe struct {
	catalog.Stripe
	Since time.Time
}

func (s Stripe) day() int64 {
	first, last := int64(math.MaxInt64), int64(math.MinInt64)
	for _, section := range s.Sections {
		first, last = min(first, section.GetMinTime()), max(last, section.GetMaxTime())
	}
	return Day(first, last)
}

// Merges returns sets of stripes that are worth merging now, newest day first.
// Stripes of one day merge with each other. Those with late lines span several
// days and form a group of their own, whose merge sorts their rows into days.
func Merges(stripes []Stripe, now time.Time) (merges [][]catalog.Stripe) {
	groups := map[int64][]Stripe{}
	for _, s := range stripes {
		if s.Size < largeSectionBytes*int64(len(s.Sections)) && s.Size < maxMergeBytes/2 {
			groups[s.day()] = append(groups[s.day()], s)
		}
	}
	for _, day := range slices.Backward(slices.Sorted(maps.Keys(groups))) {
		if merge := pick(groups[day], now); merge != nil {
			merges = append(merges, merge)
		}
	}
	return merges
}

// pick returns as many of a group's smallest stripes as can be merged without
// rewriting a large one for the sake of a few small ones.
func pick(group []Stripe, now time.Time) (merge []catalog.Stripe) {
	isQuiet := !slices.ContainsFunc(group, func(s Stripe) bool { return now.Sub(s.Since) < quiet })
	slices.SortFunc(group, func(a, b Stripe) int { return cmp.Or(cmp.Compare(a.Size, b.Size), cmp.Compare(a.Key, b.Key)) })
	var count int
	var smaller int64
	for i, largest := range group[:min(len(group), maxMergeStripes)] {
		if smaller+largest.Size > maxMergeBytes {
			break
		}
		if i+1 >= fanIn && 3*largest.Size <= smaller || isQuiet && largest.Size <= 2*smaller {
			count = i + 1
		}
		smaller += largest.Size
	}
	for _, s := range group[:count] {
		merge = append(merge, s.Stripe)
	}
	return merge
}
