package catalog

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/internal/metrics"
)

// observer counts the calls to an embedded store as those to a server are, so that the same alarms cover it.
type observer struct {
	metrics     *metrics.Set
	store, file string
}

func (o observer) note(ctx context.Context, operation string, began time.Time, err error) {
	labels := prometheus.Labels{"store": o.store, "server": o.file, "operation": operation}
	o.metrics.StoreDuration.With(labels).Observe(time.Since(began).Seconds())
	if labels["cause"] = "error"; ctx.Err() != nil {
		labels["cause"] = "timeout"
	}
	if err != nil {
		o.metrics.StoreErrors.With(labels).Inc()
	}
}
