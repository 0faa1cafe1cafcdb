package metrics

import (
	"reflect"
	"testing"
)

func TestASnapshotHasEachMetricUnderItsLabels(t *testing.T) {
	s := New()
	s.Requests.WithLabelValues("home", "ok").Add(1)
	s.Requests.WithLabelValues("search", "ok").Add(2)
	s.Degraded.WithLabelValues("home", "hot").Add(4)
	s.Duration.WithLabelValues("home").Observe(1)
	s.Duration.WithLabelValues("search").Observe(9)
	s.Refusals.WithLabelValues("wait").Add(5)
	s.Reads.WithLabelValues("hot", "local", "hit").Add(6)
	s.CacheEvictions.WithLabelValues("local", "hot").Add(7)
	s.BloomChecks.WithLabelValues("hot", "no").Add(8)
	s.BloomBuilt.WithLabelValues("keys").Set(9)
	s.BloomUsable.WithLabelValues("keys").Set(0.5)
	s.StoreDuration.WithLabelValues("cloud", "a:1", "read").Observe(2)
	s.StoreErrors.WithLabelValues("cloud", "a:1", "read", "timeout").Add(1)
	s.StoreErrors.WithLabelValues("cloud", "a:1", "read", "breaker").Add(10)
	s.PluginErrors.WithLabelValues("fresh", "home", "busy").Add(11)
	s.AlarmFiring.WithLabelValues("RecodStoreFailing", "cloud").Set(1)
	s.AlarmFiring.WithLabelValues("RecodReloadFailed", "").Set(1)
	s.JournalLines.WithLabelValues("dropped").Add(15)
	s.Poll(func() {
		s.CacheEntries.WithLabelValues("local", "hot").Set(12)
		s.CacheBytes.WithLabelValues("local", "hot").Set(13)
		s.CacheSize.WithLabelValues("local").Set(14)
		s.ZooKeeperConnected.WithLabelValues("cloud").Set(0)
		s.ZooKeeperConnected.WithLabelValues("moving").Set(1)
	})
	want := Snapshot{
		Requests: map[string]float64{"ok": 3},
		Degraded: map[string]float64{"hot": 4},
		Latency: Histogram{
			Seconds: []float64{.00005, .0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5},
			Within:  []uint64{13: 1, 14: 1, 15: 2},
		},
		Refusals:      5,
		Reads:         map[Tier]map[string]float64{{Source: "hot", Store: "local"}: {"hit": 6}},
		Caches:        map[Tier]CacheUse{{Source: "hot", Store: "local"}: {Entries: 12, Bytes: 13, Evictions: 7}},
		CacheSize:     14,
		BloomChecks:   map[string]map[string]float64{"hot": {"no": 8}},
		BloomBuilt:    map[string]float64{"keys": 9},
		BloomUsable:   map[string]float64{"keys": 0.5},
		StoreCalls:    map[StoreOperation]Calls{{Store: "cloud", Server: "a:1", Operation: "read"}: {Sent: 1, Seconds: 2, Refused: 10, Failed: 11}},
		PluginCalls:   map[PluginScene]Calls{{Plugin: "fresh", Scene: "home"}: {Refused: 11, Failed: 11}},
		ZooKeeperLost: []string{"cloud"},
		JournalLines:  map[string]float64{"dropped": 15},
		Alarms:        []string{"RecodReloadFailed", "RecodStoreFailing cloud"},
	}
	if got := s.Snapshot(); !reflect.DeepEqual(got, want) {
		t.Errorf("the snapshot is\n%+v, want\n%+v", got, want)
	}
}
