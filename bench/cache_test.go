//go:build linux

package bench

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"testing"
)

var cacheScale = flag.Float64("cache-scale", 1, "multiplies the size and the entries of the large cache; at least 0.01")

const (
	keysToFill = 100 // in a request that fills the cache, or counts what it holds
	keysToRead = 4   // in one that is timed
	smallKeys  = 8_000
)

// twoKB is a list that takes 2,040 bytes in the cache, as numbers and scores.
func twoKB(b []byte, _ byte, n int) []byte { return appendList(b, n%1000, 170, 4) }

// byKeys asks for several keys a request, and goes round them all in a stride that is 1 or a prime.
func byKeys(each, keys, stride int) paths {
	return func(b []byte, n int) []byte {
		b = append(b, "/v1/recommend/bench?keys="...)
		for i := range each {
			b = append(strconv.AppendInt(b, int64((n*each+i)*stride%keys), 10), ',')
		}
		return b[:len(b)-1]
	}
}

// cache is a daemon whose local cache has a size, in bytes.
type cache struct {
	*server
	size float64
}

func startCache(b *testing.B, s *site, size float64) cache {
	b.Setenv("CACHE_SIZE", fmt.Sprintf("%.0fMiB", size/mib))
	return cache{s.serve(nil), size}
}

// visit asks once for each of a range of keys, and returns how many the cache lacked.
func (c cache) visit(from, to int) (missed int) {
	const step = 500 // requests, between looks at the memory
	before := c.misses()
	for c.ask, c.asked = byKeys(keysToFill, to, 1), from/keysToFill; c.asked < to/keysToFill; {
		c.send(min(step, to/keysToFill-c.asked))
		if peak := c.memory("VmHWM"); peak > 1.3*c.size+512*mib {
			c.t.Fatalf("the process has %.0f MiB for a cache of %.0f MiB, and is stopped before it takes the machine's", peak/mib, c.size/mib)
		}
	}
	return c.misses() - before
}

func (c cache) misses() int {
	return int(c.metric("recod_source_reads_total", `tier="local"`, `result="miss"`))
}

func BenchmarkLargeCache(b *testing.B) {
	const mostOver, mostSlower = 0.15, 1.5
	size, entries := 11<<30**cacheScale, int(5_000_000**cacheScale)/keysToFill*keysToFill
	for _, name := range []string{"GOGC", "GOMEMLIMIT"} { // the daemon must need no tuning
		b.Setenv(name, "")
		must(b, os.Unsetenv(name))
	}
	b.Setenv("ORIGIN", startOrigin(b, twoKB))
	s := newSite(b, os.DirFS("rules"), "cache.yaml")
	small := startCache(b, s, 64*mib)
	if free := small.number(wordsAfter(b, "/proc/meminfo", "MemAvailable:")[0]) * 1024; free < 1.4*size {
		b.Fatalf("%.0f MiB of memory are free, and this needs %.0f: try -cache-scale 0.1", free/mib, 1.4*size/mib)
	}
	large := startCache(b, s, size)

	small.visit(0, smallKeys)
	if missed := large.visit(0, entries); missed != entries {
		b.Fatalf("an empty cache lacked %d of %d keys", missed, entries)
	}
	progress("filled, with %.0f s of CPU, in a process of %.0f MiB", large.cpu()/1e6, large.memory("VmHWM")/mib)
	held := entries - large.visit(0, entries)
	name := fmt.Sprintf("a local cache of %.3g GiB, of which 1 MiB is `decoded`, with lists of 2 KB", size/(1<<30))
	report(b, name, fmt.Sprintf("holds %d entries", entries), fmt.Sprintf("%d were there when asked for again", held), held == entries)

	small.ask, large.ask = byKeys(keysToRead, smallKeys, 104_729), byKeys(keysToRead, entries, 104_729)
	before, rate := small.misses()+large.misses(), small.halfPeak()
	p99, median := compareLatency(large.server, small.server, rate)
	missed := small.misses() + large.misses() - before
	report(b, fmt.Sprintf("the same, at a fixed %.0f requests a second, each for %d lists from all over it", rate, keysToRead),
		fmt.Sprintf("a p99 of at most %g times that with a cache of %.0f MiB", mostSlower, small.size/mib),
		fmt.Sprintf("%s; the median is %s; %d misses", p99, median, missed), p99.ratios.median() <= mostSlower && missed == 0)

	// Pages that the cache has not yet written to take no memory, so it is made to overflow.
	filled := large.memory("VmHWM")
	large.visit(entries, entries*5/4)
	if large.metric("recod_local_cache_evictions_total") == 0 {
		b.Fatal("the cache has not overflowed")
	}
	progress("overflowed, after %.0f s of CPU in all", large.cpu()/1e6)
	peak := large.memory("VmHWM")
	report(b, "the same, once a quarter more entries have made it overflow", fmt.Sprintf("a process at most %.0f%% larger than the cache", 100*mostOver),
		fmt.Sprintf("%+.1f%%: a peak RSS of %.2f GiB, and %.2f GiB before the overflow", 100*(peak/size-1), peak/(1<<30), filled/(1<<30)), peak <= (1+mostOver)*size)
}
