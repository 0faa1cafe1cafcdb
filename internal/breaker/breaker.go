// Package breaker has the policy by which recod rests a server that keeps failing. Plugins share its numbers.
package breaker

import (
	"time"

	"github.com/sony/gobreaker/v2"
)

const (
	// FailuresToOpen is how many failures in a row open a breaker.
	FailuresToOpen = 5
	// OpenFor is the time between two probes.
	OpenFor = time.Second
)

// Settings returns those of a breaker that calls opened when it trips, and closed when a probe has succeeded.
func Settings(opened, closed func()) gobreaker.Settings {
	return gobreaker.Settings{
		Timeout:     OpenFor,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= FailuresToOpen },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if from == gobreaker.StateClosed {
				opened()
			} else if to == gobreaker.StateClosed {
				closed()
			}
		},
	}
}
