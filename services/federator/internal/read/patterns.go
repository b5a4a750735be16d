package read

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
)

// DefaultPatterns is how many patterns an answer holds if the request names no limit.
const DefaultPatterns = 300

// A Pattern is a line template, in the syntax of the |> filter, at one level.
type Pattern struct {
	Text, Level string
	Lines       int64
	// Steps holds the lines of each step that has any, oldest first.
	Steps []Count
}

// A Count is an amount in the step at Time.
type Count struct{ Time, N int64 }

const countBytes = 16

// Patterns returns the most frequent templates of the selected lines. Each
// count is stamped with the start of its step.
func (r *Reader) Patterns(ctx context.Context, selector Selector, span Range, step time.Duration, limit int) ([]*Pattern, error) {
	type key struct{ text, level string }
	found, account := map[key]*Pattern{}, budget.From(ctx)
	plan := &planv1.Plan{Selector: selector, Start: span.Start, End: span.End, Output: &planv1.Plan_Patterns{Patterns: &planv1.Patterns{Step: int64(step)}}}
	_, err := r.scan(ctx, plan, func(resp *scanv1.ScanResponse) error {
		size := 0
		for _, part := range resp.GetPatterns() {
			k := key{string(part.GetText()), string(part.GetLevel())}
			if found[k] == nil {
				found[k] = &Pattern{Text: k.text, Level: k.level}
				size += len(k.text) + 2*itemOverheadBytes
			}
			size += found[k].add(part)
		}
		return account.Grow(int64(size))
	})
	if err != nil {
		return nil, err
	}
	patterns := slices.SortedFunc(maps.Values(found), func(a, b *Pattern) int {
		return cmp.Or(cmp.Compare(b.Lines, a.Lines), strings.Compare(a.Text, b.Text), strings.Compare(a.Level, b.Level))
	})
	patterns = patterns[:min(len(patterns), limit)]
	for _, p := range patterns {
		p.Steps = sumByTime(p.Steps)
	}
	return patterns, nil
}

// add takes in one part of the pattern's counts and returns the bytes it grew by.
func (p *Pattern) add(part *scanv1.Pattern) int {
	times, counts := part.GetTimes(), part.GetCounts()
	for i := range min(len(times), len(counts)) {
		p.Steps = append(p.Steps, Count{times[i], counts[i]})
		p.Lines += counts[i]
	}
	return len(times) * countBytes
}

// sumByTime sorts counts and adds up those of one time, in place.
func sumByTime(counts []Count) []Count {
	slices.SortFunc(counts, func(a, b Count) int { return cmp.Compare(a.Time, b.Time) })
	sums := counts[:0]
	for _, c := range counts {
		if last := len(sums) - 1; last >= 0 && sums[last].Time == c.Time {
			sums[last].N += c.N
		} else {
			sums = append(sums, c)
		}
	}
	return sums
}
