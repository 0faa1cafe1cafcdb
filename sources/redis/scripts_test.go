package redis

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

// ask sends a command that must succeed.
func ask(t *testing.T, server *testservers.Process, command ...any) string {
	t.Helper()
	answer, err := server.Ask(t.Context(), command...)
	if err != nil {
		t.Fatalf("%v: %v", command, err)
	}
	return answer
}

// collection returns the put of some ids, of which the first has the highest score.
func collection(key store.Key, ids string) store.Write {
	w := store.Write{Key: key}
	for i, id := range strings.Fields(ids) {
		m := store.Member{Name: id}
		if key.Shape == store.SortedSet || key.Shape == store.Hash {
			m.Value = fmt.Sprint(9 - i)
		}
		w.Members = append(w.Members, m)
	}
	return w
}

// idsOf returns the ids that a key holds, sorted.
func idsOf(t *testing.T, s store.Store, key store.Key) string {
	t.Helper()
	result := store.ReadAll(t.Context(), s, key)[0]
	if result.Err != nil {
		t.Fatal(result.Err)
	}
	var ids []string
	for _, m := range result.Members {
		ids = append(ids, m.Name)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

// change is a write to a collection, with the ids that it has before and after.
type change struct {
	store.Write
	before, after string
}

// changes stores collections whose keys share a slot, and returns a change to each. They run every script.
func changes(t *testing.T, s store.Store) (all []change) {
	for _, shape := range []store.Shape{store.SortedSet, store.List, store.Set, store.Hash} {
		add := func(op store.Op, before, written, after string) {
			key := store.Key{Name: fmt.Sprintf("{b} shape %d, op %d, %s to %s", shape, op, before, after), Place: store.Place{Shape: shape}}
			old, w := collection(key, before), collection(key, written)
			storetest.Write(t, s, old)
			w.Op = op
			w.Keep = 10
			w.TTL = time.Duration(len(all)%2) * time.Hour
			if op == store.Swap {
				w.OldMembers = old.Members
			}
			all = append(all, change{w, before, after})
		}
		for _, op := range []store.Op{store.Put, store.Swap} {
			add(op, "a b", "c d", "c d")
			add(op, "a b", "b c", "b c")
			add(op, "a", "a", "a")
			add(op, "x y z", "c", "c") // in a sorted set, c comes between x and y
		}
		if shape != store.Set {
			add(store.Prepend, "a", "a", "a")
			add(store.Prepend, "a b", "b", "a b")
			add(store.Prepend, "a", "b", "a b")
		}
	}
	return all
}

// openSlot begins to move the slot of the key b from one node to another, and returns its number.
func openSlot(t *testing.T, from, to *testservers.Process) string {
	slot := ask(t, from, "cluster", "keyslot", "b")
	ask(t, to, "cluster", "setslot", slot, "importing", ask(t, from, "cluster", "myid"))
	ask(t, from, "cluster", "setslot", slot, "migrating", ask(t, to, "cluster", "myid"))
	return slot
}

func TestWritesToASlotThatIsMovingLoseNothing(t *testing.T) {
	t.Parallel()
	nodes := testservers.For(t, testservers.RedisCluster)
	s := storetest.Open(t, Kind(), "servers: %q, cluster: true, timeout: 1m", nodes[0].Address)
	all := changes(t, s)
	openSlot(t, nodes[0], nodes[1])
	for _, c := range all {
		outcome := s.Write(t.Context(), []store.Write{c.Write})[0]
		if got := idsOf(t, s, c.Key); !outcome.Done || got != c.after {
			t.Errorf("%s gave %v, and left %q", c.Name, outcome, got)
		}
	}
}

func TestAFullServerRefusesEveryScriptWhole(t *testing.T) {
	t.Parallel()
	server := testservers.For(t, testservers.Redis)
	open := func() store.Store { return storetest.Open(t, Kind(), "servers: %q, timeout: 1m", server.Address) }
	all := changes(t, open())
	ask(t, server, "config", "set", "maxmemory", "1")
	for _, c := range all {
		s := open() // whose breaker is closed
		err := s.Write(t.Context(), []store.Write{c.Write})[0].Err
		if got := idsOf(t, s, c.Key); !strings.Contains(fmt.Sprint(err), "OOM") || got != c.before {
			t.Errorf("%s gave %v, and left %q", c.Name, err, got)
		}
	}
}

func TestAForbiddenCommandStopsNoScriptHalfway(t *testing.T) {
	t.Parallel()
	server := testservers.For(t, testservers.Redis)
	admin := storetest.Open(t, Kind(), "servers: %q, timeout: 1m", server.Address)
	canAskACL := ask(t, server, "eval", "return type(redis.acl_check_cmd)", 0) == "function"
	for command := range strings.FieldsSeq("zadd zrank zrevrange zremrangebyrank rpush lpush lrem ltrim sadd srem smembers hset hdel hkeys persist pexpire") {
		ask(t, server, "acl", "setuser", "ann", "on", ">pw", "~*", "+@all", "-"+command)
		refusals := 0
		for _, c := range changes(t, admin) {
			s := storetest.Open(t, Kind(), "servers: %q, username: ann, password: pw, timeout: 1m", server.Address)
			err := s.Write(t.Context(), []store.Write{c.Write})[0].Err
			got, want := idsOf(t, admin, c.Key), c.after
			if err != nil {
				refusals++
				want = c.before
			}
			hasAll := func(ids string) bool { return strings.Contains(got, ids) }
			if got != want && (canAskACL || !hasAll(c.before) && !hasAll(c.after)) {
				t.Errorf("without %s, %s gave %v, and left %q", command, c.Name, err, got)
			}
		}
		if refusals == 0 {
			t.Errorf("no script needs %s", command)
		}
	}
}

func TestAReplacedCollectionStaysCompactAndLosesItsExpiry(t *testing.T) {
	t.Parallel()
	server := testservers.For(t, testservers.Redis)
	s := storetest.Open(t, Kind(), "servers: %q, timeout: 1m", server.Address)
	key := store.Key{Name: "k", Place: store.Place{Shape: store.SortedSet}}
	hundred := func(prefix string) store.Write {
		var ids strings.Builder
		for i := range 100 {
			fmt.Fprint(&ids, prefix, i, " ")
		}
		return collection(key, ids.String())
	}
	storetest.Write(t, s, hundred("old"))
	compact := ask(t, server, "object", "encoding", "k")
	ask(t, server, "expire", "k", 1000)
	storetest.Write(t, s, hundred("new"))
	if encoding, ttl := ask(t, server, "object", "encoding", "k"), ask(t, server, "ttl", "k"); encoding != compact || ttl != "-1" {
		t.Errorf("the key is a %s with a ttl of %s", encoding, ttl)
	}
}
