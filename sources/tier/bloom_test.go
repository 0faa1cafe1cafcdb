package tier

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

// filtered has a filter of three shards. A node's first poll is part of its start, and it has no
// second within the test, so a new node is one whose refresh has just passed.
const filtered = `
blooms: {has: {store: cloud, capacity: 300000, refresh: 1h}}
sources:
  s: {type: flag, key: "k_{params.id}", bloom: has, tiers: [{store: local, ttl: 1h}, warehouse]}
  other: {type: flag, key: "o_{params.id}!", bloom: has, tiers: [embedded]}
`

func users(prefix string, n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint(prefix, i))
	}
	return ids
}

func csvOf(ids []string) string { return "key\n" + strings.Join(ids, "\n") + "\n" }

func (n *node) filter() *bloom.Filter {
	f, err := n.lease.Filter(n.plan.Blooms[0])
	must(n.t, err)
	return f
}

// rebuild calls midway, if there is one, when it has scanned its first key.
func (n *node) rebuild(midway func()) error {
	return n.filter().Rebuild(n.t.Context(), n.lease.Store, func(keys int) {
		if keys == 1 && midway != nil {
			midway()
		}
	})
}

func (n *node) status() bloom.Status {
	status, err := n.filter().Status(n.t.Context())
	must(n.t, err)
	return status
}

// expectAnswers checks that the filter hides none of the users, and rules out about this share of strangers.
func (n *node) expectAnswers(users []string, minShare, maxShare float64) {
	n.t.Helper()
	for _, id := range users {
		if n.reader.Ask(n.source("s"), id) == bloom.No {
			n.t.Fatalf("the filter hides %s", id)
		}
	}
	const strangers = 1_000
	ruledOut := 0.0
	for i := range strangers {
		if n.reader.Ask(n.source("s"), fmt.Sprint("stranger", i)) == bloom.No {
			ruledOut++
		}
	}
	if share := ruledOut / strangers; share < minShare || share > maxShare {
		n.t.Errorf("the filter rules out %v of strangers, want %v to %v", share, minShare, maxShare)
	}
}

// built returns a site whose filter has these users, and the node that loaded them.
func built(t *testing.T, rules string) (*site, *node, []string) {
	s, ids := newSite(t, rules), users("u", 300)
	n := s.node()
	n.load("s", csvOf(ids))
	must(t, n.rebuild(nil))
	return s, n, ids
}

func TestAFilterSparesStorageOnceItIsBuilt(t *testing.T) {
	s := newSite(t, filtered)
	n := s.node()
	n.load("s", "key\na\n")
	n.load("other", "key\nb\n")
	n.expect("s/x", "absent")
	s.expectStorageReads(1)
	n.expectCount(n.metrics.BloomChecks, 1, "s", "unknown")

	must(t, n.rebuild(nil))
	n.load("s", "key\nc\n")
	n = s.node()
	for key, want := range map[string]string{"s/a": "true", "s/b": "absent", "other/b": "true", "s/c": "true", "s/x": "absent", "s/y": "absent"} {
		n.expect(key, want)
	}
	s.expectStorageReads(3)
	n.expectCount(n.metrics.BloomChecks, 2, "s", "no")
	if status := n.status(); status.Members != 3 || status.Shards != 3 || status.Unused != "" || status.ErrorRate > 1e-9 {
		t.Errorf("the status is %+v", status)
	}
}

func TestARunningNodeSeesANewKeyAndHasNotCachedTheNo(t *testing.T) {
	s, loader, _ := built(t, strings.Replace(filtered, "refresh: 1h", "refresh: 300ms", 1))
	n := s.node()
	ask := func(id string) bloom.Answer { return n.reader.Ask(n.source("s"), id) }
	var id string
	testservers.Eventually(t, "a read is ruled out", func() bool {
		id += "x"
		return ask(id) == bloom.No && n.read("s/"+id) == "absent" && ask(id) == bloom.No
	})
	loader.load("s", "key\n"+id+"\n")
	time.Sleep(300 * time.Millisecond)
	if ask(id) == bloom.No {
		t.Error("the filter hides a key after its refresh")
	}
	testservers.Eventually(t, "the node has the key", func() bool { return n.read("s/"+id) == "true" })

	// A node that is cut off from the filter cannot know what was added, so it stops using its copy.
	s.cloud.Cut(true)
	testservers.Eventually(t, "the copy expires", func() bool { return ask("stranger") == bloom.Unknown })
	if err := loader.tryLoad("s", "key\nlate\n"); err == nil || !strings.Contains(err.Error(), "nothing was stored") {
		t.Errorf("a load with the filter down gave %v", err)
	}
	storetest.Expect(t, n.store("s"), "k_late", "absent")
	s.cloud.Cut(false)
	testservers.Eventually(t, "the copy is back", func() bool { return ask("stranger") == bloom.No })
}

// shardKeys returns the keys of the published shards, from the header in memcached.
func shardKeys(t *testing.T, c *memcache.Client) (keys []string) {
	item, err := c.Get("recod:1:bloom.has:header")
	must(t, err)
	_, id, _ := strings.Cut(string(item.Value), `"id":"`)
	id, _, _ = strings.Cut(id, `"`)
	return users("recod:1:bloom.has:"+id+":", 3)
}

func TestAShardThatIsEvictedOrDamagedHidesNothing(t *testing.T) {
	s, n, ids := built(t, filtered)
	direct := memcache.New(s.cloud.Server.Address)
	defer direct.Close()
	shards := shardKeys(t, direct)
	must(t, direct.Delete(shards[0]))
	s.node().expectAnswers(ids, 0.6, 0.73)

	item, err := direct.Get(shards[1])
	must(t, err)
	clear(item.Value[len(item.Value)/2:])
	must(t, direct.Set(item))
	// A load must not bring either back with only its own keys in it.
	n.load("s", csvOf(users("new", 50)))
	ids = append(ids, users("new", 50)...)
	s.node().expectAnswers(ids, 0.27, 0.4)
	if status := n.status(); status.Lost != 2 || status.ErrorRate < 0.66 {
		t.Errorf("the status is %+v", status)
	}

	must(t, n.rebuild(nil))
	s.node().expectAnswers(ids, 0.99, 1)
	if left, err := direct.GetMulti(shards); err != nil || len(left) > 0 {
		t.Errorf("%d old shards are left: %v", len(left), err)
	}
}

func TestMemcachedUnderMemoryPressureHidesNothing(t *testing.T) {
	s, n, ids := built(t, filtered)
	direct := memcache.New(s.cloud.Server.Address)
	direct.Timeout *= 100
	defer direct.Close()
	item, err := direct.Get(shardKeys(t, direct)[0])
	must(t, err)
	// Items of a shard's size compete with it for room. Those that are read twice count as in use.
	for i := 0; n.status().Lost == 0; i++ {
		for _, key := range users(fmt.Sprint("filler", i, "_"), 1_000) {
			must(t, direct.Set(&memcache.Item{Key: key, Value: item.Value}))
			_, err := direct.GetMulti([]string{key, key})
			must(t, err)
		}
		if i == 10 {
			t.Fatal("memcached evicted no shard")
		}
	}
	n.load("s", csvOf(users("new", 50)))
	s.node().expectAnswers(append(ids, users("new", 50)...), 0, 0.73)
}

func TestARestartOfTheFiltersStoreHidesNothing(t *testing.T) {
	for _, home := range []string{"cloud", "warehouse"} {
		t.Run(home, func(t *testing.T) {
			s, _, ids := built(t, strings.Replace(filtered, "store: cloud", "store: "+home, 1))
			must(t, map[string]*testservers.Proxied{"cloud": s.cloud, "warehouse": s.warehouse}[home].Server.Restart())
			n := s.node()
			n.load("s", csvOf(users("new", 50)))
			ids = append(ids, users("new", 50)...)
			s.node().expectAnswers(ids, 0, 0)
			if n.status().Unused == "" {
				t.Error("the status does not say that the filter is out of use")
			}
			must(t, n.rebuild(nil))
			s.node().expectAnswers(ids, 0.99, 1)
		})
	}
}

func TestConcurrentWritersAndRebuildsHideNothing(t *testing.T) {
	for _, home := range []string{"cloud", "warehouse", "embedded"} {
		t.Run(home, func(t *testing.T) {
			s, n, ids := built(t, strings.Replace(filtered, "store: cloud", "store: "+home, 1))
			for round, rebuilds := range []int{0, 3} {
				var all sync.WaitGroup
				for writer := range 5 {
					loader, own := s.node(), users(fmt.Sprint("w", round, writer, "_"), 30)
					ids = append(ids, own...)
					all.Go(func() {
						for some := range slices.Chunk(own, 5) {
							if err := loader.tryLoad("s", csvOf(some)); err != nil {
								t.Error(err)
							}
						}
					})
				}
				for range rebuilds {
					must(t, n.rebuild(nil))
				}
				all.Wait()
				s.node().expectAnswers(ids, 0.99, 1)
			}
		})
	}
}

func TestAWriteDuringARebuildIsInTheNewFilter(t *testing.T) {
	s, n, ids := built(t, filtered)
	loader := s.node()
	must(t, n.rebuild(func() { // by when Redis has answered the scan
		loader.load("s", "key\nduring\n")
		s.node().expectAnswers([]string{"during"}, 0.99, 1)
	}))
	s.node().expectAnswers(append(ids, "during"), 0.99, 1)

	// And a whole rebuild between a writer's setting of its bits and its write.
	held, release := stall(s.warehouse, "k_between")
	loaded := make(chan error)
	go func() { loaded <- loader.tryLoad("s", "key\nbetween\n") }()
	<-held
	must(t, n.rebuild(nil))
	release()
	must(t, <-loaded)
	s.node().expectAnswers(append(ids, "between"), 0.99, 1)
}

func TestARebuildThatIsOvertakenOrLosesAShardPublishesNothing(t *testing.T) {
	s, n, ids := built(t, filtered)
	for cause, midway := range map[string]func(){
		"another rebuild began": func() { must(t, s.node().rebuild(nil)) },
		"scanning warehouse":    func() { must(t, s.warehouse.Server.Restart()) },
	} {
		if err := s.node().rebuild(midway); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("the rebuild gave %v, want %q", err, cause)
		}
		s.node().expectAnswers(ids, 0.99, 1)
		if !n.status().Building.IsZero() {
			t.Error("the rebuild is still registered")
		}
	}
	if err := s.node().rebuild(func() { must(t, s.cloud.Server.Restart()) }); err == nil {
		t.Error("a rebuild outlived its shards")
	}
	s.node().expectAnswers(ids, 0, 0)
}

func TestAFilterSaysNothingOfStorageThatItDidNotScan(t *testing.T) {
	s, n, _ := built(t, filtered)
	storetest.Write(t, n.store("s"), store.Write{Key: store.Key{Name: "moved_a"}, Value: store.Value{Bytes: []byte("\x01f\x01")}})
	s.rules = strings.Replace(filtered, "k_{", "moved_{", 1)
	n = s.node()
	n.expect("s/a", "true")
	if len(n.status().Uncovered) != 1 || n.reader.Ask(n.source("other"), "a") != bloom.No {
		t.Errorf("the status is %+v", n.status())
	}
	s.rules, s.warehouse = filtered, testservers.For(t, testservers.Behind(testservers.Redis))
	s.node().expectAnswers(nil, 0, 0)
}

func TestAFilterPastItsMaxAgeLetsOtherProgramsKeysThrough(t *testing.T) {
	s, n, _ := built(t, strings.Replace(filtered, "refresh: 1h", "refresh: 1h, max_age: 1s", 1))
	storetest.Write(t, n.store("s"), storetest.Put("k_theirs", "\x01f\x01"))
	n = s.node()
	testservers.Eventually(t, "the key is served", func() bool { return n.read("s/theirs") == "true" })
	if unused := n.status().Unused; !strings.Contains(unused, "max_age") {
		t.Errorf("the status says %q", unused)
	}
}
