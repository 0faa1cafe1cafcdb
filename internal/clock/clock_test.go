package clock

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyForwardStepsMoveTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := Now()
		expect := func(elapsed, lead time.Duration) {
			t.Helper()
			if got := Now() - start; got != elapsed.Milliseconds() || Lead() != lead.Milliseconds() {
				t.Errorf("%d ms have passed with a lead of %d ms, want %v and %v", got, Lead(), elapsed, lead)
			}
		}
		time.Sleep(time.Second)
		expect(time.Second, 0)
		Step(-time.Hour)
		expect(time.Second, time.Hour)
		time.Sleep(time.Second)
		expect(2*time.Second, time.Hour)
		Step(time.Minute) // as when a laptop wakes
		expect(time.Minute+2*time.Second, time.Hour)
	})
}
