// Package metrics defines recod's Prometheus metrics. docs/http.md lists them for users.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
)

// Set is the metrics of one engine. It is a prometheus.Collector.
type Set struct {
	Requests   *prometheus.CounterVec   // scene, outcome
	Duration   *prometheus.HistogramVec // scene
	ShortPages *prometheus.CounterVec   // scene
	Degraded   *prometheus.CounterVec   // scene, name
	Reads      *prometheus.CounterVec   // source, tier, result
	TooLarge   *prometheus.CounterVec   // source, tier
	Reloads    *prometheus.CounterVec   // result
	ReloadOK   prometheus.Gauge
	Rules      *prometheus.GaugeVec // digest
}

// New returns metrics that are not registered anywhere.
func New() *Set {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &Set{
		Requests: counter("recod_requests_total",
			"Requests, by outcome: ok, degraded, invalid, unavailable or canceled.", "scene", "outcome"),
		Duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "recod_request_duration_seconds", Help: "Time spent in the engine.",
			Buckets: []float64{.00005, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5},
		}, []string{"scene"}),
		ShortPages: counter("recod_short_pages_total", "Pages with fewer items than their limit.", "scene"),
		Degraded:   counter("recod_degraded_total", "Pages served without a source or step.", "scene", "name"),
		Reads: counter("recod_source_reads_total",
			"Keys asked of a tier, by result: hit, stale, miss or failure.", "source", "tier", "result"),
		TooLarge: counter("recod_cache_too_large_total", "Values served but not cached, for their size.", "source", "tier"),
		Reloads:  counter("recod_reloads_total", "Reloads of the rules, by result: ok or failed.", "result"),
		ReloadOK: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "recod_last_reload_successful", Help: "0 while the rule files differ from the rules in force, for their mistakes.",
		}),
		Rules: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "recod_rules_info", Help: "The digest of the rules in force.",
		}, []string{"digest"}),
	}
}

func (s *Set) collectors() []prometheus.Collector {
	return []prometheus.Collector{s.Requests, s.Duration, s.ShortPages, s.Degraded, s.Reads, s.TooLarge, s.Reloads, s.ReloadOK, s.Rules}
}

// Describe implements prometheus.Collector.
func (s *Set) Describe(to chan<- *prometheus.Desc) {
	for _, c := range s.collectors() {
		c.Describe(to)
	}
}

// Collect implements prometheus.Collector.
func (s *Set) Collect(to chan<- prometheus.Metric) {
	for _, c := range s.collectors() {
		c.Collect(to)
	}
}
