package redis

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func TestAnEpochOutlivesABackup(t *testing.T) {
	t.Parallel()
	server := testservers.For(t, testservers.Redis)
	if _, err := exec.LookPath("redis-cli"); err != nil {
		testservers.SkipMissing(t, "redis-cli")
	}
	if !strings.Contains(ask(t, server, "info"), "total_net_repl_input_bytes") {
		testservers.SkipMissing(t, "Redis 7")
	}
	s := storetest.Open(t, Kind(), "servers: %q, timeout: 1m", server.Address)
	before := epoch(t, s)
	backup := exec.CommandContext(t.Context(), "redis-cli", "-u", "redis://"+server.Address, "--rdb", filepath.Join(t.TempDir(), "dump.rdb"))
	if said, err := backup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	if after := epoch(t, s); after == before || !store.SameEpoch(before, after) {
		t.Errorf("the epoch went from %q to %q", before, after)
	}
}

func TestAnEpochDoesNotOutliveAFailoverAndBack(t *testing.T) {
	t.Parallel()
	g := testservers.For(t, testservers.RedisReplicated(1))
	s := storetest.Open(t, Kind(), "servers: %q, timeout: 1m", g[0].Address)
	before := epoch(t, s)
	ask(t, g[1], "replicaof", "no", "one")
	host, port, _ := strings.Cut(g[1].Address, ":")
	ask(t, g[0], "replicaof", host, port)
	ask(t, g[1], "set", "k", "x")
	testservers.Eventually(t, "the old master follows", func() bool { return storetest.Get(t.Context(), s, "k") == "x" })
	ask(t, g[0], "replicaof", "no", "one")
	promoted := epoch(t, s)
	ask(t, g[0], "config", "resetstat")
	if reset := epoch(t, s); store.SameEpoch(before, promoted) || store.SameEpoch(before, reset) || !store.SameEpoch(promoted, reset) {
		t.Errorf("the epoch went from %q to %q, and with a reset of the statistics to %q", before, promoted, reset)
	}
}

// Filters and seals that are already stored have these fields alone.
func TestAStoredEpochOfOneLineStillHolds(t *testing.T) {
	t.Parallel()
	node := testservers.For(t, testservers.RedisShard)[0]
	fields := infoFields(ask(t, node, "info") + "\n" + ask(t, node, "cluster", "info"))
	for options, stored := range map[string]string{
		"cluster: false": "master_replid:" + fields["master_replid"],
		"cluster: true":  "master_replid:" + fields["master_replid"] + " cluster_my_epoch:" + fields["cluster_my_epoch"],
	} {
		now := epoch(t, storetest.Open(t, Kind(), "servers: %q, timeout: 1m, %s", node.Address, options))
		if !store.SameEpoch(stored, now) || store.SameEpoch(stored+"0", now) {
			t.Errorf("%q was compared wrongly with %q", stored, now)
		}
	}
}

func TestEpochsAndScansNoticeASlotThatMoves(t *testing.T) {
	t.Parallel()
	nodes := testservers.For(t, testservers.RedisCluster)
	s := storetest.Open(t, Kind(), "servers: %q, cluster: true, timeout: 1m", nodes[0].Address)
	storetest.Write(t, s, storetest.Put("a", "x"))
	scan := func(meanwhile func()) string {
		for _, err := range s.Scan(t.Context(), store.Key{}) {
			if err != nil {
				return err.Error()
			}
			meanwhile()
		}
		return "no error"
	}
	// The node with the highest epoch takes no new one with a slot.
	ask(t, nodes[1], "cluster", "bumpepoch")
	var slot string
	before := epoch(t, s)
	during := scan(func() { slot = openSlot(t, nodes[0], nodes[1]) })
	throughout := scan(func() {})
	if !strings.Contains(during, "slot") || !strings.Contains(throughout, "slot") {
		t.Errorf("a scan in which a move began gave %q, and one within the move %q", during, throughout)
	}
	for _, node := range []*testservers.Process{nodes[1], nodes[0], nodes[2]} {
		ask(t, node, "cluster", "setslot", slot, "node", ask(t, nodes[1], "cluster", "myid"))
	}
	if store.SameEpoch(before, epoch(t, s)) {
		t.Error("the epoch outlived the move")
	}
	testservers.Eventually(t, "a scan succeeds", func() bool { return scan(func() {}) == "no error" })
}

func FuzzOwnSlots(f *testing.F) {
	f.Add("ab 127.0.0.1:1@2 myself,master - 0 0 1 connected 0-5 [6->-cd]\n")
	f.Fuzz(func(t *testing.T, nodes string) {
		slots := ownSlots(nodes)
		if again := ownSlots(fmt.Sprint("id address myself - 0 0 1 connected ", slots)); again != slots {
			t.Errorf("%q gave %q, and then %q", nodes, slots, again)
		}
	})
}
