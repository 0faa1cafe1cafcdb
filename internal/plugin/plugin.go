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
	"github.com/recod/recod/internal/limit"
)

const (
	failuresToRest = 5
	restFor        = time.Second
)

var errTooLarge = fmt.Errorf("the batch is larger than the limit of %d MiB", limit.PluginMessageBytes>>20)

// Plugin is a running plugin, as one version of the rules declares it. It is safe for concurrent use.
type Plugin struct {
	Name    string
	Timeout time.Duration // 0 for none of its own
	Digests []Digest      // of its files
	*guard
}

// guard stands between requests and a runtime, and rests a plugin that keeps failing.
type guard struct {
	*abi.Description
	runtime Runtime
	logger  *slog.Logger

	breaker *gobreaker.CircuitBreaker[struct{}]
	lastErr atomic.Pointer[error]

	duration prometheus.Observer
	errors   *prometheus.CounterVec // by cause
	resting  prometheus.Gauge
}

func start(p *Pool, d *Declaration, code Digest) (*guard, error) {
	m, label := p.Metrics, prometheus.Labels{"plugin": d.Name}
	g := &guard{
		logger:   p.Logger.With("plugin", d.Name),
		duration: m.PluginDuration.With(label), errors: m.PluginErrors.MustCurryWith(label), resting: m.PluginBreakerOpen.With(label),
	}
	g.breaker = gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:       restFor,
		ReadyToTrip:   func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failuresToRest },
		IsExcluded:    func(err error) bool { _, is := errors.AsType[blameless](err); return is },
		OnStateChange: g.noteState,
	})
	var err error
	g.runtime, err = d.Start(Setting{
		Code: code, Pinned: d.pin != nil, CacheDir: p.CacheDir, Log: NewLog(g.logger), Restarted: m.PluginRestarts.With(label).Inc,
	})
	if err != nil {
		return nil, err
	}
	if g.Description, err = abi.ParseDescription(g.runtime.Description()); err != nil {
		return nil, errors.Join(err, g.runtime.Close())
	}
	return g, nil
}

func (g *guard) noteState(_ string, from, to gobreaker.State) {
	if from == gobreaker.StateClosed {
		g.resting.Inc() // the plugin that replaces this one has the same gauge
		g.logger.Warn("a plugin keeps failing, and is rested until a probe succeeds", "error", *g.lastErr.Load())
	} else if to == gobreaker.StateClosed {
		g.resting.Dec()
		g.logger.Info("a plugin works again")
	}
}

// Time is how long a call may take.
type Time struct {
	Allowed time.Duration
	// Fair is the least that the plugin can be expected to work in. A slow store or a hasty caller can
	// leave it less, and a timeout is then no reason to rest it in every scene.
	Fair time.Duration
}

// blameless is a failure that says nothing about the plugin.
type blameless struct{ error }

func (b blameless) Unwrap() error { return b.error }

// Call sends a batch and has the reply read.
func (g *guard) Call(ctx context.Context, t Time, x abi.Exchange) error {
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

func (g *guard) call(ctx context.Context, t Time, x abi.Exchange) error {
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
func (g *guard) Close() error {
	if g.breaker.State() != gobreaker.StateClosed {
		g.resting.Dec() // or a plugin that has been replaced would stay in the alerts
	}
	return g.runtime.Close()
}
