// Package gcpace paces the garbage collector for a heap that is large, and has few pointers.
package gcpace

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// The bounds that garbagePercent goes by. A collection delays requests by a few milliseconds. With ampleGarbage
// between collections, they are rare enough on a busy node to stay out of the p99.
const minGarbage, ampleGarbage = 32 << 20, 128 << 20

// Run adjusts GOGC to the heap's contents until ctx ends, unless the GOGC variable is set.
//
// Left alone, Go lets the heap grow to twice what is live. But most of that is the local cache's bytes, or the columns
// of a log. Those have no pointers, and cost nothing to mark: an 11 GiB cache would take 22.
func Run(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for cycles := uint64(0); ; {
		// GOGC is set only just after a cycle, since the scannable bytes also count garbage as it is made.
		metrics.Read(heap)
		if heap[0].Value.Uint64() > cycles {
			cycles = heap[0].Value.Uint64()
			debug.SetGCPercent(garbagePercent(heap[1].Value.Uint64(), heap[2].Value.Uint64()))
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// garbagePercent returns the GOGC that allows the largest of these amounts of garbage: half the scanned bytes,
// half the live bytes up to ampleGarbage, and minGarbage.
func garbagePercent(live, scanned uint64) int {
	return int(1 + 100*max(scanned/2, min(live/2, ampleGarbage), minGarbage)/max(live, 1))
}
