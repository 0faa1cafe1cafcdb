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

// mean returns d divided among n requests, to the nanosecond.
func mean(d time.Duration, n int) Micros { return Micros(d/time.Duration(n)) / 1000 }

// Duration converts m to a time.Duration.
func (m Micros) Duration() time.Duration { return time.Duration(math.Round(float64(m) * 1000)) }

// Run is the figures of some passes through the requests, one request at a time, with no meter. CPU, Allocations and Bytes
// are per request, and are measured for the whole process, so they include the garbage collector and the stores' clients.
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

// Run makes whole passes through the requests, until it has made the given number and the least time has passed. The Bench
// must have a request.
func (b *Bench) Run(ctx context.Context, passes int, least time.Duration) (run Run) {
	latencies := make(sample, 0, sampleSize)
	runtime.GC() // so that earlier garbage is not charged to this run
	before := readUsage()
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
	b.runner.Wait() // reads that outlast their requests are part of this run's cost
	after := readUsage()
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

// usage is what the process has used since it started.
type usage struct {
	cpu                time.Duration
	allocations, bytes uint64
}

func readUsage() usage {
	var memory runtime.MemStats
	var process syscall.Rusage
	runtime.ReadMemStats(&memory)
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &process) // it fails only for bad arguments
	return usage{time.Duration(process.Utime.Nano() + process.Stime.Nano()), memory.Mallocs, memory.TotalAlloc}
}

// sample is a reservoir sample of latencies. Its capacity is fixed, so that a long run does not allocate.
type sample []time.Duration

const sampleSize = 1 << 17

// add offers the sample the nth latency, counting from 1.
func (s *sample) add(d time.Duration, nth int) {
	if len(*s) < cap(*s) {
		*s = append(*s, d)
	} else if at := rand.IntN(nth); at < len(*s) {
		(*s)[at] = d
	}
}

// percentile returns the pth percentile, by nearest rank. It sorts the sample.
func (s sample) percentile(p int) time.Duration {
	slices.Sort(s)
	return s[(len(s)*p+99)/100-1]
}
