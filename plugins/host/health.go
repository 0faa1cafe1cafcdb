package host

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recod/recod/internal/breaker"
)

const (
	// silenceToOpen is how long a plugin must have answered no call before all of its calls are refused.
	silenceToOpen = 3 * time.Second
	// maxProbeInterval bounds the time between two probes with a batch that keeps failing.
	maxProbeInterval = 30 * time.Second
	// forgetAfter is how long after the last failure the suspects are kept.
	forgetAfter = 2 * maxProbeInterval
	maxSuspects = 1024
)

// outcome is what the end of a call says about the plugin.
type outcome int

const (
	answered   outcome = iota // a valid reply, or an error that the plugin reported
	badAnswer                 // an invalid reply: the plugin is alive, and the batch may be to blame
	noAnswer                  // a crash or a timeout: the plugin or the batch may be to blame
	restarting                // the batch never reached the plugin
	blameless                 // the caller left or had too little time, or no instance was free
)

// health is a plugin's circuit breaker, which has two levels. A batch that keeps failing is refused by itself,
// so that one user's data fails no other user. All calls are refused only when the plugin answers none,
// and several different batches have had no answer. health is safe for concurrent use.
type health struct {
	// failed is called when the plugin has begun to fail every call, and recovered when it answers again.
	failed    func(error)
	recovered func()

	hasFailures atomic.Bool  // while false, a call takes no lock and needs no fingerprint
	lastAnswer  atomic.Int64 // as a duration since processStart

	mu          sync.Mutex
	suspects    map[uint64]*suspect // by fingerprint
	lastFailure time.Time
	streak      streak
}

// streak is the failures since the last answer.
type streak struct {
	failures   int
	unanswered map[uint64]bool // the fingerprints of batches with no answer, up to the number that opens the breaker
	failing    bool            // health.failed has been called
	err        error           // the latest
	// When the next probe is due. Suspects have their own, so that they cannot use up the probe of the other batches.
	nextSuspectProbe, nextOtherProbe time.Time
}

// suspect is a batch whose last call failed.
type suspect struct {
	failures      int
	failedAt      time.Time
	probeInterval time.Duration
	nextProbe     time.Time
	err           error
}

// breakerError is the error of a call that the circuit breaker refused.
type breakerError struct{ error }

// processStart is the origin for times that are kept as integers, so that they follow the monotonic clock.
var processStart = time.Now()

func newHealth(now time.Time, failed func(error), recovered func()) *health {
	h := &health{failed: failed, recovered: recovered, suspects: map[uint64]*suspect{}}
	h.setLastAnswer(now.Add(-silenceToOpen))
	return h
}

func (h *health) setLastAnswer(at time.Time) { h.lastAnswer.Store(int64(at.Sub(processStart))) }

func (h *health) answeredSince(at time.Time) bool {
	return h.lastAnswer.Load() > int64(at.Sub(processStart))
}

// admit returns a breakerError if a call must be refused. batch returns the call's fingerprint.
// Once a suspect's probe is admitted, no other begins for the time that the probe is allowed.
func (h *health) admit(now time.Time, allowed time.Duration, batch func() uint64) error {
	if !h.hasFailures.Load() {
		return nil
	}
	id := batch()
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.suspects[id]
	open := s != nil && s.failures >= breaker.FailuresToOpen
	if open && now.Before(s.nextProbe) {
		return breakerError{fmt.Errorf("the plugin's circuit breaker is open for this batch, which keeps failing: %w", s.err)}
	}
	if h.streak.failing && len(h.streak.unanswered) >= breaker.FailuresToOpen {
		probe := &h.streak.nextOtherProbe
		if s != nil {
			probe = &h.streak.nextSuspectProbe
		}
		if now.Before(*probe) {
			return breakerError{fmt.Errorf("the plugin's circuit breaker is open, since the plugin keeps failing: %w", h.streak.err)}
		}
		*probe = now.Add(breaker.OpenFor)
	}
	if open {
		s.nextProbe = now.Add(min(allowed, maxProbeInterval))
	}
	return nil
}

// record notes how a call ended.
func (h *health) record(now time.Time, o outcome, err error, batch func() uint64) {
	if o == answered {
		h.setLastAnswer(now)
	}
	if o == blameless || o == answered && !h.hasFailures.Load() {
		return
	}
	id := batch()
	h.mu.Lock()
	defer h.mu.Unlock()
	if o == answered {
		h.recordAnswer(now, id)
		return
	}
	h.hasFailures.Store(true)
	h.lastFailure = now
	if o != restarting {
		h.suspectBatch(now, id, err)
	}
	h.extendStreak(now, o, id, err)
}

// recordAnswer ends the streak, and clears the batch of suspicion. The caller holds h.mu.
func (h *health) recordAnswer(now time.Time, id uint64) {
	if h.streak.failing {
		h.recovered()
	}
	h.streak = streak{}
	delete(h.suspects, id)
	if now.Sub(h.lastFailure) > forgetAfter {
		clear(h.suspects)
	}
	h.hasFailures.Store(len(h.suspects) > 0)
}

// suspectBatch counts a failure against a batch. The caller holds h.mu.
func (h *health) suspectBatch(now time.Time, id uint64, err error) {
	s := h.suspects[id]
	if s == nil {
		h.makeRoom()
		s = &suspect{probeInterval: breaker.OpenFor}
		h.suspects[id] = s
	}
	// A probe that fails while other batches are answered shows that this one is to blame.
	if s.failures >= breaker.FailuresToOpen && now.Sub(s.failedAt) >= s.probeInterval && h.answeredSince(s.failedAt) {
		s.probeInterval = min(2*s.probeInterval, maxProbeInterval)
	}
	s.failures++
	s.failedAt = now
	s.nextProbe = now.Add(s.probeInterval)
	s.err = err
}

// makeRoom evicts an arbitrary suspect if there are maxSuspects.
func (h *health) makeRoom() {
	for id := range h.suspects {
		if len(h.suspects) < maxSuspects {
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
	if !s.failing && s.failures >= breaker.FailuresToOpen && !h.answeredSince(now.Add(-silenceToOpen)) {
		s.failing = true
		h.failed(err)
	}
}

// failing reports whether the plugin is failing every call.
func (h *health) failing() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.streak.failing
}
