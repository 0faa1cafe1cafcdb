// Package clock gives the time by which cached values age.
//
// The wall clock will not do, since a step back would keep values fresh for that much longer. Nor will the
// monotonic clock, which stands still while the machine sleeps. So this clock is the wall clock, with each
// step back undone.
package clock

import (
	"sync/atomic"
	"time"
)

// Now returns the time in milliseconds. It is Unix time until the wall clock first steps back.
func Now() int64 {
	wall, lead := read()
	return wall + lead
}

// Lead returns how far Now is ahead of Unix time, in milliseconds. Subtract it from a time that leaves this process.
func Lead() int64 {
	_, lead := read()
	return lead
}

// Step makes this package act as if the wall clock had been stepped. Step is for tests, which cannot change the real clock.
func Step(by time.Duration) { simulated.Add(by.Milliseconds()) }

// minStep is the smallest step that is noticed, in milliseconds. It allows for the two clocks being read at different instants.
const minStep = 50

// steps sums up what the wall clock has done since the process started. Its fields are milliseconds.
type steps struct {
	net  int64 // forward steps, less backward ones
	back int64
}

var (
	started   = time.Now()
	seen      atomic.Pointer[steps]
	simulated atomic.Int64
)

func init() { seen.Store(new(steps)) }

// read returns the wall clock and the sum of its backward steps, in milliseconds. It records any new step.
func read() (wall, lead int64) {
	for {
		known := seen.Load()
		wall, net := readClocks()
		if abs(net-known.net) < minStep {
			return wall, known.back
		}
		// A goroutine that was paused between the two clocks sees a step that is not there.
		_, again := readClocks()
		if abs(again-net) < minStep {
			seen.CompareAndSwap(known, &steps{net: net, back: known.back + max(known.net-net, 0)})
		}
	}
}

// readClocks returns the wall clock, and how much more it has advanced than the monotonic clock.
func readClocks() (wall, net int64) {
	now := time.Now()
	wall = now.UnixMilli() + simulated.Load()
	return wall, wall - started.UnixMilli() - now.Sub(started).Milliseconds()
}

func abs(n int64) int64 { return max(n, -n) }
