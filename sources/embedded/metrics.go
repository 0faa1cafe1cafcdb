package embedded

import (
	"context"
	"time"

	"github.com/recod/recod/internal/metrics"
)

// meter counts a Store's calls as if its file were a server, so that the same alarms cover every kind of store.
type meter struct {
	metrics     *metrics.Set // nil if nothing is counted
	store, file string
}

// keepLabel keeps the metrics that are labeled with the file's name from being dropped, until release is called.
func (m meter) keepLabel() (release func()) {
	if m.metrics == nil {
		return func() {}
	}
	return m.metrics.Keep(metrics.Label{Name: "server", Value: m.file})
}

func (m meter) observe(ctx context.Context, operation string, began time.Time, err error) {
	if m.metrics == nil {
		return
	}
	m.metrics.StoreDuration.WithLabelValues(m.store, m.file, operation).Observe(time.Since(began).Seconds())
	if err == nil {
		return
	}
	cause := "error"
	if ctx.Err() != nil {
		cause = "timeout"
	}
	m.metrics.StoreErrors.WithLabelValues(m.store, m.file, operation, cause).Inc()
}
