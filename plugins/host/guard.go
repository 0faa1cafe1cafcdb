package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/plugins/abi"
)

var errTooLarge = fmt.Errorf("the batch is larger than the limit of %d MiB", limit.PluginMessageBytes>>20)

// Guard makes one scene's calls to a plugin, with metrics and a circuit breaker. Each scene has its own Guard,
// since scenes differ in their inputs and timeouts. A Guard is safe for concurrent use.
type Guard struct {
	runtime Runtime
	logger  *slog.Logger
	health  *health

	duration     prometheus.Observer
	errors       *prometheus.CounterVec // by cause
	breakerOpen  prometheus.Gauge
	releaseLabel func()
}

func newGuard(p *Plugin, scene string) *Guard {
	m := p.lease.pool.Metrics
	labels := prometheus.Labels{"plugin": p.Name, "scene": scene}
	g := &Guard{
		releaseLabel: m.Keep(metrics.Label{Name: "scene", Value: scene}), // before the series are made
		runtime:      p.runtime,
		logger:       p.lease.pool.Logger.With("plugin", p.Name, "scene", scene),
		duration:     m.PluginDuration.With(labels),
		errors:       m.PluginErrors.MustCurryWith(labels),
		breakerOpen:  m.PluginBreakerOpen.With(labels),
	}
	g.health = newHealth(time.Now(), g.opened, g.closed)
	return g
}

func (g *Guard) opened(err error) {
	g.breakerOpen.Inc() // not Set, since this plugin's replacement shares the gauge
	g.logger.Warn("a plugin is failing every call", "error", err)
}

func (g *Guard) closed() {
	g.breakerOpen.Dec()
	g.logger.Info("a plugin works again")
}

// Time is how long a call may take.
type Time struct {
	Allowed time.Duration
	// Fair is the least time that the plugin can be expected to work in. A slow store or a short deadline can
	// make Allowed less than Fair, and a timeout then does not count towards opening the circuit breaker.
	Fair time.Duration
}

// Call sends x's batch to the plugin, and passes the reply to x.Read.
func (g *Guard) Call(ctx context.Context, t Time, x abi.Exchange) error {
	err := g.call(ctx, t, x)
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	cause := "error"
	switch {
	case is[breakerError](err):
		cause = "breaker"
	case errors.Is(err, ErrBusy):
		cause = "busy"
	case errors.Is(err, ErrTimeout):
		cause = "timeout"
		err = fmt.Errorf("%w (it was allowed %v)", err, max(t.Allowed, 0).Round(10*time.Microsecond))
	}
	g.errors.WithLabelValues(cause).Inc()
	return err
}

func (g *Guard) call(ctx context.Context, t Time, x abi.Exchange) error {
	if t.Allowed <= 0 {
		return ErrTimeout
	}
	if x.Size() > limit.PluginMessageBytes {
		return errTooLarge
	}
	// The fingerprint is computed only if health asks for it, which takes a recent failure.
	var id uint64
	batch := func() uint64 {
		if id == 0 {
			id = fingerprint(x)
		}
		return id
	}
	started := time.Now()
	if err := g.health.admit(started, t.Allowed, batch); err != nil {
		return err
	}
	err := g.runtime.Call(ctx, started.Add(t.Allowed), x)
	took := time.Since(started)
	g.duration.Observe(took.Seconds())
	g.health.record(started.Add(took), outcomeOf(err, t), err, batch)
	return err
}

func outcomeOf(err error, t Time) outcome {
	switch {
	case err == nil, is[*abi.ReportedError](err), errors.Is(err, ErrCallFailed):
		return answered
	case errors.Is(err, abi.ErrInvalidReply):
		return badAnswer
	case errors.Is(err, ErrRestarting):
		return restarting
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded), errors.Is(err, ErrBusy),
		errors.Is(err, ErrTimeout) && t.Allowed < t.Fair:
		return blameless
	}
	return noAnswer
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// Close releases the guard's metrics. The pool calls it once no version of the rules uses the guard.
func (g *Guard) Close() error {
	if g.health.failing() {
		g.breakerOpen.Dec() // so that a removed step does not stay in the alerts
	}
	g.releaseLabel()
	return nil
}
