package catalog

import (
	"context"
	"time"

	"github.com/recod/recod/internal/metrics"
)

// observer counts the calls to an embedded store as those to a server are, so that the same alarms cover it.
type observer struct {
	metrics     *metrics.Set
	store, file string
}

func (o observer) note(ctx context.Context, operation string, began time.Time, err error) {
	o.metrics.StoreDuration.WithLabelValues(o.store, o.file, operation).Observe(time.Since(began).Seconds())
	if err == nil {
		return
	}
	cause := "error"
	if ctx.Err() != nil {
		cause = "timeout"
	}
	o.metrics.StoreErrors.WithLabelValues(o.store, o.file, operation, cause).Inc()
}
