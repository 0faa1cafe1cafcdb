package tier

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/rules/actions"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store/storetest"
	"github.com/recod/recod/value"
)

func (n *node) editor() *Editor {
	p, err := NewEditor(n.reader, n.source("s"))
	must(n.t, err)
	return p
}

func (n *node) prepend(keyPart, id string) {
	n.t.Helper()
	must(n.t, n.editor().Apply(n.t.Context(), actions.Prepend(4), keyPart, changeOf(id, time.Now())))
}

func changeOf(id string, at time.Time) plan.ListChange {
	return plan.ListChange{IDs: []string{id}, Seconds: float64(at.UnixMilli()) / 1000}
}

func listOn(tiers string) string {
	return `sources: {s: {type: list, key: "k_{params.id}", tiers: [` + tiers + `]}}`
}

func TestPrependingOnEachStoreAndFormat(t *testing.T) {
	for _, tiers := range []string{
		"embedded", "cloud", "warehouse", "cloud, warehouse", "{store: cloud, ttl: 1h}, warehouse",
		"{store: embedded, format: json}", `{store: cloud, format: text, score_separator: ""}`,
		"{store: warehouse, format: zset}", "{store: warehouse, format: list}", "{store: warehouse, format: hash}",
	} {
		t.Run(tiers, func(t *testing.T) {
			s := newSite(t, listOn("{store: local, ttl: 1h}, "+tiers))
			n := s.node()
			n.load("s", "key,item,score\n1,a,99999999999.5\n1,b,0.1\n1,c,0.01\n") // which is ahead of any clock
			n.expect("s/1", "a b c")
			n.expect("s/2", "absent")
			for _, step := range [][3]string{{"1", "d", "d a b c"}, {"1", "b", "b d a c"}, {"1", "e", "e b d a"}, {"1", "e", "e b d a"}, {"2", "x", "x"}} {
				n.prepend(step[0], step[1])
				n.expect("s/"+step[0], step[2])
			}

			const nodes, callers, each = 3, 2, 8
			var all sync.WaitGroup
			for i := range nodes {
				p := s.node().editor()
				for j := range callers {
					all.Go(func() {
						for k := range each {
							if err := p.Apply(t.Context(), actions.Prepend(100), "3", changeOf(fmt.Sprintf("%d.%d.%d", i, j, k), time.Now())); err != nil {
								t.Error(err)
							}
						}
					})
				}
			}
			all.Wait()
			if got := strings.Fields(n.read("s/3")); len(got) != nodes*callers*each || slices.Index(got, "0.0.1") > slices.Index(got, "0.0.0") {
				t.Errorf("racing nodes left %d: %v", len(got), got)
			}
		})
	}
}

func TestAReadFromBeforeAnEventIsNeitherJoinedNorCached(t *testing.T) {
	s := newSite(t, listOn("{store: local, ttl: 1h}, {store: cloud, ttl: 1h}, warehouse"))
	n := s.node()
	n.load("s", "key,item\n1,a\n")
	// The flight stops short of landing, with what storage had.
	var reads Reads
	reads.Begin(n.reader, new(value.Arena))
	if _, err := reads.Start(n.source("s"), 0, value.Heap.KeysOf([]string{"1"}, []int32{0}), []int32{0}, make([]*value.Cell, 1), nil); err != nil {
		t.Fatal(err)
	}
	early := reads.unsent[0]
	old := n.reader.Inspect(t.Context(), n.source("s"), "1")[1].Cell

	n.prepend("1", "b")
	n.expect("s/1", "b a")
	early.complete(old, early.started)
	n.expect("s/1", "b a")
}

func TestAnEventShowsAtOnceThroughAFilterAndOtherSourcesOfTheKey(t *testing.T) {
	s := newSite(t, `
blooms: {has: {store: cloud, capacity: 1000, refresh: 1h}}
sources:
  s: {type: list, key: "k_{params.id}", tiers: [warehouse]}
  twin: {type: list, key: "k_{params.id}", tiers: [{store: local, ttl: 1h}, warehouse]}
  filtered: {type: list, key: "k_{params.id}", bloom: has, tiers: [warehouse]}`)
	must(t, s.node().rebuild(nil))
	n := s.node()
	n.expect("twin/1", "absent")
	n.expect("filtered/1", "absent")
	n.expectCount(n.metrics.BloomChecks, 1, "filtered", "no")
	n.prepend("1", "a")
	n.expect("twin/1", "a")
	n.expect("filtered/1", "a")
	s.node().expect("filtered/1", "a")
}

func TestAnEventAddsToAFilterOnlyWhatItLacks(t *testing.T) {
	s := newSite(t, `
blooms: {has: {store: cloud, capacity: 1000, refresh: 1h}}
sources: {s: {type: list, key: "k_{params.id}", bloom: has, tiers: [{store: warehouse, format: text}]}}`)
	unaware := s.node() // whose copy is from before there was a filter
	must(t, s.node().rebuild(nil))
	unaware.prepend("1", "a")
	storetest.Write(t, unaware.store("s"), storetest.Put("k_2", "foreign"))
	s.node().prepend("2", "a")
	later := s.node()
	later.expect("s/1", "a")
	later.expect("s/2", "a foreign")

	s.cloud.Cut(true)
	unaware.prepend("1", "b")
	if err := unaware.editor().Apply(t.Context(), actions.Prepend(4), "3", changeOf("a", time.Now())); err == nil {
		t.Error("a new key was stored, which the filter hides")
	}
}

func TestSlowReplicasLoseNoEvent(t *testing.T) {
	a, b := testservers.For(t, testservers.Behind(testservers.Memcached)), testservers.For(t, testservers.Behind(testservers.Memcached))
	s := newSite(t, fmt.Sprintf("  pair: {type: memcached, servers: [%q, %q], replicas: 2, timeout: 1m}\n", a.Address, b.Address)+listOn("pair"))
	n := s.node()
	n.prepend("1", "a")
	for _, slow := range []*testservers.Proxied{a, b} { // a swap that left one out would not write to it either
		slow.Delay(80 * time.Millisecond)
		n.prepend("1", slow.Address)
		slow.Delay(0)
		if item, err := memcache.New(slow.Server.Address).Get("k_1"); err != nil || !bytes.Contains(item.Value, []byte(slow.Address)) {
			t.Errorf("the slow replica has %v, %v", item, err)
		}
	}
}

func TestAnEventOutlivesASharedCacheThatIsDown(t *testing.T) {
	s := newSite(t, listOn("{store: cloud, ttl: 1h}, warehouse"))
	n := s.node()
	n.prepend("1", "a")
	n.expect("s/1", "a")
	n.prepend("2", "x")
	n.expect("s/2", "x")
	held, release := stall(s.cloud, "set ")
	n.prepend("1", "b")
	<-held
	defer release()
	s.node().expect("s/1", "a") // so the cache is stale indeed
	n.expect("s/1", "b a")
	s.storageReads.Store(0)
	n.expect("s/2", "x")
	s.expectStorageReads(0)
}

func TestAnEventKeepsWhatItFindsInOtherTiersOrCannotRead(t *testing.T) {
	s := newSite(t, listOn("cloud, warehouse"))
	n := s.node()
	n.load("s", "key,item\n1,a\n")
	first, _ := n.lease.Store(n.source("s").Storage[0].Store)
	storetest.Write(t, first, storetest.Delete("k_1"))
	n.prepend("1", "b")
	n.expect("s/1", "b a")

	storetest.Write(t, n.store("s"), storetest.Put("k_2", "x,y"))
	if err := n.editor().Apply(t.Context(), actions.Prepend(4), "2", changeOf("b", time.Now())); err == nil || !strings.Contains(err.Error(), "not in the native format") {
		t.Errorf("the error is %v", err)
	}
	storetest.Expect(t, n.store("s"), "k_2", "x,y")
}

func TestAnEventFailsWithItsStorage(t *testing.T) {
	s := newSite(t, listOn("{store: local, ttl: 1h}, warehouse"))
	n := s.node()
	s.warehouse.Server.Freeze()
	defer s.warehouse.Server.Thaw()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := n.editor().Apply(ctx, actions.Prepend(4), "1", changeOf("a", time.Now())); err == nil {
		t.Error("it succeeded")
	}
}

func TestAChangeLosesNoEventThatComesInBetween(t *testing.T) {
	s := newSite(t, listOn("embedded"))
	n, edits := s.node(), 0
	must(t, n.writer("s").Change(t.Context(), users("", 1200), func(at int, old *value.List) *value.List {
		edits++
		if edits == 8 {
			s.node().prepend("7", "event")
		}
		return value.Heap.Unscored(append(old.IDs(), fmt.Sprint("built", at)))
	}, func(int) {}))
	n.expect("s/7", "event built7")
	n.expect("s/1199", "built1199")
}

func TestAnEventGoesAboveScoresOfAnySize(t *testing.T) {
	for _, format := range []string{"native", "zset", "hash"} {
		t.Run(format, func(t *testing.T) {
			n := newSite(t, listOn("{store: warehouse, format: "+format+"}")).node()
			for _, score := range []string{"0.5", "1700000000", "4102444800", "1700000000123456", "1700000000123456789"} {
				n.load("s", "key,item,score\n1,z,"+score+"\n")
				n.prepend("1", "b")
				n.prepend("1", "a") // ties would put it after b in a zset, and c after a in a hash
				n.prepend("1", "c")
				n.expect("s/1", "c a b z")
			}
		})
	}
}

func TestAnEventDoesNotSendALongHistoryToRedis(t *testing.T) {
	for _, format := range []string{"zset", "list", "hash"} {
		t.Run(format, func(t *testing.T) {
			s := newSite(t, listOn("{store: warehouse, format: "+format+"}"))
			n := s.node()
			n.load("s", "key,item\n1,"+strings.Join(users("v", 10_000), "\n1,")+"\n")
			var sent atomic.Int64
			s.warehouse.Tap(func(piece []byte) { sent.Add(int64(len(piece))) })
			must(t, n.editor().Apply(t.Context(), actions.Prepend(limit.ListEntries), "1", changeOf("new", time.Now())))
			if sent.Load() > 2_000 {
				t.Errorf("the event sent %d bytes", sent.Load())
			}
			if got := strings.Fields(n.read("s/1")); len(got) != 10_001 || got[0] != "new" {
				t.Errorf("the history has %d entries, and starts with %s", len(got), got[0])
			}
		})
	}
}

func TestAHistoryThatOutgrowsItsStoreLosesOnlyItsOldest(t *testing.T) {
	n := newSite(t, listOn("cloud")).node()
	long := users(strings.Repeat("v", 1000), 2_000)
	must(t, n.writer("s").Change(t.Context(), []string{"1"}, func(int, *value.List) *value.List { return value.Heap.Unscored(long) }, func(int) {}))
	must(t, n.editor().Apply(t.Context(), actions.Prepend(limit.ListEntries), "1", changeOf("new", time.Now())))
	got := strings.Fields(n.read("s/1"))
	if len(got) < 1_000 || got[0] != "new" || !slices.Equal(got[1:], long[:len(got)-1]) {
		t.Errorf("the history has %d entries, and starts with %.20s", len(got), got[0])
	}
}

func TestAChangeMergesWithASet(t *testing.T) {
	n := newSite(t, listOn("{store: warehouse, format: set}")).node()
	n.load("s", "key,item\n1,b\n1,a\n")
	edits := 0
	must(t, n.writer("s").Change(t.Context(), []string{"1"}, func(_ int, old *value.List) *value.List {
		edits++
		if edits == 1 {
			n.load("s", "key,item\n1,b\n1,c\n")
		}
		return value.Heap.Unscored(append(old.IDs(), "d"))
	}, func(int) {}))
	n.expect("s/1", "b c d")
}

func TestAnEventIsScoredInTheUnitOfItsList(t *testing.T) {
	for _, tiers := range []string{"embedded", "{store: warehouse, format: zset}", "{store: warehouse, format: hash}"} {
		t.Run(tiers, func(t *testing.T) {
			n := newSite(t, listOn(tiers)).node()
			for _, units := range []float64{1, 1e3, 1e6, 1e9} {
				n.load("s", fmt.Sprintf("key,item,score\n1,old,%.0f\n", 1.7e9*units))
				must(t, n.editor().Apply(t.Context(), actions.Prepend(4), "1", changeOf("new", time.Unix(1.8e9, 0))))
				stored, err := ReadStored(t.Context(), n.lease, n.source("s"), []string{"1"})
				must(t, err)
				if got := stored["1"].List().Entries()[0]; got.ID != "new" || got.Score != 1.8e9*units {
					t.Errorf("at %v a second, the first entry is %s:%v", units, got.ID, got.Score)
				}
			}
		})
	}
}

func TestAnActionThatOnlyEditsWorksOnEveryFormat(t *testing.T) {
	remove := plan.Effect{Edit: func(old *value.List, change plan.ListChange) *value.List {
		isItem := func(e value.Entry) bool { return e.ID == change.IDs[0] }
		return value.Heap.ListOf(slices.DeleteFunc(slices.Clone(old.Entries()), isItem))
	}}
	for _, tier := range []string{"embedded", "cloud", "{store: warehouse, format: zset}", "{store: warehouse, format: list}"} {
		t.Run(tier, func(t *testing.T) {
			n := newSite(t, listOn("{store: local, ttl: 1h}, "+tier)).node()
			n.load("s", "key,item,score\n1,a,3\n1,b,2\n1,c,1\n")
			n.expect("s/1", "a b c")
			must(t, n.editor().Apply(t.Context(), remove, "1", changeOf("b", time.Now())))
			n.expect("s/1", "a c")
		})
	}
}
