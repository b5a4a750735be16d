package policy

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kerflog/kerf/internal/catalog"
)

func stripeOf(key int, size int64, sections int, since time.Time) Stripe {
	return Stripe{catalog.Stripe{Key: fmt.Sprint(key), Size: size, Sections: slices.Repeat([]*catalog.Section{{}}, sections)}, since}
}

func TestADayOfCommitsIsRewrittenOnlyAFewTimes(t *testing.T) {
	const commits, size = 288, 1 << 20
	var live []Stripe
	var written int64
	now := time.Unix(0, 0)
	for i := range 2 * commits { // the second day is quiet
		if now = now.Add(5 * time.Minute); i < commits {
			live = append(live, stripeOf(i, size, 50, now))
		}
		for _, merge := range Merges(live, now) {
			merged := stripeOf(-i, 0, 50, now)
			for _, input := range merge {
				merged.Size += input.Size
				live = slices.DeleteFunc(live, func(s Stripe) bool { return s.Key == input.Key })
			}
			live, written = append(live, merged), written+merged.Size
		}
		if len(live) > 3*fanIn {
			t.Fatalf("there are %d stripes after %d commits", len(live), i)
		}
	}
	times := float64(written) / (commits * size)
	if t.Logf("each byte was rewritten %.1f times", times); times > 4 || len(live) > 2 {
		t.Errorf("that is too often, or %d stripes are too many", len(live))
	}
}

func TestLargeSectionsAreLeftAlone(t *testing.T) {
	var live []Stripe
	for i := range 20 {
		live = append(live, stripeOf(i, 128<<20, 12, time.Unix(0, 0)))
	}
	if merges := Merges(live, time.Unix(1e9, 0)); len(merges) > 0 {
		t.Errorf("got %d merges", len(merges))
	}
}
