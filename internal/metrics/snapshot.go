package metrics

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// Snapshot holds the metrics that recod itself reads, for its alarms, console and benchmarks.
// Counts are totals since the engine opened.
type Snapshot struct {
	Requests map[string]float64 // of all scenes, by outcome
	Degraded map[string]float64 // pages, by the name of the source or step that they lacked
	Latency  Histogram          // of all scenes' requests
	Refusals float64            // requests that the daemon had no capacity for

	Reads     map[Tier]map[string]float64 // keys, by result: hit, stale, miss or failure
	Caches    map[Tier]CacheUse
	CacheSize float64 // the bytes that all local caches may use

	BloomChecks map[string]map[string]float64 // keys, by source and then result: no, maybe or unknown
	BloomBuilt  map[string]float64            // when the last rebuild began, in Unix seconds, by filter; 0 if never
	BloomUsable map[string]float64            // the share of shards that this node can use, by filter

	StoreCalls    map[StoreOperation]Calls
	PluginCalls   map[PluginScene]Calls
	ZooKeeperLost []string // the stores that cannot follow ZooKeeper

	JournalLines map[string]float64 // by result: written, dropped or failure
	JournalDelay float64            // the seconds since the journal's topic last had all the new lines

	Inputs map[string]Input // by name; nil if there are none

	Alarms []string // the firing alarms, each as "NAME SUBJECT", sorted
}

// Tier identifies one of the stores that a source is read from.
type Tier struct{ Source, Store string }

// StoreOperation identifies one operation, such as read, at one server of a store.
type StoreOperation struct{ Store, Server, Operation string }

// PluginScene identifies a plugin as one scene calls it.
type PluginScene struct{ Plugin, Scene string }

// CacheUse is one source's part of a local cache.
type CacheUse struct{ Entries, Bytes, Evictions float64 }

// Input is the state of one input.
type Input struct {
	Stored, SetAside        float64 // messages
	IsDown                  bool
	LagMessages, LagSeconds float64
}

// Histogram counts durations by bucket. Both slices are nil if the metric has no series.
type Histogram struct {
	Seconds []float64 // each bucket's upper bound
	Within  []uint64  // how many durations were at most each bound, and lastly how many there were in all
}

// Calls sums up the calls to a server or a plugin.
type Calls struct {
	Sent    float64
	Seconds float64 // spent in the calls that were sent
	Refused float64 // never sent, because the callee was busy or its circuit breaker was open
	Failed  float64 // includes Refused
}

// Since returns the calls that came after an earlier snapshot's.
func (c Calls) Since(earlier Calls) Calls {
	return Calls{
		Sent:    c.Sent - earlier.Sent,
		Seconds: c.Seconds - earlier.Seconds,
		Refused: c.Refused - earlier.Refused,
		Failed:  c.Failed - earlier.Failed,
	}
}

// ErrorRate returns the share of the calls that failed, from 0 to 1.
func (c Calls) ErrorRate() float64 { return min(1, c.Failed/max(1, c.Sent+c.Refused)) }

// Snapshot returns the metrics' current values.
func (s *Set) Snapshot() Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.poll()
	snapshot := Snapshot{
		Requests:  sumBy(s.Requests, outcomeLabel),
		Degraded:  sumBy(s.Degraded, nameLabel),
		Latency:   mergeHistograms(s.Duration),
		Refusals:  sum(s.Refusals),
		Reads:     sumByResult(s.Reads, func(l labels) Tier { return Tier{l[sourceLabel], l[tierLabel]} }),
		Caches:    s.cacheUse(),
		CacheSize: sum(s.CacheSize),

		BloomChecks: sumByResult(s.BloomChecks, func(l labels) string { return l[sourceLabel] }),
		BloomBuilt:  sumBy(s.BloomBuilt, bloomLabel),
		BloomUsable: sumBy(s.BloomUsable, bloomLabel),

		StoreCalls: sumCalls(s.StoreDuration, s.StoreErrors, func(l labels) StoreOperation {
			return StoreOperation{l[storeLabel], l[serverLabel], l[operationLabel]}
		}),
		PluginCalls: sumCalls(s.PluginDuration, s.PluginErrors, func(l labels) PluginScene {
			return PluginScene{l[pluginLabel], l[sceneLabel]}
		}),
		JournalLines: sumBy(s.JournalLines, resultLabel),
		JournalDelay: sum(s.JournalDelay),
		Inputs:       s.inputs(),
		Alarms:       []string{},
	}
	for store, connected := range sumBy(s.ZooKeeperConnected, storeLabel) {
		if connected == 0 {
			snapshot.ZooKeeperLost = append(snapshot.ZooKeeperLost, store)
		}
	}
	for _, alarm := range collect(s.AlarmFiring) {
		snapshot.Alarms = append(snapshot.Alarms, strings.TrimSpace(alarm.labels[alarmLabel]+" "+alarm.labels[subjectLabel]))
	}
	slices.Sort(snapshot.Alarms)
	return snapshot
}

func (s *Set) inputs() map[string]Input {
	results := sumByResult(s.InputMessages, func(l labels) string { return l[inputLabel] })
	if len(results) == 0 {
		return nil
	}
	ups := sumBy(s.InputUp, inputLabel)
	messages := sumBy(s.InputLagMessages, inputLabel)
	seconds := sumBy(s.InputLagSeconds, inputLabel)
	inputs := map[string]Input{}
	for name, result := range results {
		up, isMeasured := ups[name]
		inputs[name] = Input{result["stored"], result["set_aside"], isMeasured && up == 0, messages[name], seconds[name]}
	}
	return inputs
}

func (s *Set) cacheUse() map[Tier]CacheUse {
	caches := map[Tier]CacheUse{}
	read := func(metric prometheus.Collector, set func(*CacheUse, float64)) {
		for _, series := range collect(metric) {
			tier := Tier{series.labels[sourceLabel], series.labels[storeLabel]}
			use := caches[tier]
			set(&use, series.value)
			caches[tier] = use
		}
	}
	read(s.CacheEntries, func(use *CacheUse, entries float64) { use.Entries = entries })
	read(s.CacheBytes, func(use *CacheUse, bytes float64) { use.Bytes = bytes })
	read(s.CacheEvictions, func(use *CacheUse, evictions float64) { use.Evictions = evictions })
	return caches
}

// labels maps the names of a series' labels to their values.
type labels map[string]string

// series is the current state of one time series.
type series struct {
	labels    labels
	value     float64 // of a counter or a gauge
	histogram *dto.Histogram
}

// collect returns every series of a metric.
func collect(metric prometheus.Collector) (all []series) {
	collected := make(chan prometheus.Metric)
	go func() {
		defer close(collected)
		metric.Collect(collected)
	}()
	for m := range collected {
		var state dto.Metric
		_ = m.Write(&state) // cannot fail for a counter, gauge or histogram
		s := series{labels{}, state.GetCounter().GetValue() + state.GetGauge().GetValue(), state.GetHistogram()}
		for _, label := range state.GetLabel() {
			s.labels[label.GetName()] = label.GetValue()
		}
		all = append(all, s)
	}
	return all
}

func sum(metric prometheus.Collector) (total float64) {
	for _, s := range collect(metric) {
		total += s.value
	}
	return total
}

func sumBy(metric prometheus.Collector, label string) map[string]float64 {
	sums := map[string]float64{}
	for _, s := range collect(metric) {
		sums[s.labels[label]] += s.value
	}
	return sums
}

func sumByResult[Key comparable](metric prometheus.Collector, keyOf func(labels) Key) map[Key]map[string]float64 {
	sums := map[Key]map[string]float64{}
	for _, s := range collect(metric) {
		key := keyOf(s.labels)
		if sums[key] == nil {
			sums[key] = map[string]float64{}
		}
		sums[key][s.labels[resultLabel]] += s.value
	}
	return sums
}

func sumCalls[Key comparable](durations, errors prometheus.Collector, keyOf func(labels) Key) map[Key]Calls {
	sums := map[Key]Calls{}
	for _, s := range collect(durations) {
		sums[keyOf(s.labels)] = Calls{Sent: float64(s.histogram.GetSampleCount()), Seconds: s.histogram.GetSampleSum()}
	}
	for _, s := range collect(errors) {
		calls := sums[keyOf(s.labels)]
		calls.Failed += s.value
		if cause := s.labels[causeLabel]; cause == "busy" || cause == "breaker" {
			calls.Refused += s.value
		}
		sums[keyOf(s.labels)] = calls
	}
	return sums
}

func mergeHistograms(metric prometheus.Collector) (merged Histogram) {
	for _, s := range collect(metric) {
		buckets := s.histogram.GetBucket()
		if merged.Within == nil {
			merged = Histogram{make([]float64, len(buckets)), make([]uint64, len(buckets)+1)}
		}
		for i, bucket := range buckets {
			merged.Seconds[i] = bucket.GetUpperBound()
			merged.Within[i] += bucket.GetCumulativeCount()
		}
		merged.Within[len(buckets)] += s.histogram.GetSampleCount()
	}
	return merged
}
