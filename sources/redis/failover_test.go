package redis

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

// tell makes one write, and returns its error.
func tell(t *testing.T, s store.Store, name string) error {
	return s.Write(t.Context(), []store.Write{storetest.Put(name, "x")})[0].Err
}

// writeThroughout writes new keys from before an event until after it, and then expects to find each
// that was acknowledged. It returns the errors of the others.
func writeThroughout(t *testing.T, s store.Store, event func()) (failures []error) {
	var mu sync.Mutex
	var acknowledged []store.Key
	var count atomic.Int64
	var stop atomic.Bool
	var writers sync.WaitGroup
	finish := func() {
		stop.Store(true)
		writers.Wait()
	}
	defer finish()
	for writer := range 4 {
		writers.Go(func() {
			for i := 0; !stop.Load(); i++ {
				name := fmt.Sprint(writer, " ", i)
				err := tell(t, s, name)
				mu.Lock()
				if err == nil {
					acknowledged = append(acknowledged, store.Key{Name: name})
					count.Add(1)
				} else {
					failures = append(failures, err)
				}
				mu.Unlock()
				time.Sleep(2 * time.Millisecond)
			}
		})
	}
	awaitWrites := func() {
		enough := count.Load() + 40
		testservers.Eventually(t, "writes are acknowledged", func() bool { return count.Load() > enough })
	}
	awaitWrites()
	event()
	awaitWrites()
	finish()
	lost := 0
	for _, result := range store.ReadAll(t.Context(), s, acknowledged...) {
		if !result.Found {
			lost++
		}
	}
	if lost > 0 {
		t.Errorf("%d of %d acknowledged writes are lost", lost, len(acknowledged))
	}
	return failures
}

func isMaster(t *testing.T, server *testservers.Process) bool {
	info, _ := server.Ask(t.Context(), "info", "replication") // a failover ends its connections
	return strings.Contains(info, "role:master")
}

func TestAPlannedSentinelFailoverLosesAndFailsNoWrite(t *testing.T) {
	t.Parallel()
	for _, replicas := range []int{1, 2} { // of two, one goes on confirming the old master's writes
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			t.Parallel()
			g := testservers.For(t, testservers.RedisSentinel(replicas, time.Minute))
			sentinel := g[len(g)-1]
			if replicas == 2 { // then the failover does not end, since the other replica does not synchronise
				for _, replica := range g[1:3] {
					ask(t, replica, "config", "set", "repl-diskless-sync", "yes")
					ask(t, replica, "config", "set", "repl-diskless-sync-delay", "600")
				}
			}
			s := storetest.Open(t, Kind(), "servers: %q, master: main, timeout: 1m", sentinel.Address)
			before := epoch(t, s)
			failures := writeThroughout(t, s, func() {
				ask(t, sentinel, "sentinel", "failover", "main")
				testservers.Eventually(t, "the store has another master", func() bool { return !store.SameEpoch(before, epoch(t, s)) })
			})
			if failures != nil {
				t.Errorf("%d writes failed, the first with %v", len(failures), failures[0])
			}
		})
	}
}

func TestAStoreThatOpensDuringAFailoverDoesNotWriteToTheOldMaster(t *testing.T) {
	t.Parallel()
	g := testservers.For(t, testservers.RedisSentinel(1, time.Minute))
	ask(t, g[1], "replicaof", "no", "one") // as another Sentinel would, before this one hears of it
	d := storetest.Open(t, Kind(), "servers: %q, master: main, timeout: 1m", g[2].Address).(*database)
	outcomes := make([]store.Outcome, 1)
	again := d.sendOnce(t.Context(), []job{{Write: storetest.Put("k", "x")}}, outcomes)
	if len(again) != 1 || ask(t, g[0], "exists", "k") != "0" {
		t.Errorf("the write gave %v", outcomes[0])
	}
}

func TestAClusterFailoverLosesNoWrite(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"planned", "takeover", "crash"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			g := testservers.For(t, testservers.RedisShard)
			s := storetest.Open(t, Kind(), "servers: %q, cluster: true, timeout: 1m", strings.Join(g.Addresses(), ","))
			failures := writeThroughout(t, s, func() {
				switch how {
				case "planned":
					ask(t, g[1], "cluster", "failover")
				case "crash":
					g[0].Kill()
					fallthrough
				default:
					ask(t, g[1], "cluster", "failover", "takeover")
				}
				testservers.Eventually(t, "the replica takes over", func() bool { return isMaster(t, g[1]) })
			})
			if how != "crash" && failures != nil {
				t.Errorf("%d writes failed, the first with %v", len(failures), failures[0])
			}
		})
	}
}

// waits returns how many WAITs a server has had.
func waits(t *testing.T, server *testservers.Process) (count int) {
	_, _ = fmt.Sscanf(infoFields(ask(t, server, "info", "commandstats"))["cmdstat_wait"], "calls=%d", &count) // absent for none
	return count
}

func TestWritesWaitOnlyForReplicasThatKeepUp(t *testing.T) {
	t.Parallel()
	g := testservers.For(t, testservers.RedisReplicated(1))
	var logged strings.Builder
	env := storetest.Environment(t)
	env.Logger = slog.New(slog.NewTextHandler(&logged, nil))
	s := storetest.OpenIn(t, env, Kind(), "servers: %q, timeout: 1m", g[0].Address)
	waitsFor := func(w store.Write) bool {
		before := waits(t, g[0])
		storetest.Write(t, s, w)
		return waits(t, g[0]) > before
	}
	put, fill := storetest.Put("k", "x"), storetest.Put("entry", "x")
	fill.Op = store.Swap
	fill.Cached = true
	expiring := store.SwapOf(store.Key{Name: "session"}, store.Result{})
	expiring.Bytes = []byte("x")
	expiring.TTL = time.Minute
	if !waitsFor(put) || !waitsFor(expiring) || waitsFor(fill) {
		t.Error("a write should wait for the replica, and a fill should not")
	}
	g[1].Freeze()
	if !waitsFor(put) || waitsFor(put) {
		t.Error("only the first write should wait for a frozen replica")
	}
	time.Sleep(surveyInterval)
	if waitsFor(put) {
		t.Error("a survey brought back a frozen replica")
	}
	g[1].Thaw()
	testservers.Eventually(t, "writes wait for the replica again", func() bool { return waitsFor(put) })
	if log := logged.String(); strings.Count(log, "a replica lags") != 1 || strings.Count(log, "has caught up") != 1 {
		t.Errorf("the log has %q", log)
	}
}

func TestAReplicaThatIsDownFailsNoWriteUnderSentinel(t *testing.T) {
	t.Parallel()
	g := testservers.For(t, testservers.RedisSentinel(2, time.Minute))
	s := storetest.Open(t, Kind(), "servers: %q, master: main, timeout: 1m", g[3].Address)
	failures := writeThroughout(t, s, func() {
		g[1].Kill()
		g[2].Freeze()
	})
	if failures != nil {
		t.Errorf("%d writes failed, the first with %v", len(failures), failures[0])
	}
}

func TestAMasterWithNoReplicaGetsNoWait(t *testing.T) {
	t.Parallel()
	server := testservers.For(t, testservers.Redis)
	storetest.Write(t, storetest.Open(t, Kind(), "servers: %q, timeout: 1m", server.Address), storetest.Put("k", "x"))
	if count := waits(t, server); count > 0 {
		t.Errorf("it got %d", count)
	}
}

func TestWritesGoOnWithoutInfoOrWait(t *testing.T) {
	t.Parallel()
	server := testservers.For(t, testservers.RedisReplicated(1))[0]
	for _, command := range []string{"info", "wait"} {
		ask(t, server, "acl", "setuser", "ann", "on", ">pw", "~*", "+@all", "-"+command)
		s := storetest.Open(t, Kind(), "servers: %q, username: ann, password: pw, timeout: 1m", server.Address)
		storetest.Write(t, s, storetest.Put("k", command))
		storetest.Expect(t, s, "k", command)
	}
}

// awaitEpochs waits until the nodes of a new Cluster agree on a distinct epoch for each. Until then, a node that takes over a slot can
// lose it again to the old owner, and the two then redirect to each other for ever.
func awaitEpochs(t *testing.T, nodes ...*testservers.Process) {
	testservers.Eventually(t, "the epochs settle", func() bool {
		pairs, epochs := map[string]bool{}, map[string]bool{}
		for _, node := range nodes {
			for line := range strings.Lines(fmt.Sprint(ask(t, node, "cluster", "nodes"))) {
				fields := strings.Fields(line)
				pairs[fields[0]+" "+fields[6]] = true
				epochs[fields[6]] = true
			}
		}
		return len(pairs) == len(nodes) && len(epochs) == len(nodes)
	})
}

func TestWritesFollowASlotThatMoves(t *testing.T) {
	t.Parallel()
	nodes := testservers.For(t, testservers.RedisCluster)
	awaitEpochs(t, nodes...)
	s := storetest.Open(t, Kind(), "servers: %q, cluster: true, timeout: 1m", nodes[0].Address)
	key := store.Key{Name: "b", Place: store.Place{Shape: store.List}}
	storetest.Write(t, s, storetest.Put("b", "of another type"))
	slot := openSlot(t, nodes[0], nodes[1])
	storetest.Write(t, s, collection(key, "a b"), storetest.Put("{b} new", "x"))
	if got := idsOf(t, s, key); got != "a b" {
		t.Errorf("a list that replaced a string has %q", got)
	}
	for _, node := range []*testservers.Process{nodes[1], nodes[0], nodes[2]} {
		ask(t, node, "cluster", "setslot", slot, "node", ask(t, nodes[1], "cluster", "myid"))
	}
	storetest.Write(t, s, storetest.Put("{b} new", "y"))
	storetest.Expect(t, s, "{b} new", "y")
}

func TestTheClientOfANodeThatGetsNoMoreWritesIsClosed(t *testing.T) {
	t.Parallel()
	g := testservers.For(t, testservers.RedisShard)
	d := storetest.Open(t, Kind(), "servers: %q, cluster: true, timeout: 1m", strings.Join(g.Addresses(), ",")).(*database)
	storetest.Write(t, d, storetest.Put("k", "x"))
	departed := d.masterAt(g[0].Address)
	g[0].Kill()
	ask(t, g[1], "cluster", "failover", "takeover")
	testservers.Eventually(t, "writes reach the new master", func() bool { return tell(t, d, "k") == nil })
	departed.usedAt = departed.usedAt.Add(-2 * maxIdleTime)
	storetest.Write(t, d, storetest.Put("k", "y"))
	if err := departed.client.Ping(t.Context()).Err(); !errors.Is(err, goredis.ErrClosed) || len(d.masters) != 1 {
		t.Errorf("the store has %d clients, and that of the old master gives %v", len(d.masters), err)
	}
}

func FuzzParseReplication(f *testing.F) {
	f.Add("role:master\r\nslave0:ip=::1,port=1,state=online,offset=14,lag=0\r\nmaster_replid:ab\r\nmaster_repl_offset:14\r\n")
	f.Fuzz(func(t *testing.T, info string) {
		if r := parseReplication(info); r.replicasAt(0) > strings.Count(info, "state=online") {
			t.Errorf("%q gave %+v", info, r)
		}
	})
}

// isRefused makes a write that has a second to find a master, and reports whether it failed.
func isRefused(t *testing.T, s store.Store) bool {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	return s.Write(ctx, []store.Write{storetest.Put("k", "x")})[0].Err != nil
}

func TestNoWriteIsAcknowledgedWhileAPromotedReplicaCannotBeAsked(t *testing.T) {
	t.Parallel()
	for name, frozen := range map[string][]int{"the replica": {1}, "the Sentinel": {2}, "both": {1, 2}} {
		t.Run(name+" frozen", func(t *testing.T) {
			t.Parallel()
			g := testservers.For(t, testservers.RedisSentinel(1, time.Minute))
			s := storetest.Open(t, Kind(), "servers: %q, master: main, timeout: 600ms", g[2].Address)
			testservers.Eventually(t, "writes wait for the replica", func() bool { return !isRefused(t, s) && waits(t, g[0]) > 0 })
			ask(t, g[1], "replicaof", "no", "one") // as another Sentinel would, before this one hears of it
			for _, at := range frozen {
				g[at].Freeze()
			}
			for range 3 {
				if !isRefused(t, s) {
					t.Error("the old master's write was acknowledged")
				}
			}
			host, port, _ := strings.Cut(g[0].Address, ":")
			for _, at := range frozen {
				g[at].Thaw()
			}
			ask(t, g[1], "replicaof", host, port)
			testservers.Eventually(t, "writes are acknowledged again", func() bool { return !isRefused(t, s) })
		})
	}
}

func TestThePromotionOfAReplicaThatIsNotWaitedForIsNoticed(t *testing.T) {
	t.Parallel()
	g := testservers.For(t, testservers.RedisSentinel(1, time.Minute))
	s := storetest.Open(t, Kind(), "servers: %q, master: main, timeout: 1m", g[2].Address)
	storetest.Write(t, s, storetest.Put("k", "x"))
	g[1].Freeze()
	storetest.Write(t, s, storetest.Put("k", "y"))
	g[1].Thaw()
	ask(t, g[1], "replicaof", "no", "one")
	time.Sleep(surveyInterval)
	if !isRefused(t, s) {
		t.Error("the old master's write was acknowledged")
	}
}

func TestWritesGoOnWhileTheSentinelsAreDown(t *testing.T) {
	t.Parallel()
	g := testservers.For(t, testservers.RedisSentinel(1, time.Minute))
	d := storetest.Open(t, Kind(), "servers: %q, master: main, timeout: 1m", g[2].Address).(*database)
	storetest.Write(t, d, storetest.Put("k", "x"))
	g[2].Kill()
	d.masterAt("main").expireSurvey() // as after a silence
	storetest.Write(t, d, storetest.Put("k", "y"))
}
