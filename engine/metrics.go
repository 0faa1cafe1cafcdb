package engine

import "github.com/recod/recod/internal/metrics"

// Metrics returns the engine's metrics, for recod's own alarms and console. The result is not part of the stable API.
func (e *Engine) Metrics() *metrics.Set { return e.metrics }
