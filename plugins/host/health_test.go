package host

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"
)

// trial is a plugin's health under a clock that the test moves.
type trial struct {
	*health
	now   time.Time
	gauge int
}

func newTrial() *trial {
	t := &trial{now: time.Now()}
	t.health = newHealth(t.now, func(error) { t.gauge++ }, func() { t.gauge-- })
	return t
}

// call moves the clock by 10 ms, and reports whether the call was made.
func (t *trial) call(batch uint64, o outcome) bool {
	t.now = t.now.Add(10 * time.Millisecond)
	id := func() uint64 { return batch }
	if t.admit(t.now, time.Millisecond, id) != nil {
		return false
	}
	t.record(t.now, o, errors.New("it failed"), id)
	return true
}

func TestNoShareOfUsersWhoCrashAPluginOpensTheBreakerForTheOthers(t *testing.T) {
	rng, h := rand.New(rand.NewPCG(1, 1)), newTrial()
	h.call(0, answered)
	for range 20_000 {
		user := rng.Uint64N(5000)
		if user%10 != 0 {
			h.call(user, noAnswer)
		} else if !h.call(user, answered) {
			t.Fatalf("the user %d was refused", user)
		}
	}
	if h.gauge != 0 || len(h.suspects) != maxSuspects {
		t.Errorf("the gauge is %d, with %d suspects", h.gauge, len(h.suspects))
	}
}

func TestABatchThatFailsAloneIsTriedEverMoreSeldom(t *testing.T) {
	h, made := newTrial(), 0
	for range 5000 { // 100 s
		h.call(1, answered)
		if h.call(2, noAnswer) {
			made++
		}
	}
	// Five, and then probes after 1, 2, 4, 8, 16, 30 and 30 s.
	if made != 12 {
		t.Errorf("%d calls were made", made)
	}
	h.now = h.now.Add(maxProbeInterval)
	if !h.call(2, answered) || h.hasFailures.Load() {
		t.Error("the batch is still a suspect once it has been answered")
	}
}

func TestAPluginThatStopsAnsweringIsRefusedUntilAProbeSucceeds(t *testing.T) {
	h := newTrial()
	h.call(0, answered)
	made := 0
	for user := range uint64(1300) { // 13 s
		if h.call(user, noAnswer) && user >= 300 {
			made++
		}
	}
	if made != 10 || h.gauge != 1 {
		t.Errorf("in 10 s with the breaker open %d calls were made, and the gauge is %d", made, h.gauge)
	}
	// The users who have failed do not take the probe of one who has not.
	for i := range uint64(100) {
		h.call(i, noAnswer)
	}
	if !h.call(9000, answered) || !h.call(9001, answered) || h.gauge != 0 {
		t.Errorf("the breaker is still open, and the gauge is %d", h.gauge)
	}
}

func TestFailuresThatSayNothingOfThePluginOpenNoBreaker(t *testing.T) {
	for _, o := range []outcome{blameless, restarting} {
		h := newTrial()
		for i := range uint64(1000) {
			if !h.call(i%7, o) {
				t.Fatalf("a call was refused after the outcome %d", o)
			}
		}
	}
}
