// Package retry paces the loops that repeat a call to a store.
package retry

import (
	"context"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Attempts yields 1 at once, and the number of each further attempt after a pause, until ctx ends.
//
// Each pause is random, which keeps colliding callers from retrying in step. The first is at most firstPause, and that
// bound doubles up to maxPause.
func Attempts(ctx context.Context, firstPause, maxPause time.Duration) iter.Seq[int] {
	return func(yield func(int) bool) {
		// With a factor of 1, the library draws from zero to twice the interval.
		pauses := backoff.ExponentialBackOff{InitialInterval: firstPause / 2, MaxInterval: maxPause / 2, Multiplier: 2, RandomizationFactor: 1}
		for attempt := 1; yield(attempt); attempt++ {
			select {
			case <-time.After(pauses.NextBackOff()):
			case <-ctx.Done():
				return
			}
		}
	}
}
