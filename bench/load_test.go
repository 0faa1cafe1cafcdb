package bench

import (
	"math"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const connections = 16

// onConnections runs work on each of several new connections, and returns a function that waits for them all.
// Until then this process keeps to one processor, and leaves the rest to the server.
func (s *server) onConnections(n int, work func(*client) error) (wait func() error) {
	clients := make([]*client, n)
	for i := range clients {
		clients[i] = s.connect()
	}
	var all errgroup.Group
	processors := runtime.GOMAXPROCS(1)
	for _, c := range clients {
		all.Go(func() error {
			defer c.Close()
			return work(c)
		})
	}
	return func() error {
		defer runtime.GOMAXPROCS(processors)
		return all.Wait()
	}
}

// flood has each connection ask again as soon as it is answered, until a count or a time is reached.
// It returns a function that waits for that, and gives the count.
func (s *server) flood(most int, longest time.Duration) (wait func() int) {
	var taken, answered atomic.Int64
	first, end := s.asked, time.Now().Add(longest)
	done := s.onConnections(connections, func(c *client) error {
		for time.Now().Before(end) {
			n := int(taken.Add(1))
			if n > most {
				break
			}
			if err := c.get(s.ask, first+n-1); err != nil {
				return err
			}
			answered.Add(1)
		}
		return nil
	})
	return func() int {
		s.check(done())
		s.asked += int(answered.Load())
		return int(answered.Load())
	}
}

// send makes exactly so many requests.
func (s *server) send(requests int) {
	if answered := s.flood(requests, 10*time.Minute)(); answered < requests {
		s.t.Fatalf("only %d of %d requests were answered in time", answered, requests)
	}
}

// peak floods the server for a turn. It returns the microseconds of CPU for a request, and the requests a second.
func (s *server) peak() (cost, rate float64) {
	before, began := s.cpu(), time.Now()
	requests := float64(s.flood(math.MaxInt, *roundTime)())
	return (s.cpu() - before) / requests, requests / time.Since(began).Seconds()
}

// compareCPU has the daemon and the baseline take turns, after one each to warm up.
func compareCPU(daemon, baseline *server) (c comparison) {
	daemon.peak()
	baseline.peak()
	for range *rounds {
		ours, ourRate := daemon.peak()
		theirs, theirRate := baseline.peak()
		progress("recod %6.1f µs, %6.0f a second; baseline %6.1f µs, %6.0f a second", ours, ourRate, theirs, theirRate)
		c.add(ours, theirs)
	}
	daemon.profile(func() { daemon.peak() })
	return c
}
