package host

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recod/recod/internal/breaker"
)

const (
	// silenceToRest is how long a plugin must have answered nobody before all of its calls are refused.
	silenceToRest = 3 * time.Second
	// longestRest bounds the time between two probes with a batch that keeps failing.
	longestRest = 30 * time.Second
	// forgetAfter is how long after the last failure the suspects are kept.
	forgetAfter  = 2 * longestRest
	mostSuspects = 1024
)

// outcome is what the end of a call says about the plugin.
type outcome int

const (
	answered   outcome = iota // with a sound reply, or with an error of its own
	badAnswer                 // so it is alive, and the batch may be to blame
	noAnswer                  // it crashed or ran out of time, for which it or the batch may be to blame
	restarting                // the batch never reached it
	blameless                 // the caller left or had too little time, or no instance was free
)

// health decides which calls to a plugin are refused. A batch that keeps failing is rested by itself,
// so that one user's data fails no other user. The plugin is rested for all only when it answers
// nobody, and several different batches have had no answer. It is safe for concurrent use.
type health struct {
	// failed is called when the plugin has begun to fail every call, and recovered when it answers again.
	failed    func(error)
	recovered func()

	troubled   atomic.Bool // unless set, a call takes no lock and needs no fingerprint
	lastAnswer atomic.Int64

	mu          sync.Mutex
	suspects    map[uint64]*suspect // by fingerprint
	lastFailure time.Time
	streak      streak
}

// streak is the failures since the last answer.
type streak struct {
	failures   int
	unanswered map[uint64]bool // fingerprints, as many as it takes to rest the plugin
	failing    bool
	err        error
	// Batches that have failed have a probe of their own, so that they cannot use up that of the others.
	suspectsProbe, othersProbe time.Time
}

// suspect is a batch whose last call failed.
type suspect struct {
	failures int
	failedAt time.Time
	rest     time.Duration
	probe    time.Time // when the next is due
	err      error
}

// restedError is a call that was refused.
type restedError struct{ error }

// processStart turns times into numbers that follow the monotonic clock.
var processStart = time.Now()

func newHealth(now time.Time, failed func(error), recovered func()) *health {
	h := &health{failed: failed, recovered: recovered, suspects: map[uint64]*suspect{}}
	h.setLastAnswer(now.Add(-silenceToRest))
	return h
}

func (h *health) setLastAnswer(at time.Time) { h.lastAnswer.Store(int64(at.Sub(processStart))) }

func (h *health) answeredSince(at time.Time) bool {
	return h.lastAnswer.Load() > int64(at.Sub(processStart))
}

// admit returns a restedError for a call that is not to be made. While a probe is allowed to run, no other begins.
func (h *health) admit(now time.Time, allowed time.Duration, batch func() uint64) error {
	if !h.troubled.Load() {
		return nil
	}
	id := batch()
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.suspects[id]
	rested := s != nil && s.failures >= breaker.FailuresToOpen
	if rested && now.Before(s.probe) {
		return restedError{fmt.Errorf("the plugin is being rested for this batch, which keeps failing: %w", s.err)}
	}
	if h.streak.failing && len(h.streak.unanswered) >= breaker.FailuresToOpen {
		probe := &h.streak.othersProbe
		if s != nil {
			probe = &h.streak.suspectsProbe
		}
		if now.Before(*probe) {
			return restedError{fmt.Errorf("the plugin is being rested, since it keeps failing: %w", h.streak.err)}
		}
		*probe = now.Add(breaker.OpenFor)
	}
	if rested {
		s.probe = now.Add(min(allowed, longestRest))
	}
	return nil
}

// record notes how a call ended.
func (h *health) record(now time.Time, o outcome, err error, batch func() uint64) {
	if o == answered {
		h.setLastAnswer(now)
	}
	if o == blameless || o == answered && !h.troubled.Load() {
		return
	}
	id := batch()
	h.mu.Lock()
	defer h.mu.Unlock()
	if o == answered {
		h.acquit(now, id)
		return
	}
	h.troubled.Store(true)
	h.lastFailure = now
	if o != restarting {
		h.blame(now, id, err)
	}
	h.extendStreak(now, o, id, err)
}

func (h *health) acquit(now time.Time, id uint64) {
	if h.streak.failing {
		h.recovered()
	}
	h.streak = streak{}
	delete(h.suspects, id)
	if now.Sub(h.lastFailure) > forgetAfter {
		clear(h.suspects)
	}
	h.troubled.Store(len(h.suspects) > 0)
}

func (h *health) blame(now time.Time, id uint64, err error) {
	s := h.suspects[id]
	if s == nil {
		h.makeRoom()
		s = &suspect{rest: breaker.OpenFor}
		h.suspects[id] = s
	}
	// A probe that fails while other batches are answered shows that this one is to blame.
	if s.failures >= breaker.FailuresToOpen && now.Sub(s.failedAt) >= s.rest && h.answeredSince(s.failedAt) {
		s.rest = min(2*s.rest, longestRest)
	}
	s.failures++
	s.failedAt = now
	s.probe = now.Add(s.rest)
	s.err = err
}

// makeRoom forgets some suspect, if there are too many.
func (h *health) makeRoom() {
	for id := range h.suspects {
		if len(h.suspects) < mostSuspects {
			return
		}
		delete(h.suspects, id)
	}
}

func (h *health) extendStreak(now time.Time, o outcome, id uint64, err error) {
	s := &h.streak
	s.failures++
	s.err = err
	if s.unanswered == nil {
		s.unanswered = map[uint64]bool{}
	}
	if o == noAnswer && len(s.unanswered) < breaker.FailuresToOpen {
		s.unanswered[id] = true
	}
	if !s.failing && s.failures >= breaker.FailuresToOpen && !h.answeredSince(now.Add(-silenceToRest)) {
		s.failing = true
		h.failed(err)
	}
}

// failing reports whether failed was called last, and not recovered.
func (h *health) failing() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.streak.failing
}
