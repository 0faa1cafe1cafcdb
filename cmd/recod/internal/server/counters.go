package server

import (
	"net/http"
	"time"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/internal/metrics"
)

// started is when the process began.
var started = time.Now()

// counters are the metrics that the console charts, as totals. The console works out the rates.
type counters struct {
	Time     int64                         `json:"time"`     // Unix milliseconds
	Started  int64                         `json:"started"`  // Unix milliseconds; the totals begin again with each start
	Requests map[string]float64            `json:"requests"` // by outcome
	Degraded map[string]float64            `json:"degraded"` // by name
	Reads    map[string]map[string]float64 `json:"reads"`    // by store, and then result
	// Seconds and Within are the histogram of latency, as in metrics.Histogram.
	Seconds []float64 `json:"seconds"`
	Within  []uint64  `json:"within"`

	// Cache has each source's part of its local cache.
	Cache     []cacheRow `json:"cache"`
	CacheSize float64    `json:"cache_size"`
	Alarms    []string   `json:"alarms"`

	Digest string       `json:"digest"`
	Reload reloadResult `json:"reload"`
}

// cacheRow is a row of the console's table of local caches.
type cacheRow struct {
	Store     string  `json:"store"`
	Source    string  `json:"source"`
	Entries   float64 `json:"entries"`
	Bytes     float64 `json:"bytes"`
	Hits      float64 `json:"hits"`
	Misses    float64 `json:"misses"`
	Evictions float64 `json:"evictions"`
}

// reloadResult says when the rule files were last loaded, and why they were refused if they were.
type reloadResult struct {
	At       time.Time         `json:"at"`
	Problems []explain.Problem `json:"problems"`
}

func (a admin) serveCounters(w http.ResponseWriter, r *http.Request) {
	current, err := a.engine.Live()
	if err != nil {
		answer(w, r, nil, err)
		return
	}
	snapshot := a.engine.Metrics().Snapshot()
	c := counters{
		Time:      time.Now().UnixMilli(),
		Started:   started.UnixMilli(),
		Requests:  snapshot.Requests,
		Degraded:  snapshot.Degraded,
		Reads:     readsByStore(snapshot),
		Seconds:   snapshot.Latency.Seconds,
		Within:    snapshot.Latency.Within,
		Cache:     []cacheRow{},
		CacheSize: snapshot.CacheSize,
		Alarms:    snapshot.Alarms,
		Digest:    current.Plan.Digest,
		Reload:    reloadResult{current.TriedAt, current.Problems()},
	}
	c.Requests["overload"] = snapshot.Refusals
	for _, s := range current.Plan.Sources {
		if s.LocalCache != nil {
			c.Cache = append(c.Cache, cacheRowOf(snapshot, metrics.Tier{Source: s.Name, Store: s.LocalCache.Store.Name}))
		}
	}
	answer(w, r, c, nil)
}

func readsByStore(snapshot metrics.Snapshot) map[string]map[string]float64 {
	reads := map[string]map[string]float64{}
	for tier, results := range snapshot.Reads {
		if reads[tier.Store] == nil {
			reads[tier.Store] = map[string]float64{}
		}
		for result, keys := range results {
			reads[tier.Store][result] += keys
		}
	}
	return reads
}

func cacheRowOf(snapshot metrics.Snapshot, tier metrics.Tier) cacheRow {
	use := snapshot.Caches[tier]
	reads := snapshot.Reads[tier]
	return cacheRow{
		Store: tier.Store, Source: tier.Source,
		Entries: use.Entries, Bytes: use.Bytes, Evictions: use.Evictions,
		Hits: reads["hit"] + reads["stale"], Misses: reads["miss"],
	}
}
