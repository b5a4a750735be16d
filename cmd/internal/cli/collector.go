package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap double between collections. Kerf's is mostly text, which
// costs nothing to mark, so a large heap can do with far less room, and a small
// one should not be collected every few megabytes.
const (
	minHeadroomBytes = 40 << 20
	// headroomPerScannedByte keeps the cost of marking in proportion where the heap does hold pointers.
	headroomPerScannedByte = 2
	// Go's smallest heap goal is this much for each hundred percent.
	goMinHeapBytes = 4 << 20
)

// paceCollector sets the collector's target anew after each cycle, until ctx ends. GOGC overrides it.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" || ctx.Err() != nil {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(gcPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
	// The next cycle finds this object unreachable. Its pointer keeps it out of the allocator's shared blocks.
	runtime.AddCleanup(new(*byte), paceCollector, ctx)
}

// gcPercent returns how far a heap of so many live bytes may grow.
func gcPercent(live, scanned uint64) int {
	live = max(live, goMinHeapBytes)
	headroom := max(minHeadroomBytes, live/8, min(headroomPerScannedByte*scanned, live))
	return int(100 * headroom / live)
}
