package bench

import (
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/sources/bloom"
)

// keyCount is how many keys of a source were asked for, and how many of those the local cache answered.
type keyCount struct{ asked, cached int }

// keyCounts returns the totals so far, by source. They come from the metrics, which every request updates anyway.
func (b *Bench) keyCounts() []keyCount {
	snapshot := b.metrics.Snapshot()
	counts := make([]keyCount, len(b.runner.Plan.Sources))
	for i, s := range b.runner.Plan.Sources {
		if s.LocalCache != nil {
			reads := snapshot.Reads[metrics.Tier{Source: s.Name, Store: s.LocalCache.Store.Name}]
			counts[i].cached = int(reads["hit"] + reads["stale"])
			counts[i].asked = counts[i].cached + int(reads["miss"])
		} else if len(s.Storage) > 0 {
			reads := snapshot.Reads[metrics.Tier{Source: s.Name, Store: s.Storage[0].Store.Name}]
			ruledOut := snapshot.BloomChecks[s.Name][bloom.No.String()]
			counts[i].asked = int(reads["hit"] + reads["miss"] + reads["failure"] + ruledOut)
		}
	}
	return counts
}
