// Package remote has what the network stores share: their common options, and the guard that stands
// between them and their client libraries.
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
	"github.com/recod/recod/sources/store"
)

const (
	logEvery = 10 * time.Second
	// WritesInFlight caps the writes to one server.
	WritesInFlight = 16
)

// Operation is a kind of call. Each has a cap and a breaker of its own, so that a server which is
// too full to take writes is still read.
type Operation string

// The operations.
const (
	Read  Operation = "read"
	Write Operation = "write"
)

// Guard makes the calls of one store to its servers. Whatever a client library does, a caller leaves
// when its context ends, the calls left behind are few, and a server that keeps failing is spared.
type Guard struct {
	config Config
	env    store.Environment
	lanes  sync.Map // *lane by laneName
	calls  sync.WaitGroup
}

type laneName struct {
	server    string
	operation Operation
}

// lane is the calls of one operation to one server.
type lane struct {
	slots       chan struct{}
	breaker     *gobreaker.TwoStepCircuitBreaker[struct{}]
	lastErr     atomic.Pointer[error]
	duration    prometheus.Observer
	inFlight    prometheus.Gauge
	open        prometheus.Gauge // shared with the lanes of any store that this one replaces, or is replaced by
	isOpen      atomic.Bool
	release     func() // of its server's label
	log         *slog.Logger
	logThrottle rate.Sometimes
	errors      *prometheus.CounterVec // by cause
}

// NewGuard returns a guard for the store with this config.
func NewGuard(c Config, env store.Environment) *Guard { return &Guard{config: c, env: env} }

// Go runs f in the background.
func (g *Guard) Go(f func()) { g.calls.Go(f) }

// Close returns once every call has, and all that Go started.
func (g *Guard) Close() {
	g.calls.Wait()
	for _, l := range g.lanes.Range {
		l.(*lane).close()
	}
}

func (g *Guard) lane(name laneName) *lane {
	if l, ok := g.lanes.Load(name); ok {
		return l.(*lane)
	}
	m := g.env.Metrics
	labels := prometheus.Labels{"store": g.config.Name, "server": name.server, "operation": string(name.operation)}
	release := m.Keep(metrics.Label{Name: "server", Value: name.server})
	l := &lane{
		release:     release,
		logThrottle: rate.Sometimes{Interval: logEvery},
		slots:       make(chan struct{}, map[Operation]int{Read: g.config.MaxInFlight, Write: WritesInFlight}[name.operation]),
		duration:    m.StoreDuration.With(labels), inFlight: m.StoreInFlight.With(labels), errors: m.StoreErrors.MustCurryWith(labels),
		open: m.BreakerOpen.With(labels), log: g.env.Logger.With("store", g.config.Name, "server", name.server, "operation", name.operation),
	}
	l.breaker = gobreaker.NewTwoStepCircuitBreaker[struct{}](breaker.Settings(l.opened, l.closed))
	known, wasKnown := g.lanes.LoadOrStore(name, l)
	if wasKnown {
		release()
	}
	return known.(*lane)
}

func (l *lane) opened() {
	l.setOpen(true)
	l.log.Warn("a server keeps failing, and is left alone until it answers a probe", "error", *l.lastErr.Load())
}

func (l *lane) closed() {
	l.setOpen(false)
	l.log.Info("a server answers again")
}

// setOpen changes only this lane's part of the gauge.
func (l *lane) setOpen(open bool) {
	l.open.Add(metrics.Flag(open) - metrics.Flag(l.isOpen.Swap(open)))
}

func (l *lane) close() {
	l.setOpen(false)
	l.release()
}

var errBusy = errors.New("too many calls to it are under way")

// Call runs call, which talks to one server, and whose error must mean that the server has failed.
//
// The call has the store's timeout, and goes on when ctx ends. So the breaker judges the server by
// that timeout and not by a caller's haste, and a connection survives a slow answer.
func Call[T any](ctx context.Context, g *Guard, o Operation, server string, call func(context.Context) (T, error)) (T, error) {
	type outcome struct {
		result T
		err    error
	}
	l := g.lane(laneName{server, o})
	judge, err := l.enter(ctx)
	if err != nil {
		return *new(T), fmt.Errorf("%s: %w", server, err)
	}
	started := time.Now()
	outcomes := make(chan outcome, 1)
	detached, cancel := context.WithTimeout(context.Background(), g.config.Timeout)
	var once sync.Once
	end := func(result T, err error) {
		once.Do(func() {
			took := time.Since(started)
			cause := "error"
			if err != nil && took >= g.config.Timeout {
				cause = "timeout"
				err = fmt.Errorf("no answer in %v", g.config.Timeout)
			}
			l.duration.Observe(took.Seconds())
			if err != nil {
				l.note(cause, err)
				err = fmt.Errorf("%s: %w", server, err)
			}
			judge(err)
			outcomes <- outcome{result, err}
		})
	}
	disarm := context.AfterFunc(detached, func() { end(*new(T), detached.Err()) })
	g.Go(func() {
		defer cancel()
		defer disarm()
		result, err := call(detached)
		l.leave()
		end(result, err)
	})
	select {
	case o := <-outcomes:
		return o.result, o.err
	case <-ctx.Done():
		return *new(T), fmt.Errorf("%s: no answer in time: %w", server, ctx.Err())
	}
}

// note records a failure, and logs it unless one was logged lately.
func (l *lane) note(cause string, err error) {
	l.errors.WithLabelValues(cause).Inc()
	l.lastErr.Store(&err)
	// Do holds a lock, so logging inside it would make every failing call wait for a slow log.
	due := false
	l.logThrottle.Do(func() { due = true })
	if due {
		l.log.Warn("a call failed", "error", err)
	}
}

// enter takes a slot, and returns the function that tells the breaker how the call ended.
func (l *lane) enter(ctx context.Context) (judge func(error), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if l.breaker.State() != gobreaker.StateOpen {
		if !l.takeSlot(ctx) {
			l.errors.WithLabelValues("busy").Inc()
			return nil, errBusy
		}
		l.inFlight.Inc()
		judge, err = l.breaker.Allow()
		if err == nil { // which it may no longer, after a wait
			return judge, nil
		}
		l.leave()
	}
	l.errors.WithLabelValues("breaker").Inc()
	return nil, fmt.Errorf("not asked, since it keeps failing: %w", *l.lastErr.Load())
}

// takeSlot waits for at most half the caller's time, since a call that starts later is seldom of use.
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

func (l *lane) leave() {
	l.inFlight.Dec()
	<-l.slots
}

// HalfTime returns half the time that ctx has left, or most if that is less.
func HalfTime(ctx context.Context, most time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(most, time.Until(deadline)/2)
	}
	return most
}
