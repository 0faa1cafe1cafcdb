package server

import (
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	// A queue that drains within burstLength is only a burst. A queue that lasts longer starts load shedding,
	// which ends once calmAfter has passed without a long wait.
	burstLength = 100 * time.Millisecond
	calmAfter   = time.Second
	// checkEvery is how often a request's wait is measured while no load is shed, since measuring takes a system call.
	checkEvery = time.Millisecond
)

// admission refuses the requests that a node has no capacity for.
//
// Counting the requests under way shows only those that wait for stores. When the processors are the limit,
// requests queue in the kernel and the scheduler, before any handler has begun. So admission also measures how
// long ago a request's last byte arrived. Refusing a late request costs a fraction of serving it.
type admission struct {
	maxRequests int64
	maxWait     time.Duration                // 0 for no limit
	waited      func(net.Conn) time.Duration // sinceLastReceived, except in tests
	refusals    refusals

	// The requests under way. Each count has its own maxRequests, so that events which wait for a store leave room for pages.
	pages, events atomic.Int64

	startedAt time.Time
	nextCheck atomic.Int64 // when to measure a wait again, as a duration since startedAt

	mu sync.Mutex
	// excess is how many more waits have been long than short since longSince. While it is positive, a queue is standing.
	excess              int
	longSince, lastLong time.Duration // since startedAt
	shedding            bool          // requests that waited long are refused
}

func newAdmission(c Config, refusals refusals, metrics prometheus.Registerer) *admission {
	a := &admission{maxRequests: int64(c.MaxRequests), maxWait: c.MaxWait, waited: sinceLastReceived, refusals: refusals, startedAt: time.Now()}
	promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: "recod_requests_in_flight", Help: "Requests and events under way."},
		func() float64 { return float64(a.pages.Load() + a.events.Load()) })
	return a
}

// before returns a handler that passes only admitted requests to next.
func (a *admission) before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		underWay := &a.pages
		if strings.HasPrefix(r.URL.Path, eventsPath) {
			underWay = &a.events
		}
		defer underWay.Add(-1)
		switch {
		case underWay.Add(1) > a.maxRequests:
			a.refusals.refuse(w, requestsLimit)
		case a.late(connOf(r).Conn, time.Since(a.startedAt)):
			a.refusals.refuse(w, waitLimit)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// late reports whether to refuse the request on conn for having waited too long.
func (a *admission) late(conn net.Conn, now time.Duration) bool {
	if a.maxWait == 0 || int64(now) < a.nextCheck.Load() {
		return false
	}
	long := a.waited(conn) > a.maxWait
	a.mu.Lock()
	defer a.mu.Unlock()
	if now-a.lastLong > calmAfter {
		a.excess = 0
		a.shedding = false
	}
	if a.excess == 0 {
		a.longSince = now
	}
	if long {
		a.excess++
		a.lastLong = now
		a.shedding = a.shedding || now-a.longSince > burstLength
	} else {
		a.excess = max(0, a.excess-1)
	}
	if !a.shedding {
		a.nextCheck.Store(int64(now + checkEvery))
	}
	return long && a.shedding
}
