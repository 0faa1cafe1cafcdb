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
	// A queue that drains within burstLength is only a burst. One that does not is kept short from then on,
	// until calmAfter has passed without a long wait.
	burstLength = 100 * time.Millisecond
	calmAfter   = time.Second
	// checkEvery is how often waits are looked at while none is being refused, since each look is a system call.
	checkEvery = time.Millisecond
)

// admission refuses the requests that a node has no capacity for.
//
// A count of the requests under way shows only those that wait for stores. When the processors are the
// limit, the queue is in the kernel and the scheduler, before any handler has begun: so it is measured by
// how long ago a request's last byte arrived. Refusing a late one costs a fraction of serving it.
type admission struct {
	maxRequests int64
	maxWait     time.Duration // 0 for any
	waited      func(net.Conn) time.Duration
	refusals    refusals

	// Each has maxRequests of its own, so that events which wait for a store leave room for pages.
	pages, events atomic.Int64

	born      time.Time
	nextCheck atomic.Int64 // since born

	mu sync.Mutex
	// The queue has stood since longSince, if excess more waits have been long than short from then on.
	excess              int
	longSince, lastLong time.Duration // since born
	shedding            bool
}

func newAdmission(c Config, refusals refusals, metrics prometheus.Registerer) *admission {
	a := &admission{maxRequests: int64(c.MaxRequests), maxWait: c.MaxWait, waited: sinceLastReceived, refusals: refusals, born: time.Now()}
	promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: "recod_requests_in_flight", Help: "Requests and events under way."},
		func() float64 { return float64(a.pages.Load() + a.events.Load()) })
	return a
}

// before puts the admission before a handler.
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
		case a.late(connOf(r).Conn, time.Since(a.born)):
			a.refusals.refuse(w, waitLimit)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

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
		a.excess = a.excess + 1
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
