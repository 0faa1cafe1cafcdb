package testservers

import (
	"math"
	"regexp"
	"strconv"
	"testing"
)

var heapAlloc = regexp.MustCompile(`(?m)^# HeapAlloc = (\d+)$`)

// LiveHeapMiB asks a daemon's admin listener, through get, what it holds on to. That is the least after any
// of a few collections, since the pools outlast one and requests come and go.
//
// The text of the profile has the heap's size from before it was written. The metric would count the garbage of that.
func LiveHeapMiB(t testing.TB, get func(path string) string) float64 {
	t.Helper()
	least := math.Inf(1)
	for range 5 {
		found := heapAlloc.FindStringSubmatch(get("/debug/pprof/heap?gc=1&debug=1"))
		if found == nil {
			t.Fatal("the heap profile has no HeapAlloc")
		}
		bytes, err := strconv.ParseFloat(found[1], 64)
		if err != nil {
			t.Fatal(err)
		}
		least = min(least, bytes/(1<<20))
	}
	return least
}
