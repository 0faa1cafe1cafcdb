package server

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/internal/metrics"
)

// counters are the metrics that the console charts, as totals. It works out the rates.
type counters struct {
	Time     int64                         `json:"time"`     // Unix milliseconds
	Requests map[string]float64            `json:"requests"` // by outcome
	Degraded map[string]float64            `json:"degraded"` // by name
	Reads    map[string]map[string]float64 `json:"reads"`    // by tier, and then result
	// Within has how many requests took at most each of Seconds, and then how many there were.
	Seconds []float64 `json:"seconds"`
	Within  []uint64  `json:"within"`

	// Cache has each source's part of its local cache.
	Cache     []*cached `json:"cache"`
	CacheSize float64   `json:"cache_size"`
	Alarms    []string  `json:"alarms"`

	Digest string `json:"digest"`
	Reload reload `json:"reload"`
}

type cached struct {
	Store     string  `json:"store"`
	Source    string  `json:"source"`
	Entries   float64 `json:"entries"`
	Bytes     float64 `json:"bytes"`
	Hits      float64 `json:"hits"`
	Misses    float64 `json:"misses"`
	Evictions float64 `json:"evictions"`
}

// cached returns a row of Cache, or one that is thrown away.
func (c *counters) cached(store, source string) *cached {
	if at := slices.IndexFunc(c.Cache, func(row *cached) bool { return row.Store == store && row.Source == source }); at >= 0 {
		return c.Cache[at]
	}
	return &cached{}
}

type reload struct {
	At       time.Time         `json:"at"`
	Problems []explain.Problem `json:"problems"`
}

func (a admin) serveCounters(w http.ResponseWriter, r *http.Request) {
	inForce, err := a.engine.Live()
	if err != nil {
		answer(w, r, nil, err)
		return
	}
	c := counters{
		Time: time.Now().UnixMilli(), Requests: map[string]float64{}, Degraded: map[string]float64{}, Reads: map[string]map[string]float64{},
		Digest: inForce.Plan.Digest, Reload: reload{inForce.TriedAt, inForce.Problems()}, Cache: []*cached{}, Alarms: []string{},
	}
	for _, s := range inForce.Plan.Sources {
		if s.Cache != nil {
			c.Cache = append(c.Cache, &cached{Store: s.Cache.Store.Name, Source: s.Name})
		}
	}
	for s := range metrics.Samples(a.metrics) {
		c.add(s)
	}
	answer(w, r, c, nil)
}

func (c *counters) add(s metrics.Sample) {
	switch labels, count := s.Labels, s.Value; s.Name {
	case "recod_alarm_firing":
		c.Alarms = append(c.Alarms, strings.TrimSpace(labels["alarm"]+" "+labels["subject"]))
	case "recod_local_cache_size_bytes":
		c.CacheSize += count
	case "recod_local_cache_entries":
		c.cached(labels["store"], labels["source"]).Entries = count
	case "recod_local_cache_bytes":
		c.cached(labels["store"], labels["source"]).Bytes = count
	case "recod_local_cache_evictions_total":
		c.cached(labels["store"], labels["source"]).Evictions = count
	case "recod_overload_refusals_total":
		c.Requests["overload"] += count
	case "recod_requests_total":
		c.Requests[labels["outcome"]] += count
	case "recod_degraded_total":
		c.Degraded[labels["name"]] += count
	case "recod_source_reads_total":
		if c.Reads[labels["tier"]] == nil {
			c.Reads[labels["tier"]] = map[string]float64{}
		}
		c.Reads[labels["tier"]][labels["result"]] += count
		if row := c.cached(labels["tier"], labels["source"]); labels["result"] == "miss" {
			row.Misses += count
		} else {
			row.Hits += count
		}
	case "recod_request_duration_seconds":
		buckets := s.Metric.GetHistogram().GetBucket()
		if c.Within == nil {
			c.Seconds = make([]float64, len(buckets))
			c.Within = make([]uint64, len(buckets)+1)
		}
		for i, bucket := range buckets {
			c.Seconds[i] = bucket.GetUpperBound()
			c.Within[i] += bucket.GetCumulativeCount()
		}
		c.Within[len(buckets)] += s.Metric.GetHistogram().GetSampleCount()
	}
}
