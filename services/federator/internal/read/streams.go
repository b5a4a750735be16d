package read

import (
	"context"
	"maps"
	"slices"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
)

// itemOverheadBytes is what a map spends on an item besides its text.
const itemOverheadBytes = 96

// A Selector picks streams. An empty one picks all.
type Selector = []*planv1.Matcher

// ParseSelector reads a bare stream selector. Empty text picks all streams.
func ParseSelector(text string) (Selector, error) {
	if text == "" {
		return nil, nil
	}
	return logql.ParseSelector(text)
}

// Tests reports whether the selector has a matcher for the named label.
func Tests(selector Selector, name string) bool {
	return slices.ContainsFunc(selector, func(m *planv1.Matcher) bool { return m.GetName() == name })
}

// Streams returns the streams that any of the selectors picks and that have an
// entry in the range, sorted.
func (r *Reader) Streams(ctx context.Context, span Range, selectors ...Selector) ([]labels.Set, error) {
	found, account := map[labels.Set]struct{}{}, budget.From(ctx)
	for _, selector := range selectors {
		plan := &planv1.Plan{Selector: selector, Start: span.Start, End: span.End, Output: &planv1.Plan_Streams{Streams: &planv1.Streams{}}}
		_, err := r.scan(ctx, plan, func(resp *scanv1.ScanResponse) error {
			size := 0
			for _, stream := range resp.GetStreams() {
				if _, seen := found[labels.View(stream)]; !seen {
					found[labels.View(stream).Clone()] = struct{}{}
					size += len(stream) + itemOverheadBytes
				}
			}
			return account.Grow(int64(size))
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Keys(found), labels.Compare), nil
}

// LabelNames returns the names that the streams use, sorted.
func LabelNames(streams []labels.Set) []string {
	names := map[string]struct{}{}
	for _, stream := range streams {
		for name := range stream.All() {
			names[name] = struct{}{}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// LabelValues returns the values that the streams give one label, sorted.
func LabelValues(streams []labels.Set, name string) []string {
	values := map[string]struct{}{}
	for _, stream := range streams {
		if value, ok := stream.Lookup(name); ok {
			values[value] = struct{}{}
		}
	}
	return slices.Sorted(maps.Keys(values))
}

// Cardinalities returns the number of values of each label of the streams.
func Cardinalities(streams []labels.Set) map[string]int {
	seen, counts := map[labels.Label]bool{}, map[string]int{}
	for _, stream := range streams {
		for name, value := range stream.All() {
			if label := (labels.Label{Name: name, Value: value}); !seen[label] {
				seen[label] = true
				counts[name]++
			}
		}
	}
	return counts
}
