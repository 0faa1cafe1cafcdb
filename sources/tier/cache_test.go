package tier

import (
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store/storetest"
	"github.com/recod/recod/value"
)

const cached = `
sources:
  both: {type: text, key: "k_{params.id}", tiers: [{store: local, ttl: 1h}, {store: cloud, ttl: 1d}, warehouse]}
  shared: {type: text, key: "k_{params.id}", tiers: [{store: cloud, ttl: 1d}, warehouse], absent_ttl: forever}
`

func TestASharedCacheShieldsStorageFromEveryNode(t *testing.T) {
	s := newSite(t, cached)
	first, second := s.node(), s.node()
	first.load("both", "key,value\na,one\n")
	for _, n := range []*node{first, second, first, second} {
		n.expect("both/a", "one")
		n.expect("both/b", "absent")
	}
	s.expectStorageReads(2)
	first.expectCount(first.metrics.Fills, 2, "both", "cloud", "stored")
	second.expectCount(second.metrics.Reads, 2, "both", "cloud", "hit")
	second.expectCount(second.metrics.Reads, 2, "both", "local", "hit")
}

func TestLoadAndDeleteClearEverySourceThatReadsTheKey(t *testing.T) {
	s := newSite(t, cached+`  longer: {type: text, key: "k{params.id}", tiers: [{store: cloud, ttl: 1d}, warehouse]}`)
	n := s.node()
	expect := func(want string) {
		t.Helper()
		for range 2 {
			n.expect("shared/a", want)
			n.expect("longer/_a", want)
		}
		s.expectStorageReads(2)
	}
	expect("absent")
	n.load("both", "key,value\na,one\n")
	expect("one")
	if deleted, err := n.writer("both").Delete(t.Context(), []string{"a", "b"}); err != nil || deleted[0] != 1 {
		t.Fatal(deleted, err)
	}
	expect("absent")
}

func TestASlowFillCannotPutBackWhatALoadReplaced(t *testing.T) {
	s := newSite(t, cached)
	n, loader := s.node(), s.node()
	// The first fill of a key adds an entry, and that of one which a load has cleared replaces a tombstone.
	loader.load("shared", "key,value\nb,old\n")
	for key, old := range map[string]string{"a": "absent", "b": "old"} {
		held, release := stall(s.cloud, "add recod:", "cas recod:")
		if got := n.read("shared/" + key); got != old {
			t.Fatalf("%s is %q", key, got)
		}
		<-held
		loader.load("shared", "key,value\n"+key+",new\n")
		release()
		n.reader.Wait()
		n.expect("shared/"+key, "new")
	}
	n.expectCount(n.metrics.Fills, 2, "shared", "cloud", "overtaken")
}

func TestAThousandRequestsForAColdKeyMakeOneRead(t *testing.T) {
	s := newSite(t, cached)
	n := s.node()
	n.load("shared", "key,value\na,one\n")
	n.reader.sources[n.source("shared").Index].linger = time.Hour
	// Half come while the key is being read, and half while its fill is on its way.
	s.warehouse.Server.Freeze()
	held, release := stall(s.cloud, "cas recod:")
	var requests []func() string
	for i := range 1_000 {
		requests = append(requests, n.begin("shared/a"))
		if i == 500 {
			s.warehouse.Server.Thaw()
			<-held
		}
	}
	for _, next := range requests {
		if got := next(); got != "one" {
			t.Fatalf("a request got %q", got)
		}
	}
	release()
	s.expectStorageReads(1)
}

func TestACacheThatFailsIsPassedBy(t *testing.T) {
	s := newSite(t, `
sources:
  cached: {type: text, key: "k_{params.id}", tiers: [{store: cloud, ttl: 1d, timeout: 20ms}, warehouse]}
  stored: {type: text, key: "s_{params.id}", tiers: [cloud]}`)
	n := s.node()
	n.load("cached", "key,value\na,one\n")
	n.load("stored", "key,value\na,two\n")

	// The two keys travel together, and only the one that has somewhere else to go stops waiting.
	s.cloud.Server.Freeze()
	next := n.begin("stored/a", "cached/a")
	first := next()
	s.cloud.Server.Thaw()
	if second := next(); first != "one" || second != "two" {
		t.Errorf("the answers were %q and %q", first, second)
	}
	n.reader.Wait()
	s.cloud.Server.Kill()
	n.expect("cached/a", "one")
	n.expect("stored/a", "failed")
	n.expectCount(n.metrics.Reads, 2, "cached", "cloud", "failure")
	n.expectCount(n.metrics.Fills, 0, "cached", "cloud", "failure")

	if err := n.tryLoad("cached", "key,value\na,three\n"); err == nil || !strings.Contains(err.Error(), "the cache cloud could not be cleared") {
		t.Errorf("a load with the cache down gave %v", err)
	}
	n.expect("cached/a", "three")
}

func TestAFailureOfStorageIsNotCached(t *testing.T) {
	s := newSite(t, cached)
	n := s.node()
	n.load("both", "key,value\na,one\n")
	s.warehouse.Cut(true)
	n.expect("both/a", "failed")
	s.warehouse.Cut(false)
	n.expect("both/a", "one")
	storetest.Write(t, n.store("both"), storetest.Put("k_b", "not native"))
	n.expect("both/b", "failed")
	n.expectCount(n.metrics.Fills, 1, "both", "cloud", "stored")
}

func TestWhatALaterStorageHasIsNotSharedWhileAnEarlierOneFails(t *testing.T) {
	s := newSite(t, `
sources:
  s: {type: text, key: "k_{params.id}", tiers: [{store: cloud, ttl: 1d}, {store: warehouse, format: json}, {store: embedded, format: json}]}`)
	n := s.node()
	first := n.reader.sources[0].storage[0].store
	storetest.Write(t, first, storetest.Put("k_a", `"new"`), storetest.Put("k_b", "null"))
	storetest.Write(t, n.store("s"), storetest.Put("k_a", `"old"`), storetest.Put("k_b", `"only"`), storetest.Put("k_c", "null"))
	s.warehouse.Cut(true)
	n.expect("s/a", "old")
	n.expect("s/c", "failed")
	s.warehouse.Cut(false)
	n.expect("s/a", "new")
	n.expect("s/b", "only")
}

func TestAStaleSharedValueIsServedWhileItRefreshesOrStorageFails(t *testing.T) {
	s := newSite(t, `
sources:
  s: {type: text, key: "k_{params.id}", stale: 1h, absent_ttl: 0, tiers: [{store: cloud, ttl: 1ms}, {store: warehouse, format: text}]}`)
	n := s.node()
	expectStale := func(want string) {
		t.Helper()
		time.Sleep(2 * time.Millisecond)
		n.expect("s/a", want)
	}
	storetest.Write(t, n.store("s"), storetest.Put("k_a", "one"))
	n.expect("s/a", "one")
	storetest.Write(t, n.store("s"), storetest.Put("k_a", "two"))
	s.warehouse.Cut(true)
	expectStale("one")
	expectStale("one")
	s.warehouse.Cut(false)
	expectStale("one")
	storetest.Write(t, n.store("s"), storetest.Delete("k_a"))
	expectStale("two")
	expectStale("absent") // though no absence is cached, the value that is gone must not stay
	n.expectCount(n.metrics.Reads, 4, "s", "cloud", "stale")
}

func TestAValueTooLargeForACacheIsServedAndCounted(t *testing.T) {
	s := newSite(t, cached)
	n, large := s.node(), strings.Repeat("x", 2<<20)
	n.load("both", "key,value\na,"+large+"\n")
	for range 2 {
		n.expect("both/a", large)
	}
	n.expectCount(n.metrics.TooLarge, 2, "both", "cloud")
	n.expectCount(n.metrics.TooLarge, 2, "both", "local")
}

func TestASourceThatChangesDoesNotReadItsOldEntries(t *testing.T) {
	const rules = `sources: {s: {type: TYPE, key: "k_{params.id}", tiers: [{store: cloud, ttl: 1d}, {store: warehouse, format: text SEPARATOR}]}}`
	s := newSite(t, "")
	for _, c := range [][3]string{{"text", "", "a;b,c"}, {"list", "", "a;b c"}, {"list", `, separator: ";"`, "a b,c"}} {
		s.rules = strings.NewReplacer("TYPE", c[0], "SEPARATOR", c[1]).Replace(rules)
		n := s.node()
		storetest.Write(t, n.store("s"), storetest.Put("k_a", "a;b,c"))
		n.expect("s/a", c[2])
		n.expect("s/a", c[2])
		s.expectStorageReads(1)
	}
}

func TestRedisAsACacheBeforeTheEmbeddedStore(t *testing.T) {
	s := newSite(t, `sources: {s: {type: list, key: hot, tiers: [{store: cloud, ttl: 1m}, {store: warehouse, ttl: 1h}, embedded]}}`)
	n := s.node()
	for _, id := range []string{"a", "b"} {
		n.load("s", "item\n"+id+"\n")
		n.expect("s/hot", id)
	}
	must(t, s.cloud.Server.Restart())
	testservers.Eventually(t, "both caches have the list", func() bool {
		n.expect("s/hot", "b")
		holdings := n.reader.Inspect(t.Context(), n.source("s"), "hot")
		return holdings[0].Cell != nil && holdings[0].ReadAt.Equal(holdings[1].ReadAt)
	})
	n.expectCount(n.metrics.Reads, 2, "s", "embedded", "hit")
	if ttl, err := s.warehouse.Server.Ask(t.Context(), "ttl", "recod:1:s:hot"); err != nil || len(ttl) != 4 {
		t.Errorf("the entry expires in %s seconds: %v", ttl, err)
	}
}

func TestTTLsDoNotAddUp(t *testing.T) {
	const minute = 60_000
	cell, spread := &value.Cell{State: value.Found}, map[int64]bool{}
	for _, c := range []struct {
		upper, lower time.Duration
		age, want    int64 // in minutes: when it comes from the lower cache, and when it expires in the upper
	}{
		{10 * time.Minute, time.Hour, 0, 10},
		{10 * time.Minute, time.Hour, 30, 40},
		{10 * time.Minute, time.Hour, 55, 60},
		{time.Hour, 10 * time.Minute, 9, 60},
	} {
		p := policies(&plan.Source{LocalCache: &plan.Cache{TTL: c.upper}, SharedCaches: []*plan.Cache{{TTL: c.lower}}})[0]
		for range 100 {
			fresh, _ := p.ends(cell, p.since(cell, 0, c.age*minute))
			spread[fresh] = true
			if fresh > c.want*minute || fresh < c.want*minute-c.upper.Milliseconds()/10 {
				t.Fatalf("%+v expires at an age of %d ms", c, fresh)
			}
		}
	}
	if len(spread) < 100 {
		t.Errorf("400 entries expire at only %d different times", len(spread))
	}
}

func TestTheStoredFormOfAnEntryNeverChanges(t *testing.T) {
	s := &source{Source: &plan.Source{Schema: value.NewSchema(value.TextType, nil)}, fingerprint: 7}
	const stored = "\x01v" + "\x07\x00\x00\x00\x00\x00\x00\x00" + "\x02\x00\x00\x00\x00\x00\x00\x00" + "\x01\x00\x00\x00\x00\x00\x00\x00" + "\x01tx"
	if e := s.decode([]byte(stored)); e.cell == nil || e.cell.Value().Text != "x" || e.readAt != 2 || e.since != 1 || string(s.encode(e)) != stored {
		t.Errorf("it reads as %+v", e)
	}
	for _, unusable := range []string{"\x02" + stored[1:], stored[:20], stored[:27], string(tombstone())} {
		if e := s.decode([]byte(unusable)); e.cell != nil {
			t.Errorf("%q reads as %+v", unusable, e)
		}
	}
}

func TestUndoingAnEditDoesNotBringBackASharedCachesEntries(t *testing.T) {
	cached := listOn("{store: cloud, ttl: 1d}, warehouse")
	s := newSite(t, cached)
	n := s.node()
	n.reader.Install()
	n.prepend("1", "a")
	n.expect("s/1", "a")

	s.rules = listOn("warehouse")
	n = s.reload(n)
	n.prepend("1", "b")
	time.Sleep(2 * time.Millisecond) // entries are dated to the millisecond
	s.rules = cached
	n = s.reload(n)
	n.expect("s/1", "b a")

	s.storageReads.Store(0)
	s.reload(n).expect("s/1", "b a")
	s.expectStorageReads(0)
}

func TestUndoingAnEditAcrossRestartsDoesNotBringBackEntries(t *testing.T) {
	cached := listOn("{store: cloud, ttl: 1d}, warehouse")
	s := newSite(t, cached)
	start := func(rules string) *node {
		pool := &Pool{Environment: storetest.Environment(t)}
		pool.DataDir, pool.Serving, s.rules = s.dataDir, true, rules
		n := s.nodeOf(pool)
		n.reader.Install()
		return n
	}
	n := start(cached)
	n.prepend("1", "a")
	n.expect("s/1", "a")
	start(listOn("warehouse")).prepend("1", "b")
	time.Sleep(2 * time.Millisecond) // entries are dated to the millisecond
	start(cached).expect("s/1", "b a")

	s.storageReads.Store(0)
	start(cached).expect("s/1", "b a")
	s.expectStorageReads(0)
}

func TestUndoingAChangeOfServersDoesNotBringBackTheirEntries(t *testing.T) {
	s := newSite(t, listOn("{store: cloud, ttl: 1d}, warehouse"))
	first, second := s.cloud, testservers.For(t, testservers.Behind(testservers.Memcached))
	n := s.node()
	n.reader.Install()
	n.prepend("1", "a")
	n.expect("s/1", "a")
	time.Sleep(2 * time.Millisecond) // entries are dated to the millisecond

	s.cloud = second
	n = s.reload(n)
	n.prepend("1", "b")
	s.cloud = first
	s.reload(n).expect("s/1", "b a")
}
