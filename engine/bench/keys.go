package bench

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/store"
)

type keyCount struct{ asked, cached int }

// keyCounts returns the totals so far, by source. They come from the metrics, which every request keeps anyway.
func (b *Bench) keyCounts() []keyCount {
	counts := make([]keyCount, len(b.runner.Plan.Sources))
	for i, s := range b.runner.Plan.Sources {
		reads := func(store *store.Declaration, results ...string) (n int) {
			for _, result := range results {
				n += count(b.metrics.Reads.WithLabelValues(s.Name, store.Name, result))
			}
			return n
		}
		if s.Cache != nil {
			cached := reads(s.Cache.Store, "hit", "stale")
			counts[i] = keyCount{cached + reads(s.Cache.Store, "miss"), cached}
		} else if len(s.Storage) > 0 {
			counts[i].asked = reads(s.Storage[0].Store, "hit", "miss", "failure") + count(b.metrics.BloomChecks.WithLabelValues(s.Name, bloom.No.String()))
		}
	}
	return counts
}

func count(c prometheus.Counter) int {
	var m dto.Metric
	_ = c.Write(&m) // a counter's never fails
	return int(m.GetCounter().GetValue())
}
