package server

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/recod/recod/internal/memory"
)

// The limits past which a node refuses requests, as the metrics name them.
const (
	waitLimit        = "wait"
	requestsLimit    = "requests"
	memoryLimit      = "memory"
	connectionsLimit = "connections"
)

const (
	pastCapacity = "this node is past its capacity; try another node, or retry in a second"
	retryAfter   = "1"
)

// refusals counts and answers the requests that a node has no capacity for.
type refusals struct{ byLimit *prometheus.CounterVec }

func newRefusals(byLimit *prometheus.CounterVec) refusals {
	for _, limit := range []string{waitLimit, requestsLimit, memoryLimit, connectionsLimit} {
		byLimit.WithLabelValues(limit)
	}
	return refusals{byLimit}
}

func (r refusals) count(limit string) { r.byLimit.WithLabelValues(limit).Inc() }

func (r refusals) refuse(w http.ResponseWriter, limit string) {
	r.count(limit)
	w.Header().Set("Retry-After", retryAfter)
	problem(w, http.StatusServiceUnavailable, pastCapacity)
}

// reportMemory registers gauges that show how near the node is to refusing requests for their memory.
func reportMemory(budget *memory.Budget, metrics prometheus.Registerer) {
	gauge := func(name, help string, bytes func() int64) {
		promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(bytes()) })
	}
	gauge("recod_request_memory_bytes", "The memory that the requests under way hold.", budget.Used)
	gauge("recod_request_memory_limit_bytes", "The most memory that the requests under way may hold.", budget.Size)
}
