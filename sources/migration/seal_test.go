package migration_test

import (
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func TestLosses(t *testing.T) {
	withZooKeeper(t, map[string]func(*testing.T, string){
		"any shard that restarts is noticed":   anyShardThatRestartsIsNoticed,
		"an emptied old store is not trusted":  anEmptiedOldStoreIsNotTrusted,
		"another spelling writes nothing":      anotherSpellingWritesNothing,
		"hashed keys in both stores are alike": hashedKeysInBothStoresAreAlike,
	})
}

func anyShardThatRestartsIsNoticed(t *testing.T, zooKeeper string) {
	shards := []*testservers.Process{testservers.For(t, testservers.Memcached), testservers.For(t, testservers.Memcached)}
	s := newSite(t, zooKeeper, memcached(testservers.For(t, testservers.Memcached)), memcached(shards...))
	fill(t, s.open("from"), 100)
	s.run("advance")
	for _, shard := range shards {
		s.run("copy verify")
		s.must(shard.Restart())
		s.refuses("advance", "since it was verified")
		s.run("copy verify advance")
		s.must(shard.Restart())
		s.refuses("advance", "from may have the only copies")
		s.refuses("prune", "from may have the only copies")
		s.run("rollback")
	}
	s.run("copy verify advance advance")
	expectFilled(t, s.open("moving"), 100)
}

func anEmptiedOldStoreIsNotTrusted(t *testing.T, zooKeeper string) {
	old := testservers.For(t, testservers.Memcached)
	s := newSite(t, zooKeeper, memcached(old), redis(testservers.For(t, testservers.Redis)))
	fill(t, s.open("from"), 10)
	s.run("advance copy")
	s.must(old.Restart())
	s.refuses("prune", "to may have the only copies")
	if tally, err := s.operator().Verify(t.Context(), fullSpeed, false); err != nil || tally.Evicted.Count != 10 {
		t.Errorf("verify gives %+v, %v", tally, err)
	}
	s.run("advance")
	s.refuses("rollback", "from has restarted")
	s.run("copy verify rollback")
	expectFilled(t, s.open("moving"), 10)

	s.run("verify advance")
	s.must(old.Restart())
	s.run("force rollback")
	storetest.Expect(t, s.open("moving"), "his_1", "absent")
}

func anotherSpellingWritesNothing(t *testing.T, zooKeeper string) {
	s := usualSite(t, zooKeeper)
	odd := s.via(testservers.FreeAddress())
	odd.from = strings.Replace(s.from, "127.0.0.1", "localhost", 1)
	early := odd.open("moving")
	storetest.Write(t, early, storetest.Put("his_0", "x"))
	s.run("advance copy verify advance advance")
	for _, node := range []store.Store{early, odd.open("moving")} {
		err := store.FirstError(node.Write(t.Context(), []store.Write{storetest.Put("his_1", "x")}))
		if err == nil || !strings.Contains(err.Error(), "write the servers' addresses the same way") {
			t.Errorf("a write gives %v", err)
		}
	}
}

func hashedKeysInBothStoresAreAlike(t *testing.T, zooKeeper string) {
	s := newSite(t, zooKeeper, memcached(testservers.For(t, testservers.Memcached)), memcached(testservers.For(t, testservers.Memcached)))
	node := s.open("moving")
	storetest.Write(t, node, storetest.Put("his_a b", "x"))
	s.refuses("advance copy verify", "differ")
	storetest.Write(t, node, storetest.Put("his_a b", "x"))
	s.run("verify")
}
