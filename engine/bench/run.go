package bench

import (
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// Micros is a time in microseconds.
type Micros float64

// mean returns a time's share for each of n requests, to the nanosecond.
func mean(d time.Duration, n int) Micros { return Micros(d/time.Duration(n)) / 1000 }

// Duration returns the same time.
func (m Micros) Duration() time.Duration { return time.Duration(math.Round(float64(m) * 1000)) }

// Run is some passes through the requests, one request at a time, with no meter. CPU and memory are
// the whole process's, per request, so they take in the collector and the stores' clients.
type Run struct {
	Passes int `json:"passes"`
	Outcomes
	PerSecond   float64 `json:"per_second"`
	Mean        Micros  `json:"mean_us"`
	Median      Micros  `json:"median_us"`
	P99         Micros  `json:"p99_us"`
	CPU         Micros  `json:"cpu_us"`
	Allocations float64 `json:"allocations"`
	Bytes       float64 `json:"bytes"`
}

// Run makes whole passes, until it has made that many and that long has gone by. There must be a request.
func (b *Bench) Run(ctx context.Context, passes int, least time.Duration) (run Run) {
	latencies := make(sample, 0, sampleSize)
	runtime.GC() // of what came before
	before := used()
	began := time.Now()
	var elapsed time.Duration
	for ; run.Passes < passes || elapsed < least; run.Passes++ {
		for i := range b.requests {
			b.ask(ctx, b.requests[i], &run.Outcomes)
			now := time.Since(began)
			latencies.add(now-elapsed, run.Requests)
			elapsed = now
		}
	}
	b.runner.Wait() // for reads that outlast their requests, which are this run's cost
	after := used()
	n := float64(run.Requests)
	run.PerSecond = n / max(elapsed, 1).Seconds()
	run.Mean = mean(elapsed, run.Requests)
	run.Median = mean(latencies.percentile(50), 1)
	run.P99 = mean(latencies.percentile(99), 1)
	run.CPU = mean(after.cpu-before.cpu, run.Requests)
	run.Allocations = float64(after.allocations-before.allocations) / n
	run.Bytes = float64(after.bytes-before.bytes) / n
	return run
}

type usage struct {
	cpu                time.Duration
	allocations, bytes uint64
}

func used() usage {
	var memory runtime.MemStats
	var process syscall.Rusage
	runtime.ReadMemStats(&memory)
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &process) // it fails only for bad arguments
	return usage{time.Duration(process.Utime.Nano() + process.Stime.Nano()), memory.Mallocs, memory.TotalAlloc}
}

// sample holds as many latencies as it has room for, drawn evenly, so that a long run allocates none.
type sample []time.Duration

const sampleSize = 1 << 17

// add offers it the nth latency, from 1.
func (s *sample) add(d time.Duration, nth int) {
	if len(*s) < cap(*s) {
		*s = append(*s, d)
	} else if at := rand.IntN(nth); at < len(*s) {
		(*s)[at] = d
	}
}

// percentile is by nearest rank. It sorts the sample.
func (s sample) percentile(p int) time.Duration {
	slices.Sort(s)
	return s[(len(s)*p+99)/100-1]
}
