package dedupe

import (
	"testing"

	"github.com/kerflog/kerf/internal/catalog"
)

func TestWindow(t *testing.T) {
	w := New(100, 3)
	for i, step := range []struct {
		id     byte
		time   int64
		isNew  bool
		oldest int64
	}{
		{1, 10, true, 10},
		{1, 110, false, 10}, // at the window's edge
		{1, 111, true, 111}, // a repeat does not renew an id
		{2, 50, true, 111},  // the clock went back
		{2, 120, false, 111},
		{3, 120, true, 111},
		{4, 120, true, 50}, // one too many
		{1, 120, true, 120},
	} {
		if got := w.Admit(catalog.BatchID{ID: [16]byte{step.id}, Time: step.time}); got != step.isNew || w.Oldest() != step.oldest {
			t.Fatalf("step %d: Admit is %v and Oldest %d, want %v and %d", i, got, w.Oldest(), step.isNew, step.oldest)
		}
	}
}
