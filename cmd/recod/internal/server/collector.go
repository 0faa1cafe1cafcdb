package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A cycle holds requests up for a few milliseconds. With ample garbage it is rare enough, on a busy node, to stay out of the p99.
const leastGarbage, ampleGarbage = 32 << 20, 128 << 20

// paceCollector keeps the garbage collector in step with its work until ctx ends, unless GOGC is set.
//
// Left alone, Go lets the heap grow to twice what is live. But most of that is the local cache's bytes,
// which have no pointers and cost nothing to mark: an 11 GiB cache would take 22.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	for cycles := uint64(0); ; {
		// Only just after a cycle, since the bytes to scan take in the garbage as it is made.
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

// garbagePercent is the GOGC that allows garbage of half the bytes that the collector has to scan,
// or of half the heap as far as that is ample.
func garbagePercent(live, scanned uint64) int {
	return int(1 + 100*max(scanned/2, min(live/2, ampleGarbage), leastGarbage)/max(live, 1))
}
