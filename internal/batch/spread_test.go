package batch

import (
	"fmt"
	"maps"
	"testing"

	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/labels"
)

func TestASpreadMovesOnlyItsAppsLaterEntries(t *testing.T) {
	var b Builder
	build := func(spreads map[string][]Spread, app string, times ...int64) map[string]uint32 {
		b.Reset("acme", Router{Partitions: 16, Spread: 2, Spreads: spreads})
		for pod := range 200 {
			b.Stream(labels.FromStrings(labels.App, app, "pod", fmt.Sprint(pod)))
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
	spreads := map[string][]Spread{"web": {{Start: 100, Partitions: 7}, {Start: 200}}}
	if !maps.Equal(build(nil, "web", 99), build(spreads, "web", 99)) || !maps.Equal(build(nil, "db", 150), build(spreads, "db", 150)) {
		t.Error("a retry after the change has other records than the first attempt")
	}
	parts := map[string]uint32{}
	for time, want := range map[int64]int{99: 2, 100: 7, 200: 2} {
		records := build(spreads, "web", time)
		if maps.Copy(parts, records); len(records) != want {
			t.Errorf("entries of time %d go to %d partitions, not %d", time, len(records), want)
		}
	}
	whole, ids := build(spreads, "web", 200, 99, 100), map[string]bool{}
	for record := range whole {
		ids[record[1:headerBytes]] = true
	}
	if len(ids) != 2+7+2 || !maps.Equal(whole, parts) {
		t.Errorf("entries under three spreads give %d ids, and not the records of each", len(ids))
	}
}
