package retry

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausesGrowWithinTheirBoundsUntilTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		last := time.Now()
		var bound, longest time.Duration
		for attempt := range Attempts(ctx, time.Millisecond, 50*time.Millisecond) {
			pause := time.Since(last)
			if pause > bound {
				t.Fatalf("attempt %d came after %v, want at most %v", attempt, pause, bound)
			}
			last = time.Now()
			longest = max(longest, pause)
			bound = min(max(2*bound, time.Millisecond), 50*time.Millisecond)
		}
		if ctx.Err() == nil || longest < 40*time.Millisecond {
			t.Errorf("the loop ended with %v, and its longest pause was %v", ctx.Err(), longest)
		}
	})
}
