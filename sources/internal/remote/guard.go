// Package remote has what the network stores share: their common options, server lists in ZooKeeper, batching by
// server, and a Guard that adds timeouts, concurrency limits and circuit breakers to their client libraries.
package remote

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/recod/recod/internal/breaker"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/internal/tracing"
	"github.com/recod/recod/sources/store"
)

const (
	// logInterval is the least time between two logged failures of one lane.
	logInterval = 10 * time.Second
	// WritesInFlight is the limit on concurrent write calls to one server.
	WritesInFlight = 16
)

// Operation is a kind of call: a read or a write. Each operation has its own concurrency limit and circuit breaker, so
// that a server which is too full to take writes is still read.
type Operation string

// The operations that a Guard tracks separately.
const (
	Read  Operation = "read"
	Write Operation = "write"
)

// Guard protects one store's calls to its servers, whatever the client library does. A caller returns when its context
// ends. The calls in flight are limited, including those whose callers have returned. A circuit breaker stops the calls
// to a server that keeps failing.
type Guard struct {
	config Config
	env    store.Environment
	lanes  sync.Map       // *lane by laneKey
	calls  sync.WaitGroup // the goroutines that Go started
}

type laneKey struct {
	server    string
	operation Operation
}

// lane has the concurrency limit, circuit breaker and metrics for one operation on one server.
type lane struct {
	slots   chan struct{} // a semaphore, with one element for each call in flight
	breaker *gobreaker.TwoStepCircuitBreaker[struct{}]
	isOpen  atomic.Bool           // whether this lane has added 1 to openGauge
	lastErr atomic.Pointer[error] // the latest failure, which an open breaker reports to callers

	duration prometheus.Observer
	inFlight prometheus.Gauge
	errors   *prometheus.CounterVec // by cause
	// openGauge counts open breakers. During a reload, the lanes of the old and the new store share the gauge.
	openGauge prometheus.Gauge
	// releaseLabel lets the server's metric series be deleted once no other lane uses them.
	releaseLabel func()

	log         *slog.Logger
	logThrottle rate.Sometimes
}

// NewGuard returns a Guard for one store.
func NewGuard(c Config, env store.Environment) *Guard { return &Guard{config: c, env: env} }

// Go runs f in a goroutine that Close waits for.
func (g *Guard) Go(f func()) { g.calls.Go(f) }

// Close waits for every call and for every goroutine that Go started, and then releases the guard's metrics.
func (g *Guard) Close() {
	g.calls.Wait()
	for _, l := range g.lanes.Range {
		l.(*lane).close()
	}
}

// lane returns the lane for a server and an operation, and creates the lane on first use.
func (g *Guard) lane(key laneKey) *lane {
	if l, ok := g.lanes.Load(key); ok {
		return l.(*lane)
	}
	maxInFlight := g.config.MaxInFlight
	if key.operation == Write {
		maxInFlight = WritesInFlight
	}
	m := g.env.Metrics
	labels := prometheus.Labels{"store": g.config.Name, "server": key.server, "operation": string(key.operation)}
	releaseLabel := m.Keep(metrics.Label{Name: "server", Value: key.server})
	l := &lane{
		slots:        make(chan struct{}, maxInFlight),
		duration:     m.StoreDuration.With(labels),
		inFlight:     m.StoreInFlight.With(labels),
		errors:       m.StoreErrors.MustCurryWith(labels),
		openGauge:    m.BreakerOpen.With(labels),
		releaseLabel: releaseLabel,
		log:          g.env.Logger.With("store", g.config.Name, "server", key.server, "operation", key.operation),
		logThrottle:  rate.Sometimes{Interval: logInterval},
	}
	l.breaker = gobreaker.NewTwoStepCircuitBreaker[struct{}](breaker.Settings(l.onBreakerOpen, l.onBreakerClose))
	stored, loaded := g.lanes.LoadOrStore(key, l)
	if loaded { // another goroutine created the lane first
		releaseLabel()
	}
	return stored.(*lane)
}

func (l *lane) onBreakerOpen() {
	l.setOpen(true)
	l.log.Warn("circuit breaker opened: the server keeps failing, so calls are refused until a probe succeeds", "error", *l.lastErr.Load())
}

func (l *lane) onBreakerClose() {
	l.setOpen(false)
	l.log.Info("circuit breaker closed: the server answers again")
}

// setOpen records the breaker's state. It adds to openGauge rather than setting it, since other lanes may share the
// gauge.
func (l *lane) setOpen(open bool) {
	wasOpen := l.isOpen.Swap(open)
	l.openGauge.Add(metrics.Flag(open) - metrics.Flag(wasOpen))
}

func (l *lane) close() {
	l.setOpen(false)
	l.releaseLabel()
}

var errBusy = errors.New("too many concurrent calls to the server")

// Call runs call under the guard's concurrency limit and circuit breaker for one server. An error from call counts as a
// failure of the server, so call must put an error about one key in its result.
//
// Call returns when ctx ends, but call keeps running until the store's own timeout. So a caller's short deadline
// neither opens the breaker nor closes a connection whose answer is only slow.
func Call[T any](ctx context.Context, g *Guard, o Operation, server string, call func(context.Context) (T, error)) (T, error) {
	type outcome struct {
		result T
		err    error
	}
	l := g.lane(laneKey{server, o})
	reportToBreaker, err := l.acquire(ctx)
	if err != nil {
		return *new(T), fmt.Errorf("%s: %w", server, err)
	}
	started := time.Now()
	outcomes := make(chan outcome, 1)
	detached, cancel := context.WithTimeout(context.Background(), g.config.Timeout)
	var once sync.Once
	// finish runs when call returns or when the timeout passes, whichever is first. A client library may ignore
	// its context, so the slot is released only when call returns.
	finish := func(result T, err error) {
		once.Do(func() {
			took := time.Since(started)
			cause := "error"
			if err != nil && took >= g.config.Timeout {
				cause = "timeout"
				err = tracing.Timeout(fmt.Sprint("timeout: no answer in ", g.config.Timeout))
			}
			l.duration.Observe(took.Seconds())
			if err != nil {
				l.recordFailure(cause, err)
				err = fmt.Errorf("%s: %w", server, err)
			}
			reportToBreaker(err)
			outcomes <- outcome{result, err}
		})
	}
	stopTimeout := context.AfterFunc(detached, func() { finish(*new(T), detached.Err()) })
	g.Go(func() {
		defer cancel()
		defer stopTimeout()
		result, err := call(detached)
		l.releaseSlot()
		finish(result, err)
	})
	select {
	case finished := <-outcomes:
		return finished.result, finished.err
	case <-ctx.Done():
		return *new(T), fmt.Errorf("%s: no answer in time: %w", server, ctx.Err())
	}
}

// recordFailure counts a failed call, and logs at most one failure in each logInterval.
func (l *lane) recordFailure(cause string, err error) {
	l.errors.WithLabelValues(cause).Inc()
	l.lastErr.Store(&err)
	// Do holds a lock, so logging inside it would make every failing call wait for a slow log.
	due := false
	l.logThrottle.Do(func() { due = true })
	if due {
		l.log.Warn("a call to a store failed", "error", err)
	}
}

// acquire takes a slot for a call, and returns the function that tells the breaker how the call ended. It fails if the
// breaker is open or no slot comes free in time.
func (l *lane) acquire(ctx context.Context) (reportToBreaker func(error), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if l.breaker.State() != gobreaker.StateOpen {
		if !l.takeSlot(ctx) {
			l.errors.WithLabelValues("busy").Inc()
			return nil, errBusy
		}
		l.inFlight.Inc()
		reportToBreaker, err = l.breaker.Allow() // the breaker may have opened during the wait for a slot
		if err == nil {
			return reportToBreaker, nil
		}
		l.releaseSlot()
	}
	l.errors.WithLabelValues("breaker").Inc()
	return nil, fmt.Errorf("circuit breaker open; last error: %w", *l.lastErr.Load())
}

// takeSlot reports whether it got a slot. It waits for at most half the caller's remaining time, since a call that
// starts later seldom finishes in time.
func (l *lane) takeSlot(ctx context.Context) bool {
	select {
	case l.slots <- struct{}{}:
		return true
	default:
	}
	select {
	case l.slots <- struct{}{}:
		return true
	case <-time.After(HalfTime(ctx, time.Minute)):
	case <-ctx.Done():
	}
	return false
}

func (l *lane) releaseSlot() {
	l.inFlight.Dec()
	<-l.slots
}

// HalfTime returns half the time until ctx's deadline, capped at longest. With no deadline it returns longest.
func HalfTime(ctx context.Context, longest time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(longest, time.Until(deadline)/2)
	}
	return longest
}
