package testservers

import (
	"math"
	"regexp"
	"strconv"
	"testing"
)

var heapAlloc = regexp.MustCompile(`(?m)^# HeapAlloc = (\d+)$`)

// LiveHeapMiB returns the size of a daemon's live heap. get fetches a path from the daemon's admin listener. The result is the
// smallest size after each of several garbage collections, because a sync.Pool survives one collection, and requests come and go.
//
// It reads the heap profile, which gives the heap's size from before the profile was written. The heap metric would also
// count the garbage that writing the profile makes.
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
