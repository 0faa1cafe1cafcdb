package server

import (
	"net/http"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/recod/recod/internal/live"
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

	Digest string `json:"digest"`
	Reload reload `json:"reload"`
}

type reload struct {
	At       time.Time      `json:"at"`
	Problems []live.Problem `json:"problems"`
}

func (a admin) serveCounters(w http.ResponseWriter, _ *http.Request) {
	inForce, err := a.engine.Live()
	if err != nil {
		answer(w, nil, err)
		return
	}
	c := counters{
		Time: time.Now().UnixMilli(), Requests: map[string]float64{}, Degraded: map[string]float64{}, Reads: map[string]map[string]float64{},
		Digest: inForce.Plan.Digest, Reload: reload{inForce.TriedAt, inForce.Problems()},
	}
	families, _ := a.metrics.Gather() // which returns what it can
	for _, family := range families {
		for _, m := range family.GetMetric() {
			c.add(family.GetName(), m)
		}
	}
	answer(w, c, nil)
}

func (c *counters) add(name string, m *dto.Metric) {
	labels, count := map[string]string{}, m.GetCounter().GetValue()
	for _, label := range m.GetLabel() {
		labels[label.GetName()] = label.GetValue()
	}
	switch name {
	case "recod_requests_total":
		c.Requests[labels["outcome"]] += count
	case "recod_degraded_total":
		c.Degraded[labels["name"]] += count
	case "recod_source_reads_total":
		if c.Reads[labels["tier"]] == nil {
			c.Reads[labels["tier"]] = map[string]float64{}
		}
		c.Reads[labels["tier"]][labels["result"]] += count
	case "recod_request_duration_seconds":
		buckets := m.GetHistogram().GetBucket()
		if c.Within == nil {
			c.Seconds, c.Within = make([]float64, len(buckets)), make([]uint64, len(buckets)+1)
		}
		for i, bucket := range buckets {
			c.Seconds[i] = bucket.GetUpperBound()
			c.Within[i] += bucket.GetCumulativeCount()
		}
		c.Within[len(buckets)] += m.GetHistogram().GetSampleCount()
	}
}
