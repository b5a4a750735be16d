package batch

import (
	"fmt"
	"maps"
	"math"
	"testing"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
)

func TestARetryThatSpansAddedPartitionsGivesTheSameRecords(t *testing.T) {
	before := []journal.Layout{{Start: math.MinInt64, Partitions: []uint32{0, 1, 2}}}
	after := []journal.Layout{before[0], {Start: 100, Partitions: []uint32{0, 1, 2, 7, 8}}}
	var b Builder
	build := func(layouts []journal.Layout, times ...int64) map[string]uint32 {
		b.Reset("acme", Router{Layouts: layouts})
		for app := range 50 {
			b.Stream(labels.FromStrings(labels.App, fmt.Sprint("app", app)))
			for _, time := range times {
				b.Add(entry.Entry{Time: time, Line: "line"})
			}
		}
		records := map[string]uint32{}
		for _, r := range b.Finish(NamedKey("request")) {
			records[string(r.Value)] = r.Partition
		}
		return records
	}
	old := build(before, 99, math.MinInt64)
	if retry := build(after, 99, math.MinInt64); len(old) != 3 || !maps.Equal(old, retry) {
		t.Errorf("the first attempt has %d records, and the retry %d others", len(old), len(retry))
	}
	both, ids := build(after, 99, 100, math.MinInt64, math.MaxInt64), map[string]bool{}
	for record := range both {
		ids[record[1:headerBytes]] = true
	}
	maps.Copy(old, build(after, 100, math.MaxInt64))
	if len(ids) != 3+5 || !maps.Equal(both, old) {
		t.Errorf("entries of both layouts give %d ids, and not the records of each", len(ids))
	}
}
