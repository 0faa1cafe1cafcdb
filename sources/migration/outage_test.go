package migration_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/migration"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

// Nodes add words to a few keys, as events do, while the phase goes back and forth. Half of them have lost
// their sessions, so that the operator neither waits for them nor tells them.
func TestNoWriteIsLostByNodesThatAreCutOff(t *testing.T) {
	t.Parallel()
	zooKeeper := testservers.For(t, testservers.Behind(testservers.ShortSessionZooKeeper))
	s := usualSite(t, zooKeeper.Server.Address)
	nodes := []store.Store{s.open("moving"), s.open("moving"), s.via(zooKeeper.Address).open("moving"), s.via(zooKeeper.Address).open("moving")}
	s.awaitNodes(4)
	zooKeeper.Cut(true)
	s.awaitNodes(2)

	var over atomic.Bool
	var writers sync.WaitGroup
	var acknowledged [4][]string
	for n, node := range nodes {
		writers.Go(func() {
			for i := 0; !over.Load(); i++ {
				key, word := fmt.Sprint("his_", i%3), fmt.Sprintf("(%d.%d)", n, i)
				for done := false; !done; {
					held := store.ReadAll(t.Context(), node, store.Key{Name: key})[0]
					w := store.SwapOf(store.Key{Name: key}, held)
					w.Bytes = []byte(strings.ReplaceAll(string(held.Bytes), word, "") + word)
					outcome := node.Write(t.Context(), []store.Write{w})[0]
					done = outcome.Done
					if held.Err != nil || outcome.Err != nil {
						t.Error(held.Err, outcome.Err)
						return
					}
				}
				acknowledged[n] = append(acknowledged[n], word)
			}
		})
	}
	// A verify of keys this hot may not be clean, so the site gets through on its first that is.
	verified := func() {
		testservers.Eventually(t, "a verify is clean", func() bool { return s.do("copy verify") == nil })
	}
	s.run("advance")
	for range 4 {
		verified()
		s.run("advance rollback")
	}
	verified()
	s.run("advance advance rollback")
	verified()
	s.run("rollback rollback advance")
	verified()
	s.run("advance advance")
	over.Store(true)
	writers.Wait()

	to, held := s.open("to"), ""
	for i := range 3 {
		held += storetest.Get(t.Context(), to, fmt.Sprint("his_", i))
	}
	for n, words := range acknowledged {
		lost := 0
		for _, word := range words {
			if !strings.Contains(held, word) {
				lost++
			}
		}
		if lost > 0 || len(words) == 0 {
			t.Errorf("node %d lost %d of %d writes", n, lost, len(words))
		}
	}
	zooKeeper.Cut(false)
	s.awaitNodes(4)
}

func TestNodesServeOnWithoutZooKeeper(t *testing.T) {
	t.Parallel()
	zooKeeper, from := testservers.For(t, testservers.ShortSessionZooKeeper), testservers.For(t, testservers.Memcached)
	s := newSite(t, zooKeeper.Address, memcached(from), redis(testservers.For(t, testservers.Redis)))
	connected := func(want float64) {
		testservers.Eventually(t, fmt.Sprint("the metric is ", want), func() bool {
			testutil.CollectAndCount(s.env.Metrics)
			return testutil.ToFloat64(s.env.Metrics.ZooKeeperConnected) == want
		})
	}
	running := s.open("moving")
	s.run("advance")
	connected(1)
	zooKeeper.Kill()
	connected(0)
	s.refuses("rollback", "no ZooKeeper answers")

	for i, node := range []store.Store{running, s.open("moving")} {
		key := fmt.Sprint("his_", i)
		storetest.Write(t, node, storetest.Put(key, "x"))
		storetest.Expect(t, s.open("to"), key, "x")
	}
	s.must(zooKeeper.Restart())
	connected(1)
	s.run("verify advance advance")
	s.awaitNodes(2)

	// Another ensemble, which has nothing, does not start the migration again.
	from.Kill()
	empty := s.via(testservers.For(t, testservers.ShortSessionZooKeeper).Address)
	storetest.Expect(t, empty.open("moving"), "his_1", "x")
	if phase := empty.status().Phase; phase != migration.NewOnly {
		t.Errorf("the phase is %v", phase)
	}
}
