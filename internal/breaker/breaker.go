// Package breaker has the one policy by which recod rests a server or a plugin that keeps failing.
package breaker

import (
	"time"

	"github.com/sony/gobreaker/v2"
)

const (
	failuresToOpen = 5
	openFor        = time.Second
)

// Settings returns those of a breaker that calls opened when it trips, and closed when a probe has succeeded.
func Settings(opened, closed func()) gobreaker.Settings {
	return gobreaker.Settings{
		Timeout:     openFor,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failuresToOpen },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if from == gobreaker.StateClosed {
				opened()
			} else if to == gobreaker.StateClosed {
				closed()
			}
		},
	}
}
