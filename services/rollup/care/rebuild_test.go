package care

import (
	"slices"
	"testing"

	stripev1 "github.com/kerflog/kerf/gen/kerf/stripe/v1"
)

func TestUnpublishedUploadsAreLeftOutOfTheChain(t *testing.T) {
	var commits []commit
	for _, span := range [][2]int64{{10, 30}, {0, 10}, {0, 14}, {10, 12}, {32, 40}, {30, 35}} {
		commits = append(commits, commit{Origin: &stripev1.Origin{Start: span[0], End: span[1]}})
	}
	var got []int64
	for _, c := range longestChain(commits) {
		got = append(got, c.GetStart(), c.GetEnd())
	}
	if want := []int64{0, 10, 10, 30, 32, 40}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
