package memcached

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	"go.uber.org/goleak"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func three(t *testing.T) (g testservers.Group) {
	for range 3 {
		g = append(g, testservers.For(t, testservers.Memcached))
	}
	return g
}

func openOn(t *testing.T, addresses []string, options string) *cluster {
	return storetest.Open(t, Kind(), "servers: %q, timeout: 1m, %s", strings.Join(addresses, ","), options).(*cluster)
}

func TestConforms(t *testing.T) {
	for _, options := range []string{"replicas: 1", "replicas: 2", "placement: modulo"} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			g := three(t)
			s := openOn(t, g.Addresses(), options)
			storetest.Run(t, Kind(), s)
			storetest.RunOutages(t, s, g...)
		})
	}
}

func numbered(n int, text string) (keys []store.Key, writes []store.Write) {
	for i := range n {
		writes = append(writes, storetest.Put(fmt.Sprint("k", i), text))
		keys = append(keys, writes[i].Key)
	}
	return keys, writes
}

func expectAll(t *testing.T, s store.Store, keys []store.Key, want string) {
	t.Helper()
	for i, result := range store.ReadAll(t.Context(), s, keys...) {
		if got := storetest.Format(result); got != want {
			t.Fatalf("%s is %q, want %q", keys[i].Name, got, want)
		}
	}
}

func TestAFrozenServerHoldsUpOnlyItsOwnKeys(t *testing.T) {
	g := three(t)
	s := openOn(t, g.Addresses(), "")
	keys, writes := numbered(100, "x")
	storetest.Write(t, s, writes...)
	others := slices.DeleteFunc(slices.Clone(keys), func(key store.Key) bool { return s.replicasOf(0, key)[0].server == g[0].Address })

	g[0].Freeze()
	defer g[0].Thaw()
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	found, failed := 0, 0
	s.Read(ctx, keys, func(answers []store.Answer) {
		for _, a := range answers {
			if a.Found {
				found++
			} else if a.Err != nil {
				failed++
			}
		}
		if found == len(others) {
			giveUp()
		}
	})
	if found != len(others) || failed != len(keys)-len(others) || failed == 0 {
		t.Errorf("%d keys were found and %d failed, where %d are on other servers", found, failed, len(others))
	}
}

func TestReplicasServeWhileAServerIsFrozenOrDead(t *testing.T) {
	g := three(t)
	s := openOn(t, g.Addresses(), "replicas: 2")
	keys, writes := numbered(100, "old")
	storetest.Write(t, s, writes...)
	g[0].Freeze()
	expectAll(t, s, keys, "old")
	g[0].Kill()
	expectAll(t, s, keys, "old")
	_, writes = numbered(100, "new")
	storetest.Write(t, s, writes...)
	expectAll(t, s, keys, "new")

	// Reads fill the empty server again, and then another can die.
	if err := g[0].Restart(); err != nil {
		t.Fatal(err)
	}
	testservers.Eventually(t, "the server is repaired", func() bool {
		expectAll(t, s, keys, "new")
		return !slices.ContainsFunc(keys, func(key store.Key) bool { return copies(s, key, "new") < 2 })
	})
	g[1].Kill()
	expectAll(t, s, keys, "new")
}

// copies counts the replicas of a key that hold this, asking each directly.
func copies(s *cluster, key store.Key, want string) (n int) {
	for _, r := range s.replicasOf(0, key) {
		if item, err := s.clients[r.server].Get(r.key); err == nil {
			if c, _ := contentOf(item); string(c.bytes) == want {
				n++
			}
		}
	}
	return n
}

func TestAServerThatComesBackServesNothingThatWasReplaced(t *testing.T) {
	away, other := testservers.For(t, testservers.Behind(testservers.Memcached)), testservers.For(t, testservers.Memcached)
	addresses := []string{away.Address, other.Address}
	writer := openOn(t, addresses, "replicas: 2")
	keys, writes := numbered(30, "old")
	storetest.Write(t, writer, writes...)

	away.Cut(true)
	_, writes = numbered(30, "new")
	for i := 10; i < 20; i++ {
		writes[i].Op, writes[i+10].TTL = store.Delete, time.Millisecond // as a tombstone expires
	}
	storetest.Write(t, writer, writes...)
	testservers.Eventually(t, "the last ten expire", func() bool { return storetest.Get(t.Context(), writer, "k29") == "absent" })
	time.Sleep(2 * time.Second) // for memcached to drop them, if it were going to
	away.Cut(false)

	// This node never saw the outage. It waits for both servers even if the machine is slow.
	reader := openOn(t, addresses, "replicas: 2")
	reader.stragglerWait = time.Minute
	expectAll(t, reader, keys[:10], "new")
	expectAll(t, reader, keys[10:], "absent")
	testservers.Eventually(t, "the server is repaired", func() bool {
		store.ReadAll(t.Context(), reader, keys...)
		return !slices.ContainsFunc(keys, func(key store.Key) bool { return copies(reader, key, "old") > 0 })
	})
	other.Kill()
	expectAll(t, reader, keys[:10], "new")
	expectAll(t, reader, keys[10:], "absent")
}

func TestAMissWaitsForASlowReplica(t *testing.T) {
	slow, other := testservers.For(t, testservers.Behind(testservers.Memcached)), testservers.For(t, testservers.Memcached)
	s := openOn(t, []string{slow.Address, other.Address}, "replicas: 2")
	storetest.Write(t, s, storetest.Put("k", "x"))
	if err := other.Restart(); err != nil {
		t.Fatal(err)
	}
	slow.Delay(3 * s.stragglerWait)
	storetest.Expect(t, s, "k", "x")
}

func TestAnItemFromBeforeReplicasIsReadButNotCopied(t *testing.T) {
	s := openOn(t, three(t).Addresses(), "replicas: 2")
	key := store.Key{Name: "theirs"}
	if err := s.clients[s.replicasOf(0, key)[0].server].Set(&memcache.Item{Key: key.Name, Value: []byte("x")}); err != nil {
		t.Fatal(err)
	}
	s.stragglerWait = time.Minute
	storetest.Expect(t, s, key.Name, "x")
	s.guard.Close()
	if copies(s, key, "x") != 1 {
		t.Error("it was copied, and its writer's next write would not replace the copy")
	}
}

func TestTheStoredFormOfReplicasNeverChanges(t *testing.T) {
	const stored = "\x01\x00" + "\x02\x01\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x01\x00\x00\x00" + "value"
	c, err := contentOf(&memcache.Item{Flags: 0x100000, Value: []byte(stored)})
	if err != nil || string(c.bytes) != "value" || c.stamp != 0x102 || c.expires != 1<<32 || string(c.item("k").Value) != stored {
		t.Errorf("it reads as %+v, %v", c, err)
	}
	if key := storedName("a b"); key != "recod:sha256:c8687a08aa5d6ed2044328fa6a697ab8e96dc34291e8c2034ae8c38e6fcc6d65" {
		t.Errorf("a key with a space is stored as %s", key)
	}
}
