// Package breaker sets when recod opens the circuit breaker of a server that keeps failing. Plugins use the same numbers.
package breaker

import (
	"time"

	"github.com/sony/gobreaker/v2"
)

const (
	// FailuresToOpen is how many failures in a row open a breaker.
	FailuresToOpen = 5
	// OpenFor is how long an open breaker refuses calls before it lets one through as a probe.
	OpenFor = time.Second
)

// Settings returns the settings of a circuit breaker that calls opened when it trips, and closed when a probe succeeds.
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
