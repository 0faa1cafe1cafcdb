package engine

import (
	"errors"
	"log/slog"

	"github.com/recod/recod/engine/data"
	"github.com/recod/recod/engine/internal/fault"
	"github.com/recod/recod/engine/internal/request"
)

// WithData calls do with the stored data of a source of the active rules. operation names the call in the metrics. An
// error that is not one of package data's classes wraps [ErrUnavailable]. WithData is for recod's own data API, and later
// releases may change or remove it.
func (e *Engine) WithData(name, operation, requestID string, do func(*data.Source) error) (err error) {
	g := e.acquire()
	if g == nil {
		return errClosed
	}
	defer g.release()
	// The generation's own lease is not safe for concurrent use.
	lease := g.stores.Sibling()
	source, err := data.Open(g.Runner, lease, name, e.pool.DataDir)
	if errors.Is(err, data.ErrNotFound) {
		name = "" // A label must not take any value that a client sends.
	}
	if err == nil {
		err = do(source)
	}
	err = errors.Join(err, lease.Close())

	outcome := "ok"
	switch {
	case err == nil:
	case errors.Is(err, data.ErrNotFound):
		outcome = "absent"
	case errors.Is(err, data.ErrInvalid), errors.Is(err, data.ErrConflict):
		outcome = "invalid"
	default:
		outcome = "unavailable"
		g.failures.warn("data request failed", slog.String("operation", operation), requestID, request.Failure{Name: name, Err: err})
		err = fault.New(ErrUnavailable, err)
	}
	e.metrics.DataRequests.WithLabelValues(name, operation, outcome).Inc()
	return err
}
