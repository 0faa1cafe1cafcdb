package bench

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/recod/recod/sources/bloom"
)

// keyCount is how many keys of a source were asked for, and how many of those the local cache answered.
type keyCount struct{ asked, cached int }

// keyCounts returns the totals so far, by source. They come from the metrics, which every request updates anyway.
func (b *Bench) keyCounts() []keyCount {
	counts := make([]keyCount, len(b.runner.Plan.Sources))
	for i, s := range b.runner.Plan.Sources {
		if s.Cache != nil {
			reads := b.readCounts(s.Name, s.Cache.Store.Name)
			counts[i] = keyCount{asked: reads.hit + reads.stale + reads.miss, cached: reads.hit + reads.stale}
		} else if len(s.Storage) > 0 {
			reads := b.readCounts(s.Name, s.Storage[0].Store.Name)
			counts[i].asked = reads.hit + reads.miss + reads.failure + reads.ruledOut
		}
	}
	return counts
}

// readCounts are a source's reads from one tier, by result, and the keys that its Bloom filter ruled out.
type readCounts struct{ hit, stale, miss, failure, ruledOut int }

// readCounts is the only place where this package reads the metrics.
func (b *Bench) readCounts(source, tier string) readCounts {
	count := func(counters *prometheus.CounterVec, labels ...string) int {
		var m dto.Metric
		_ = counters.WithLabelValues(labels...).Write(&m) // a counter's Write never fails
		return int(m.GetCounter().GetValue())
	}
	return readCounts{
		hit:      count(b.metrics.Reads, source, tier, "hit"),
		stale:    count(b.metrics.Reads, source, tier, "stale"),
		miss:     count(b.metrics.Reads, source, tier, "miss"),
		failure:  count(b.metrics.Reads, source, tier, "failure"),
		ruledOut: count(b.metrics.BloomChecks, source, bloom.No.String()),
	}
}
