package placement

import (
	"fmt"
	"math"
	"testing"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
)

func TestAJoiningHistoricalTakesOnlyItsShare(t *testing.T) {
	sections := make([]*scanv1.Section, 20000)
	for i := range sections {
		sections[i] = &scanv1.Section{Key: fmt.Sprintf("%08x.stripe", i/20), IndexOffset: int64(i%20) << 12}
	}
	var nodes []*clusterv1.Node
	owners := map[*scanv1.Section]int{}
	for n := 1; n <= 12; n++ {
		nodes = append(nodes, &clusterv1.Node{Name: fmt.Sprint("historical-", n)})
		moved := 0
		for i, share := range divide(sections, nodes) {
			if part := float64(len(share)*n) / float64(len(sections)); math.Abs(part-1) > 0.1 {
				t.Errorf("node %d of %d has %.2f of a fair share", i+1, n, part)
			}
			for _, s := range share {
				if owner, placed := owners[s]; !placed || owner != i {
					if moved++; i != n-1 {
						t.Fatalf("a section moved between the old nodes %d and %d", owner+1, i+1)
					}
				}
				owners[s] = i
			}
		}
		t.Logf("node %d took %.1f%% of the sections", n, 100*float64(moved)/float64(len(sections)))
	}
}
