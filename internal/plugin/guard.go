package plugin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sony/gobreaker/v2"

	"github.com/recod/recod/internal/abi"
	"github.com/recod/recod/internal/breaker"
	"github.com/recod/recod/internal/limit"
)

var errTooLarge = fmt.Errorf("the batch is larger than the limit of %d MiB", limit.PluginMessageBytes>>20)

// Guard makes one scene's calls to a plugin, and rests the plugin there if they keep failing. Scenes
// differ in their inputs and timeouts, so what fails in one says little about another. It is safe for
// concurrent use.
type Guard struct {
	runtime Runtime
	logger  *slog.Logger

	breaker *gobreaker.CircuitBreaker[struct{}]
	lastErr atomic.Pointer[error]

	duration prometheus.Observer
	errors   *prometheus.CounterVec // by cause
	resting  prometheus.Gauge
}

func newGuard(p *Plugin, scene string) *Guard {
	m, labels := p.lease.pool.Metrics, prometheus.Labels{"plugin": p.Name, "scene": scene}
	g := &Guard{
		runtime: p.runtime, logger: p.lease.pool.Logger.With("plugin", p.Name, "scene", scene),
		duration: m.PluginDuration.With(labels), errors: m.PluginErrors.MustCurryWith(labels), resting: m.PluginBreakerOpen.With(labels),
	}
	settings := breaker.Settings(g.opened, g.closed)
	settings.IsExcluded = func(err error) bool { _, is := errors.AsType[blameless](err); return is }
	g.breaker = gobreaker.NewCircuitBreaker[struct{}](settings)
	return g
}

func (g *Guard) opened() {
	g.resting.Inc() // the plugin that replaces this one has the same gauge
	g.logger.Warn("a plugin keeps failing, and is rested until a probe succeeds", "error", *g.lastErr.Load())
}

func (g *Guard) closed() {
	g.resting.Dec()
	g.logger.Info("a plugin works again")
}

// Time is how long a call may take.
type Time struct {
	Allowed time.Duration
	// Fair is the least that the plugin can be expected to work in. A slow store or a hasty caller can
	// leave it less, and a timeout is then no reason to rest it.
	Fair time.Duration
}

// blameless is a failure that says nothing about the plugin.
type blameless struct{ error }

func (b blameless) Unwrap() error { return b.error }

// Call sends a batch and has the reply read.
func (g *Guard) Call(ctx context.Context, t Time, x abi.Exchange) error {
	_, err := g.breaker.Execute(func() (struct{}, error) { return struct{}{}, g.call(ctx, t, x) })
	cause := "error"
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, gobreaker.ErrOpenState) || errors.Is(err, gobreaker.ErrTooManyRequests):
		cause, err = "breaker", fmt.Errorf("the plugin is being rested, since it keeps failing: %w", *g.lastErr.Load())
	case errors.Is(err, ErrBusy):
		cause = "busy"
	case errors.Is(err, ErrTimeout):
		cause, err = "timeout", fmt.Errorf("%w (it had %v)", err, max(t.Allowed, 0).Round(10*time.Microsecond))
	}
	g.errors.WithLabelValues(cause).Inc()
	return err
}

func (g *Guard) call(ctx context.Context, t Time, x abi.Exchange) error {
	if t.Allowed <= 0 {
		return blameless{ErrTimeout}
	} else if x.Size() > limit.PluginMessageBytes {
		return blameless{errTooLarge}
	}
	started := time.Now()
	err := g.runtime.Call(ctx, started.Add(t.Allowed), x)
	g.duration.Observe(time.Since(started).Seconds())
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled), errors.Is(err, ErrBusy), errors.Is(err, ErrTimeout) && t.Allowed < t.Fair:
		return blameless{err}
	}
	g.lastErr.Store(new(err))
	return err
}

// Close implements io.Closer, for the pool.
func (g *Guard) Close() error {
	if g.breaker.State() != gobreaker.StateClosed {
		g.resting.Dec() // or a step that has been removed would stay in the alerts
	}
	return nil
}
