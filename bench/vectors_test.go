package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
)

var keptVectors = flag.String("vectors", "", "a directory in which to keep the vectors and faiss's indexes for another run")

// vectorSet is a folder of generated vectors, with queries and their true neighbours.
type vectorSet struct {
	count, length int
	folder        string
}

func (v vectorSet) String() string { return fmt.Sprintf("the top 100 of %d x %d", v.count, v.length) }

func makeVectors(b *testing.B, count, length int) vectorSet {
	testservers.NeedPython(b, "faiss", "pyarrow")
	v := vectorSet{count, length, filepath.Join(cmp.Or(*keptVectors, b.TempDir()), fmt.Sprint(count, "x", length))}
	if _, err := os.Stat(filepath.Join(v.folder, "made.json")); err != nil {
		must(b, os.MkdirAll(v.folder, 0o700))
		plugintest.Run(b, nil, "python3", "peers/vectors.py", "make", v.folder, strconv.Itoa(count), strconv.Itoa(length))
	}
	return v
}

// searched is the mean time and recall of an index's searches.
type searched struct {
	Name           string
	Micros, Recall float64
}

// searchComparison has faiss's times as its first series, so its ratios say how many times faster recod is.
type searchComparison struct {
	comparison
	faiss, recod searched
}

func (c searchComparison) String() string {
	return fmt.Sprintf("%v; recall %.4f for faiss's %s, and %.4f for recod", c.comparison, c.faiss.Recall, c.faiss.Name, c.recod.Recall)
}

// compareSearches times the quickest of some faiss indexes and recod's index, in turns.
func compareSearches(b *testing.B, v vectorSet, turns int, variable string, factories ...string) (c searchComparison) {
	program := plugintest.Program(b, "bench/search")
	for range min(*rounds, turns) {
		runJSON(b, &c.faiss, variable, append([]string{"python3", "peers/vectors.py", "time", v.folder}, factories...)...)
		runJSON(b, &c.recod, variable, program, v.folder)
		c.add(c.faiss.Micros, c.recod.Micros)
	}
	return c
}

const withAVX2, withoutAVX2 = "GODEBUG=", "GODEBUG=cpu.avx2=off"

func BenchmarkVectorsExact(b *testing.B) {
	for _, length := range []int{64, 384} {
		v := makeVectors(b, 100_000, length)
		target := ""
		if length == 64 {
			target = "at least 4 times, with a recall of .999"
		}
		c := compareSearches(b, v, 7, withAVX2, "Flat")
		report(b, "faiss against recod, for "+v.String(), target, c.String(), c.ratios.median() >= 4 && c.recod.Recall >= 0.999)
		report(b, "the same, with recod not using AVX2", "", compareSearches(b, v, 3, withoutAVX2, "Flat").String(), true)
	}
}

func BenchmarkVectorsPartitioned(b *testing.B) {
	b.Run("64", func(b *testing.B) {
		v := makeVectors(b, 1_000_000, 64)
		c := compareSearches(b, v, 3, withAVX2, "IVF1024,Flat", "IVF4096,Flat", "HNSW32")
		report(b, "faiss against recod, for "+v.String(), "at least 1 times, with a recall of .95", c.String(), c.ratios.median() >= 1 && c.recod.Recall >= 0.95)
		reportServing(b, v, "at most 60 s", "at most 1.5 times")
	})
	b.Run("portable", func(b *testing.B) {
		v := makeVectors(b, 1_000_000, 64)
		report(b, "faiss against recod not using AVX2, for "+v.String(), "", compareSearches(b, v, 1, withoutAVX2, "IVF4096,Flat").String(), true)
	})
	b.Run("384", func(b *testing.B) {
		v := makeVectors(b, 1_000_000, 384)
		// HNSW is left out, since it is the slower at 64 dimensions and takes long to build.
		report(b, "faiss against recod, for "+v.String(), "", compareSearches(b, v, 1, withAVX2, "IVF1024,Flat").String(), true)
		reportServing(b, v, "", "")
	})
}

// served is how long a daemon took to start, and its resident bytes.
type served struct {
	start                  time.Duration
	ready, underLoad, peak float64
}

// reportServing compares a daemon with one that has few vectors. Under load, any daemon holds its program and over 100 MiB of garbage.
func reportServing(b *testing.B, v vectorSet, startTarget, memoryTarget string) {
	large := serveVectors(b, v)
	small := serveVectors(b, makeVectors(b, 1000, v.length))
	report(b, "the daemon's start with those vectors", startTarget, fmt.Sprintf("%.0f s", large.start.Seconds()), large.start <= time.Minute)
	plain := float64(4 * v.count * v.length)
	added := large.underLoad - small.underLoad
	report(b, "the resident memory that they add under load, against the vectors as float32", memoryTarget,
		fmt.Sprintf("%.2f times: %.0f MiB against %.0f MiB. The whole daemon has %.0f MiB once ready, %.0f MiB under load, and %.0f MiB at its peak",
			added/plain, added/mib, plain/mib, large.ready/mib, large.underLoad/mib, large.peak/mib), added <= 1.5*plain)
}

// serveVectors loads the vectors into the embedded store, and measures a daemon that searches them.
func serveVectors(b *testing.B, v vectorSet) (measured served) {
	s := newSite(b, os.DirFS("rules"), "vectors.yaml")
	s.run("load", "video", filepath.Join(v.folder, "vectors.parquet"))
	began := time.Now()
	daemon := s.serve(byUser("near", 0, v.count))
	measured.start = time.Since(began)
	measured.ready = daemon.memory("VmRSS")
	for n := range 20_000 {
		if found := len(daemon.ids(n)); found != 100 {
			b.Fatalf("a search has found %d videos", found)
		}
	}
	measured.underLoad = daemon.memory("VmRSS")
	measured.peak = daemon.memory("VmHWM")
	return measured
}
