package sample

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestTheIncidentFollowsItsOneCause(t *testing.T) {
	end := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	var causes, failures []time.Time
	var done float64
	for push, share := range NewShop(end).History() {
		done = share
		for _, stream := range push.GetStreams() {
			for _, e := range stream.GetEntries() {
				at, line := e.GetTime().AsTime(), e.GetLine()
				switch {
				case at.After(end) || at.Before(end.Add(-Span-time.Minute)):
					t.Fatalf("%v is outside the history: %s", at, line)
				case line[0] == '{' && !json.Valid([]byte(line)):
					t.Fatalf("broken JSON: %s", line)
				case strings.Contains(line, "DB_POOL_SIZE"):
					causes = append(causes, at)
				case strings.Contains(line, "pool exhausted"):
					failures = append(failures, at)
				}
			}
		}
	}
	if done != 1 || len(causes) != 1 || len(failures) < 100 {
		t.Fatalf("got progress %v, %d causes and %d failures", done, len(causes), len(failures))
	}
	for _, at := range failures {
		if at.Before(causes[0]) {
			t.Fatalf("a failure at %v precedes its cause at %v", at, causes[0])
		}
	}
}
