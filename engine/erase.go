package engine

import (
	"context"
	"errors"

	"github.com/recod/recod/engine/erase"
	"github.com/recod/recod/engine/internal/fault"
	"github.com/recod/recod/internal/metrics"
)

// Erase removes what the stores, the caches and the journal hold about the users whom the params identify. Its errors wrap
// [ErrInvalid] or [ErrUnavailable]. It is for recod's own data API, and later releases may change or remove it.
func (e *Engine) Erase(ctx context.Context, params map[string]any) (erase.Report, error) {
	e.erasing.Lock()
	defer e.erasing.Unlock()
	g := e.acquire()
	if g == nil {
		return erase.Report{}, errClosed
	}
	defer g.release()
	lease := e.pool.Lease()
	lease.Metrics = metrics.New() // The erasure's own reads are not those of pages.
	report, err := erase.Run(ctx, g.Plan, lease, e.pool.DataDir, params)
	switch err := errors.Join(err, lease.Close()); {
	case err == nil:
		e.metrics.Erasures.WithLabelValues("ok").Inc()
		return report, nil
	case errors.Is(err, erase.ErrInvalid):
		e.metrics.Erasures.WithLabelValues("invalid").Inc()
		return report, fault.New(ErrInvalid, err)
	default:
		// The error is not logged, since it may have the user's id in it.
		e.metrics.Erasures.WithLabelValues("unavailable").Inc()
		return report, fault.New(ErrUnavailable, err)
	}
}

// Forget drops from the engine's memory what an erasure's notice names. It is for recod's own daemon, and later releases may
// change or remove it.
func (e *Engine) Forget(n erase.Notice) error {
	if n.AwaitsBatches {
		e.consuming.Lock()
		defer e.consuming.Unlock()
	}
	g := e.acquire()
	if g == nil {
		return errClosed
	}
	defer g.release()
	lease := e.pool.Lease()
	return errors.Join(n.Apply(g.Plan, lease), lease.Close())
}
