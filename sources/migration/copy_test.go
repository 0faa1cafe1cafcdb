package migration_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/migration"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func TestCopy(t *testing.T) {
	withZooKeeper(t, map[string]func(*testing.T, string){
		"between any two kinds":      betweenAnyTwoKinds,
		"to and from HBase":          toAndFromHBase,
		"of the types of Redis":      ofTheTypesOfRedis,
		"resumes":                    aCopyResumes,
		"touches only its own keys":  aCopyTouchesOnlyItsOwnKeys,
		"of caches and expiry times": ofCachesAndExpiryTimes,
		"of keys that expire":        ofKeysThatExpire,
		"of build records":           ofBuildRecords,
		"of hashed keys":             ofHashedKeys,
	})
}

func (s *site) movesWhole() {
	fill(s.t, s.open("from"), 700)
	s.run("advance copy verify advance advance")
	expectFilled(s.t, s.open("to"), 700)
}

func betweenAnyTwoKinds(t *testing.T, zooKeeper string) {
	cache := func() *testservers.Process { return testservers.For(t, testservers.Memcached) }
	a, b := cache(), cache()
	for name, stores := range map[string][2]string{
		"more-shards":       {memcached(a, b), memcached(a, b, cache())},
		"single-to-replica": {memcached(cache()), fmt.Sprintf("{type: memcached, replicas: 2, servers: [%q, %q]}", cache().Address, cache().Address)},
		"embedded-to-redis": {"{type: embedded}", redis(testservers.For(t, testservers.Redis))},
		"cluster-to-embedded": {
			fmt.Sprintf("{type: redis, cluster: true, servers: %q}", testservers.For(t, testservers.RedisCluster)[0].Address), "{type: embedded}",
		},
	} {
		t.Run(name, func(t *testing.T) { newSite(t, zooKeeper, stores[0], stores[1]).movesWhole() })
	}
}

func toAndFromHBase(t *testing.T, zooKeeper string) {
	server := testservers.For(t, testservers.HBase)
	hbase := func(column string) string {
		return fmt.Sprintf("{type: hbase, timeout: 1m, zookeeper: %q, table: reco, column: %q}", server.Address, column)
	}
	for name, stores := range map[string][2]string{
		"to-redis": {hbase("d:a"), redis(testservers.For(t, testservers.Redis))}, "from-embedded": {"{type: embedded}", hbase("d:b")},
		"to-another-column": {hbase("d:c"), hbase("d:d")},
	} {
		t.Run(name, func(t *testing.T) { newSite(t, zooKeeper, stores[0], stores[1]).movesWhole() })
	}

	t.Run("keys that expire", func(t *testing.T) {
		to := testservers.For(t, testservers.Redis)
		s := newSite(t, zooKeeper, hbase("d:e"), redis(to))
		s.otherSources = `  session: {type: list, key: "s_{params.uid}", tiers: [moving], expires: 2h}
events: {watch: {prepend: session}}`
		storetest.Write(t, s.open("from"), storetest.Put("s_1", "x"))
		s.run("advance copy verify")
		answer, _ := to.Ask(t.Context(), "ttl", "s_1")
		if seconds, _ := strconv.Atoi(answer); seconds < 6600 || seconds > 7200 {
			t.Errorf("the copy has the ttl %s", answer)
		}
	})
}

func ofTheTypesOfRedis(t *testing.T, zooKeeper string) {
	from, to := testservers.For(t, testservers.Redis), testservers.For(t, testservers.Redis)
	s := newSite(t, zooKeeper, redis(from), redis(to))
	for _, format := range []string{"zset", "list", "set", "hash"} {
		s.otherSources += fmt.Sprintf("  %s_of: {type: list, key: \"%[1]s_{params.uid}\", tiers: [{store: moving, format: %[1]s}]}\n", format)
	}
	ask := func(p *testservers.Process, command ...any) string {
		answer, err := p.Ask(t.Context(), command...)
		s.must(err)
		return answer
	}
	for _, command := range [][]any{{"zadd", "zset_1", 0.1, "a"}, {"rpush", "list_1", "b"}, {"sadd", "set_1", "c"}, {"hset", "hash_1", "d", 4}} {
		ask(from, command...)
		ask(to, command...)
	}
	for _, command := range [][]any{{"zadd", "zset_1", 2, "e"}, {"rpush", "list_1", "f"}, {"sadd", "set_1", "g", "h"}, {"hset", "hash_1", "i", 9}} {
		ask(from, command...)
	}
	s.refuses("advance verify", "differ")
	s.run("copy verify")
	got := ask(to, "zrange", "zset_1", 0, -1) + ask(to, "lrange", "list_1", 0, -1) + ask(to, "scard", "set_1") + ask(to, "hget", "hash_1", "i")
	if got != "[a e][b f]39" {
		t.Errorf("the new store has %s", got)
	}
}

func aCopyResumes(t *testing.T, zooKeeper string) {
	const keys = 2000
	s := usualSite(t, zooKeeper)
	fill(t, s.open("from"), keys)
	s.run("advance")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	pace := fullSpeed
	pace.OnProgress = func(parts int) {
		if parts == 100 {
			interrupt()
		}
	}
	first, err := s.operator().Copy(ctx, pace, false, nil)
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	resumed := 0
	second, err := s.operator().Copy(t.Context(), fullSpeed, false, func(part int) { resumed = part })
	if err != nil || resumed < 100 || first.Keys == 0 || first.Keys+second.Keys != keys || second.Missing.Count != second.Keys {
		t.Errorf("after %+v, it resumed at %d with %+v: %v", first, resumed, second, err)
	}
	expectFilled(t, s.open("to"), keys)
}

func aCopyTouchesOnlyItsOwnKeys(t *testing.T, zooKeeper string) {
	s := usualSite(t, zooKeeper)
	from, to := s.open("from"), s.open("to")
	storetest.Write(t, from, storetest.Put("his_1", "right"), storetest.Put("session_1", "theirs"))
	storetest.Write(t, to, storetest.Put("his_1", "stale"), storetest.Put("his_2", "deleted since"), storetest.Put("session_2", "theirs"))
	s.refuses("advance copy verify", "differ")
	storetest.Expect(t, to, "his_1", "right")
	storetest.Expect(t, to, "his_2", "deleted since")
	s.run("prune verify")
	for key, want := range map[string]string{"his_2": "absent", "session_1": "absent", "session_2": "theirs"} {
		storetest.Expect(t, to, key, want)
	}
	storetest.Write(t, from, storetest.Delete("his_1")) // as an eviction does
	s.run("verify")
}

func ofBuildRecords(t *testing.T, zooKeeper string) {
	s := usualSite(t, zooKeeper)
	s.otherSources = `  built: {type: list, key: built, build: hot, tiers: [moving]}`
	const key = "recod:1:build.record:0123456789abcdef"
	storetest.Write(t, s.open("from"), storetest.Put(key, "{}"))
	s.run("advance copy verify")
	storetest.Expect(t, s.open("to"), key, "{}")
}

func ofCachesAndExpiryTimes(t *testing.T, zooKeeper string) {
	server := testservers.For(t, testservers.Redis)
	s := newSite(t, zooKeeper, memcached(testservers.For(t, testservers.Memcached)), redis(server))
	s.otherSources = `  cached: {type: text, key: "c_{params.uid}", tiers: [{store: moving, ttl: 1h}, embedded]}`
	expiring := storetest.Put("his_1", "x")
	expiring.TTL = 1000 * time.Hour
	storetest.Write(t, s.open("from"), expiring, storetest.Put("his_2", "x"), storetest.Put("recod:1:cached:c_1", "entry"))
	storetest.Write(t, s.open("to"), storetest.Put("recod:1:cached:c_2", "stale"))
	s.run("advance copy verify")
	for key, want := range map[string]int{"his_1": 3_600_000, "his_2": -1, "recod:1:cached:c_1": 3600, "recod:1:cached:c_2": -2} {
		answer, _ := server.Ask(t.Context(), "ttl", key)
		if got, _ := strconv.Atoi(answer); got != want && (want < 0 || got < want-600 || got > want+10) {
			t.Errorf("the ttl of %s is %s, want about %d", key, answer, want)
		}
	}
}

func ofKeysThatExpire(t *testing.T, zooKeeper string) {
	server := testservers.For(t, testservers.Redis)
	s := newSite(t, zooKeeper, "{type: embedded}", redis(server))
	from, to := s.open("from"), s.open("to")
	write := func(in store.Store, name string, ttl time.Duration) {
		w := storetest.Put(name, "x")
		w.TTL = ttl
		storetest.Write(t, in, w)
	}
	expectHours := func(name string, want int) {
		t.Helper()
		answer, _ := server.Ask(t.Context(), "ttl", name)
		if seconds, _ := strconv.Atoi(answer); (seconds+600)/3600 != want {
			t.Errorf("the ttl of %s is %s, want %d hours", name, answer, want)
		}
	}
	write(from, "his_1", 2*time.Hour)
	s.run("advance copy")
	expectHours("his_1", 2)
	write(s.open("moving"), "his_1", 5*time.Hour) // the same value
	expectHours("his_1", 5)

	write(to, "his_expired_in_the_primary", time.Hour)
	write(from, "his_expired_in_the_other", 4*time.Second)
	s.run("verify")
	write(from, "his_missing", time.Hour)
	s.refuses("verify", "differ")
}

func ofHashedKeys(t *testing.T, zooKeeper string) {
	s := usualSite(t, zooKeeper)
	spaced, odd := storetest.Put("his_a b", "x"), storetest.Put("his_追+%;&=", "y")
	storetest.Write(t, s.open("from"), spaced, odd)
	s.run("advance copy")
	storetest.Expect(t, s.open("to"), odd.Name, "y")
	if tally, err := s.operator().Verify(t.Context(), fullSpeed, false); !errors.Is(err, migration.ErrDiffer) || tally.HashedOnly != 1 {
		t.Errorf("with a key that cannot be copied, a verify gives %+v and %v", tally, err)
	}
	_, err := s.operator().Verify(t.Context(), fullSpeed, true)
	s.must(err)
	s.must(store.FirstError(s.open("moving").Write(t.Context(), []store.Write{spaced})))
	s.run("verify")
}
