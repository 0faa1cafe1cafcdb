//go:build linux

package bench

import (
	"encoding/binary"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// paced sends requests at a fixed rate, whether or not the earlier ones have been answered. It returns a function that
// waits for them, and gives the microseconds of each from when it was due: a stall counts for all that it holds up.
func (s *server) paced(rate float64, length time.Duration) (wait func() series) {
	latencies, first := make(series, max(int(rate*length.Seconds()), 1)), s.asked
	gap, due := time.Duration(float64(time.Second)/rate), make(chan int, len(latencies))
	var began time.Time
	done := s.onConnections(4*connections, func(c *client) error {
		for n := range due {
			if err := c.get(s.ask, first+n); err != nil {
				return err
			}
			latencies[n] = (time.Since(began) - time.Duration(n+1)*gap).Seconds() * 1e6
		}
		return nil
	})
	ticked := make(chan error, 1)
	go func() {
		defer close(due)
		began = time.Now()
		ticked <- tick(gap, len(latencies), due)
	}()
	return func() series {
		s.check(errors.Join(done(), <-ticked))
		s.asked += len(latencies)
		return latencies
	}
}

// tick counts from 0, a gap apart, and skips nothing if it is late. It uses the kernel's timer, since those of
// an idle Go process can be a millisecond late, which would hide the difference between two servers.
func tick(gap time.Duration, count int, to chan<- int) error {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return err
	}
	timer, every := os.NewFile(uintptr(fd), "timer"), unix.NsecToTimespec(gap.Nanoseconds())
	defer timer.Close()
	if err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: every, Interval: every}, nil); err != nil {
		return err
	}
	expiries := make([]byte, 8)
	for n := 0; n < count; {
		if _, err := timer.Read(expiries); err != nil {
			return err
		}
		for last := min(n+int(binary.NativeEndian.Uint64(expiries)), count); n < last; n++ {
			to <- n
		}
	}
	return nil
}
