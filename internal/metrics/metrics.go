// Package metrics defines recod's Prometheus metrics. docs/http.md lists them for users.
package metrics

import (
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// The names of the labels that a Snapshot reads.
const (
	sceneLabel     = "scene"
	outcomeLabel   = "outcome"
	nameLabel      = "name"
	sourceLabel    = "source"
	tierLabel      = "tier"
	resultLabel    = "result"
	storeLabel     = "store"
	serverLabel    = "server"
	operationLabel = "operation"
	causeLabel     = "cause"
	inputLabel     = "input"
	bloomLabel     = "bloom"
	pluginLabel    = "plugin"
	alarmLabel     = "alarm"
	subjectLabel   = "subject"
)

// Set is the metrics of one engine. It is a prometheus.Collector. The comment beside each field lists its labels in order.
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

	ArmRequests *prometheus.CounterVec   // experiment, arm, outcome
	ArmDuration *prometheus.HistogramVec // experiment, arm

	Unrecorded     *prometheus.CounterVec // event, value
	CounterFlushes *prometheus.CounterVec // source, result
	CounterPending *prometheus.GaugeVec   // source

	Fills         *prometheus.CounterVec   // source, tier, result
	StoreDuration *prometheus.HistogramVec // store, server, operation
	StoreErrors   *prometheus.CounterVec   // store, server, operation, cause
	StoreInFlight *prometheus.GaugeVec     // store, server, operation
	BreakerOpen   *prometheus.GaugeVec     // store, server, operation
	BloomChecks   *prometheus.CounterVec   // source, result
	BloomBuilt    *prometheus.GaugeVec     // bloom
	BloomUsable   *prometheus.GaugeVec     // bloom
	ModelBuilt    *prometheus.GaugeVec     // model
	Build         prometheus.Gauge

	IndexVectors *prometheus.GaugeVec // index
	IndexLeftOut *prometheus.GaugeVec // index
	IndexBytes   *prometheus.GaugeVec // index
	IndexUpdated *prometheus.GaugeVec // index

	PluginDuration    *prometheus.HistogramVec // plugin, scene
	PluginErrors      *prometheus.CounterVec   // plugin, scene, cause
	PluginBreakerOpen *prometheus.GaugeVec     // plugin, scene
	PluginRestarts    *prometheus.CounterVec   // plugin

	JournalLines *prometheus.CounterVec // result
	JournalSent  prometheus.Counter
	JournalDelay prometheus.Gauge
	// JournalSenders is how many senders set JournalDelay. There are two during a reload. The last to end clears it.
	JournalSenders atomic.Int32

	InputMessages    *prometheus.CounterVec // input, result
	InputUp          *prometheus.GaugeVec   // input
	InputLagMessages *prometheus.GaugeVec   // input
	InputLagSeconds  *prometheus.GaugeVec   // input

	// Only the daemon sets Refusals and AlarmFiring.
	Refusals    *prometheus.CounterVec // limit
	AlarmFiring *prometheus.GaugeVec   // alarm, subject

	DataRequests *prometheus.CounterVec // source, operation, outcome
	Erasures     *prometheus.CounterVec // outcome

	CacheEvictions *prometheus.CounterVec // store, source
	// The gauges below are emptied at each collection, and set again by the functions given to Poll.
	CacheEntries       *prometheus.GaugeVec // store, source
	CacheBytes         *prometheus.GaugeVec // store, source
	CacheSize          *prometheus.GaugeVec // store
	CacheSaved         *prometheus.GaugeVec // store
	ZooKeeperConnected *prometheus.GaugeVec // store
	MigrationPhase     *prometheus.GaugeVec // store

	mu    sync.Mutex // guards polls, and is held for a whole collection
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
			"Requests, by outcome: ok, degraded, invalid, unavailable or canceled.", sceneLabel, outcomeLabel),
		Duration:   histogram("recod_request_duration_seconds", "Time spent in the engine.", sceneLabel),
		ShortPages: counter("recod_short_pages_total", "Pages with fewer items than their limit.", sceneLabel),
		Degraded:   counter("recod_degraded_total", "Pages served without a source or step.", sceneLabel, nameLabel),
		Undecided:  counter("recod_undecided_items_total", "Items dropped by a condition that could not decide them.", sceneLabel, nameLabel),
		Events:     counter("recod_events_total", "Events, by outcome: ok, invalid or unavailable.", "event", outcomeLabel),
		Reads: counter("recod_source_reads_total",
			"Keys asked of a tier, by result: hit, stale, miss or failure.", sourceLabel, tierLabel, resultLabel),
		TooLarge: counter("recod_cache_too_large_total", "Values served but not cached, for their size.", sourceLabel, tierLabel),
		Reloads:  counter("recod_reloads_total", "Reloads of the rules, by result: ok or failed.", resultLabel),
		ReloadOK: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "recod_last_reload_successful", Help: "0 if the last reload failed, so that the rule files differ from the active rules.",
		}),
		Rules: gauge("recod_rules_info", "The digest of the active rules.", "digest"),

		ArmRequests: counter("recod_experiment_requests_total",
			"Requests in an arm of an experiment, by outcome: ok, degraded, unavailable or canceled.", "experiment", "arm", outcomeLabel),
		ArmDuration: histogram("recod_experiment_request_duration_seconds", "Time that an arm's requests spent in the engine.", "experiment", "arm"),

		Unrecorded: counter("recod_event_unrecorded_values_total",
			"Values that events carried, and that neither an action nor the journal records.", "event", "value"),
		CounterFlushes: counter("recod_counter_flushes_total", "Writes of a node's sums to storage, by result: ok or failure.", sourceLabel, resultLabel),
		CounterPending: gauge("recod_counter_pending_sums", "The sums that storage still lacked after the last write.", sourceLabel),

		Fills: counter("recod_cache_fills_total",
			"Values offered to a shared cache, by result: stored, overtaken, dropped or failure.", sourceLabel, tierLabel, resultLabel),
		StoreDuration: histogram("recod_store_call_duration_seconds", "Calls to one server, as recod sees them.", storeLabel, serverLabel, operationLabel),
		StoreErrors: counter("recod_store_errors_total",
			"Calls that failed, by cause: error, timeout, busy or breaker.", storeLabel, serverLabel, operationLabel, causeLabel),
		StoreInFlight: gauge("recod_store_calls_in_flight", "Calls that have not returned.", storeLabel, serverLabel, operationLabel),
		BreakerOpen:   gauge("recod_store_breaker_open", "1 while calls are refused, until a probe succeeds.", storeLabel, serverLabel, operationLabel),
		BloomChecks: counter("recod_bloom_checks_total",
			"Keys asked of a Bloom filter, by result: no, maybe, or unknown where it could not tell.", sourceLabel, resultLabel),
		BloomUsable: gauge("recod_bloom_usable_ratio", "The share of a filter's shards that this node can use.", bloomLabel),
		BloomBuilt:  gauge("recod_bloom_built_timestamp_seconds", "When a filter's last rebuild began; 0 if there is none.", bloomLabel),
		ModelBuilt:  gauge("recod_model_built_timestamp_seconds", "When the built model that this node serves was trained; 0 if it has none.", "model"),
		Build:       gauge("recod_build", "The number of the build that this node serves; 0 if there is none.").WithLabelValues(),

		IndexVectors: gauge("recod_index_vectors", "The vectors in this node's copy of an index.", "index"),
		IndexLeftOut: gauge("recod_index_left_out_records", "Records that an index could not take, since it was last built.", "index"),
		IndexBytes:   gauge("recod_index_bytes", "The memory that an index takes.", "index"),
		IndexUpdated: gauge("recod_index_updated_timestamp_seconds", "When an index last had every write that recod had made.", "index"),

		PluginDuration:    histogram("recod_plugin_call_duration_seconds", "Calls to a plugin, with their batches and replies.", pluginLabel, sceneLabel),
		PluginErrors:      counter("recod_plugin_errors_total", "Calls that failed, by cause: error, timeout, busy or breaker.", pluginLabel, sceneLabel, causeLabel),
		PluginBreakerOpen: gauge("recod_plugin_breaker_open", "1 while a plugin fails every call of a scene.", pluginLabel, sceneLabel),
		PluginRestarts:    counter("recod_plugin_restarts_total", "WASM instances or processes that had to be replaced.", pluginLabel),

		JournalLines: counter("recod_journal_lines_total", "Pages and events for the journal, by result: written, dropped or failure.", resultLabel),
		JournalSent: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "recod_journal_sent_lines_total", Help: "Lines that the brokers of the journal's topic have acknowledged.",
		}),
		JournalDelay: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "recod_journal_send_delay_seconds", Help: "How long ago the journal's topic last had all of this node's new lines.",
		}),

		InputMessages:    counter("recod_input_messages_total", "Messages that this node took from an input, by result: stored, set_aside or skipped.", inputLabel, resultLabel),
		InputUp:          gauge("recod_input_up", "0 while an input's queue cannot be read.", inputLabel),
		InputLagMessages: gauge("recod_input_lag_messages", "The messages of an input that no node has committed.", inputLabel),
		InputLagSeconds:  gauge("recod_input_lag_seconds", "How long the oldest of them is known to have waited.", inputLabel),

		Refusals: counter("recod_overload_refusals_total",
			"Requests refused for want of capacity, by limit: wait, requests, memory or connections.", "limit"),
		AlarmFiring: gauge("recod_alarm_firing", "1 for each alarm that is firing.", alarmLabel, subjectLabel),

		DataRequests: counter("recod_data_requests_total",
			"Requests to read or write a source's data, by outcome: ok, absent, invalid or unavailable.", sourceLabel, operationLabel, outcomeLabel),
		Erasures: counter("recod_erasures_total", "Requests to erase users, by outcome: ok, invalid or unavailable.", outcomeLabel),

		CacheEvictions:     counter("recod_local_cache_evictions_total", "Entries dropped for room before they expired.", storeLabel, sourceLabel),
		CacheEntries:       gauge("recod_local_cache_entries", "Values and absences in a local cache.", storeLabel, sourceLabel),
		CacheBytes:         gauge("recod_local_cache_bytes", "The memory that they take.", storeLabel, sourceLabel),
		CacheSize:          gauge("recod_local_cache_size_bytes", "The memory that a local cache may use.", storeLabel),
		CacheSaved:         gauge("recod_local_cache_saved_timestamp_seconds", "When it was last saved to disk; 0 if this process has not.", storeLabel),
		ZooKeeperConnected: gauge("recod_zookeeper_connected", "0 while a store goes by the last phase or servers that it knew.", storeLabel),
		MigrationPhase:     gauge("recod_migration_phase", "From 1, old only, to 4, new only; 0 until it is known.", storeLabel),
		polls:              map[*func()]bool{},
		labelUsers:         labelUsers{counts: map[Label]int{}},
	}
}

// Flag returns a gauge's value for a boolean: 1 or 0.
func Flag(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

// Poll arranges for read to be called before each collection, until stop is called.
// The polled gauges are emptied first, so a store that has closed leaves no series behind.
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
		s.ArmRequests, s.ArmDuration, s.Unrecorded, s.CounterFlushes, s.CounterPending,
		s.Fills, s.StoreDuration, s.StoreErrors, s.StoreInFlight, s.BreakerOpen, s.BloomChecks, s.BloomBuilt, s.BloomUsable,
		s.PluginDuration, s.PluginErrors, s.PluginBreakerOpen, s.PluginRestarts, s.Refusals, s.AlarmFiring, s.CacheEvictions,
		s.DataRequests, s.Erasures, s.JournalLines, s.JournalSent, s.JournalDelay,
		s.ModelBuilt, s.Build, s.IndexVectors, s.IndexLeftOut, s.IndexBytes, s.IndexUpdated,
		s.InputMessages, s.InputUp, s.InputLagMessages, s.InputLagSeconds,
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
	s.poll()
	for _, c := range s.collectors() {
		c.Collect(to)
	}
}

// poll sets the polled gauges afresh. The caller holds s.mu until it has read them.
func (s *Set) poll() {
	for _, gauges := range s.polled() {
		gauges.Reset()
	}
	for read := range s.polls {
		(*read)()
	}
}
