// Package metrics defines recod's Prometheus metrics. docs/http.md lists them for users.
package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// Set is the metrics of one engine. It is a prometheus.Collector.
type Set struct {
	Requests   *prometheus.CounterVec   // scene, outcome
	Duration   *prometheus.HistogramVec // scene
	ShortPages *prometheus.CounterVec   // scene
	Degraded   *prometheus.CounterVec   // scene, name
	Undecided  *prometheus.CounterVec   // scene, name
	Events     *prometheus.CounterVec   // event, outcome
	Reads      *prometheus.CounterVec   // source, tier, result
	TooLarge   *prometheus.CounterVec   // source, tier
	Reloads    *prometheus.CounterVec   // result
	ReloadOK   prometheus.Gauge
	Rules      *prometheus.GaugeVec // digest

	Fills         *prometheus.CounterVec   // source, tier, result
	StoreDuration *prometheus.HistogramVec // store, server, operation
	StoreErrors   *prometheus.CounterVec   // store, server, operation, cause
	StoreInFlight *prometheus.GaugeVec     // store, server, operation
	BreakerOpen   *prometheus.GaugeVec     // store, server, operation
	BloomChecks   *prometheus.CounterVec   // source, result
	BloomBuilt    *prometheus.GaugeVec     // bloom
	BloomUsable   *prometheus.GaugeVec     // bloom

	PluginDuration    *prometheus.HistogramVec // plugin, scene
	PluginErrors      *prometheus.CounterVec   // plugin, scene, cause
	PluginBreakerOpen *prometheus.GaugeVec     // plugin, scene
	PluginRestarts    *prometheus.CounterVec   // plugin

	CacheEvictions *prometheus.CounterVec // store, source
	// These are emptied at each collection, for the functions given to Poll to set.
	CacheEntries       *prometheus.GaugeVec // store, source
	CacheBytes         *prometheus.GaugeVec // store, source
	CacheSize          *prometheus.GaugeVec // store
	CacheSaved         *prometheus.GaugeVec // store
	ZooKeeperConnected *prometheus.GaugeVec // store
	MigrationPhase     *prometheus.GaugeVec // store

	mu    sync.Mutex
	polls map[*func()]bool

	labelUsers labelUsers
}

// New returns metrics that are not registered anywhere.
func New() *Set {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: name, Help: help,
			Buckets: []float64{.00005, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5},
		}, labels)
	}
	return &Set{
		Requests: counter("recod_requests_total",
			"Requests, by outcome: ok, degraded, invalid, unavailable or canceled.", "scene", "outcome"),
		Duration:   histogram("recod_request_duration_seconds", "Time spent in the engine.", "scene"),
		ShortPages: counter("recod_short_pages_total", "Pages with fewer items than their limit.", "scene"),
		Degraded:   counter("recod_degraded_total", "Pages served without a source or step.", "scene", "name"),
		Undecided:  counter("recod_undecided_items_total", "Items dropped by a condition that could not decide them.", "scene", "name"),
		Events:     counter("recod_events_total", "Events, by outcome: ok, invalid or unavailable.", "event", "outcome"),
		Reads: counter("recod_source_reads_total",
			"Keys asked of a tier, by result: hit, stale, miss or failure.", "source", "tier", "result"),
		TooLarge: counter("recod_cache_too_large_total", "Values served but not cached, for their size.", "source", "tier"),
		Reloads:  counter("recod_reloads_total", "Reloads of the rules, by result: ok or failed.", "result"),
		ReloadOK: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "recod_last_reload_successful", Help: "0 while the rule files differ from the rules in force, for their mistakes.",
		}),
		Rules: gauge("recod_rules_info", "The digest of the rules in force.", "digest"),

		Fills: counter("recod_cache_fills_total",
			"Values offered to a shared cache, by result: stored, overtaken, dropped or failure.", "source", "tier", "result"),
		StoreDuration: histogram("recod_store_call_duration_seconds", "Calls to one server, as recod sees them.", "store", "server", "operation"),
		StoreErrors: counter("recod_store_errors_total",
			"Calls that failed, by cause: error, timeout, busy or breaker.", "store", "server", "operation", "cause"),
		StoreInFlight: gauge("recod_store_calls_in_flight", "Calls that have not returned.", "store", "server", "operation"),
		BreakerOpen:   gauge("recod_store_breaker_open", "1 while calls are refused, until a probe succeeds.", "store", "server", "operation"),
		BloomChecks: counter("recod_bloom_checks_total",
			"Keys asked of a Bloom filter, by result: no, maybe, or unknown where it could not tell.", "source", "result"),
		BloomUsable: gauge("recod_bloom_usable_ratio", "The share of a filter's shards that this node can use.", "bloom"),
		BloomBuilt:  gauge("recod_bloom_built_timestamp_seconds", "When a filter's last rebuild began; 0 if there is none.", "bloom"),

		PluginDuration:    histogram("recod_plugin_call_duration_seconds", "Calls to a plugin, with their batches and replies.", "plugin", "scene"),
		PluginErrors:      counter("recod_plugin_errors_total", "Calls that failed, by cause: error, timeout, busy or breaker.", "plugin", "scene", "cause"),
		PluginBreakerOpen: gauge("recod_plugin_breaker_open", "1 while a plugin fails every call of a scene.", "plugin", "scene"),
		PluginRestarts:    counter("recod_plugin_restarts_total", "WASM instances or processes that had to be replaced.", "plugin"),

		CacheEvictions:     counter("recod_local_cache_evictions_total", "Entries dropped for room before they expired.", "store", "source"),
		CacheEntries:       gauge("recod_local_cache_entries", "Values and absences in a local cache.", "store", "source"),
		CacheBytes:         gauge("recod_local_cache_bytes", "The memory that they take.", "store", "source"),
		CacheSize:          gauge("recod_local_cache_size_bytes", "The memory that a local cache may use.", "store"),
		CacheSaved:         gauge("recod_local_cache_saved_timestamp_seconds", "When it was last saved to disk; 0 if this process has not.", "store"),
		ZooKeeperConnected: gauge("recod_zookeeper_connected", "0 while a store goes by the last phase or servers that it knew.", "store"),
		MigrationPhase:     gauge("recod_migration_phase", "From 1, old only, to 4, new only; 0 until it is known.", "store"),
		polls:              map[*func()]bool{},
		labelUsers:         labelUsers{counts: map[Label]int{}},
	}
}

// Flag is the value of a gauge that says yes or no.
func Flag(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

// Poll has read called before each collection, until stop is. So what is closed leaves no series behind.
func (s *Set) Poll(read func()) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.polls[&read] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.polls, &read)
	}
}

func (s *Set) polled() []*prometheus.GaugeVec {
	return []*prometheus.GaugeVec{s.CacheEntries, s.CacheBytes, s.CacheSize, s.CacheSaved, s.ZooKeeperConnected, s.MigrationPhase}
}

func (s *Set) collectors() []prometheus.Collector {
	all := []prometheus.Collector{
		s.Requests, s.Duration, s.ShortPages, s.Degraded, s.Undecided, s.Events, s.Reads, s.TooLarge, s.Reloads, s.ReloadOK, s.Rules,
		s.Fills, s.StoreDuration, s.StoreErrors, s.StoreInFlight, s.BreakerOpen, s.BloomChecks, s.BloomBuilt, s.BloomUsable,
		s.PluginDuration, s.PluginErrors, s.PluginBreakerOpen, s.PluginRestarts, s.CacheEvictions,
	}
	for _, gauges := range s.polled() {
		all = append(all, gauges)
	}
	return all
}

// Describe implements prometheus.Collector.
func (s *Set) Describe(to chan<- *prometheus.Desc) {
	for _, c := range s.collectors() {
		c.Describe(to)
	}
}

// Collect implements prometheus.Collector.
func (s *Set) Collect(to chan<- prometheus.Metric) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, gauges := range s.polled() {
		gauges.Reset()
	}
	for read := range s.polls {
		(*read)()
	}
	for _, c := range s.collectors() {
		c.Collect(to)
	}
}
