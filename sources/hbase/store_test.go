package hbase

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tsuna/gohbase/hrpc"
	"go.uber.org/goleak"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

// The tests share one server, which is slow to start.
func TestHBase(t *testing.T) {
	proxied := testservers.For(t, testservers.ProxiedHBase)
	server := proxied.Server
	connect := func(t *testing.T, options string) store.Store {
		return storetest.Open(t, Kind(), "zookeeper: %q, %s", server.Address, options)
	}
	t.Run("conforms", func(t *testing.T) { storetest.Run(t, Kind(), connect(t, "table: reco, timeout: 1m")) })

	t.Run("columns", func(t *testing.T) {
		s := connect(t, `table: "default:reco", column: "d:own", timeout: 1m`)
		other := storetest.Put("row", "in the other")
		other.Column = "d:other"
		storetest.Write(t, s, storetest.Put("row", "in its own"), storetest.Put("row2", "x"))
		storetest.Write(t, s, other)
		storetest.Expect(t, s, "row", "in its own")
		storetest.Write(t, s, storetest.Delete("row"))
		misspelt := store.Key{Name: "row", Place: store.Place{Column: "x:v"}}
		for range 10 { // one tier's mistake must not open the breaker on the others
			results := store.ReadAll(t.Context(), s, misspelt, other.Key)
			if failure := storetest.Format(results[0]); storetest.Format(results[1]) != "in the other" ||
				!strings.Contains(failure, "Column family x does not exist") || strings.Contains(failure, "\n") {
				t.Fatalf("the reads gave %v", results)
			}
		}
		var rows []string
		for row, err := range s.Scan(t.Context(), other.Key) {
			rows = append(rows, row)
			if err != nil {
				t.Fatal(err)
			}
		}
		if strings.Join(rows, " ") != "row" {
			t.Errorf("a scan of the other column gave %q", rows)
		}
	})

	t.Run("warming finds every region", func(t *testing.T) {
		s := connect(t, "table: reco, timeout: 1m").(*table)
		if err := s.Warm(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, row := range []string{"a", "g", "m", "z"} {
			if got := s.client.serverOf(row); !strings.HasPrefix(got, "127.0.0.2:") {
				t.Errorf("the server of %q is %q", row, got)
			}
		}
	})

	t.Run("mistakes are named", func(t *testing.T) {
		for options, want := range map[string]string{"table: rekko": "table not found: rekko", "table: reco, root: /x": "needs another root"} {
			if got := storetest.Get(t.Context(), connect(t, options+", timeout: 1m"), "k"); !strings.Contains(got, want) {
				t.Errorf("with %s a read gave %q", options, got)
			}
		}
	})

	t.Run("a scan whose connection breaks skips no row", func(t *testing.T) {
		const rows = 3 * rowsPerPage
		s := connect(t, "table: reco, timeout: 1m")
		var writes []store.Write
		for i := range rows {
			writes = append(writes, storetest.Put(fmt.Sprint("cut", i), "x"))
		}
		storetest.Write(t, s, writes...)
		seen := 0
		for _, err := range s.Scan(t.Context(), store.Key{Name: "cut"}) {
			if err != nil {
				t.Fatal(err)
			}
			seen++
			if seen == rowsPerPage {
				proxied.LoseAnswer()
			}
		}
		if seen != rows {
			t.Errorf("the scan gave %d of %d rows", seen, rows)
		}
	})

	t.Run("other writers' timestamps", func(t *testing.T) {
		testTimestamps(t, connect(t, "table: reco, timeout: 1m"), server.Address)
	})
	t.Run("an event during a put or a delete", func(t *testing.T) {
		testEventsBetweenCalls(t, connect(t, "table: reco, timeout: 1m").(*table), connect(t, "table: reco, timeout: 1m"))
	})
	t.Run("ZooKeeper", func(t *testing.T) { testZooKeeper(t, server.Address) })
	t.Run("regions that change", func(t *testing.T) { testChangingRegions(t, server.Address) })

	t.Run("outages", func(t *testing.T) {
		s := connect(t, "table: reco")
		storetest.RunOutages(t, s, server)
		storetest.Expect(t, s, "value", "back")
	})

	t.Run("a connection that falls silent is replaced", func(t *testing.T) {
		s := connect(t, "table: reco, timeout: 500ms").(*table)
		works := func() bool { return storetest.Get(t.Context(), s, "value") == "back" }
		testservers.Eventually(t, "reads work", works)
		conn := s.client.connected(s.client.serverOf("value"))
		s.client.mu.Lock()
		s.client.connections[conn.server.Addr()] = &connection{server: silent{conn.server}}
		s.client.mu.Unlock()
		if works() {
			t.Fatal("the connection is not silent")
		}
		testservers.Eventually(t, "reads work again", works)
	})
}

// silent is a connection that loses what it is sent.
type silent struct{ hrpc.RegionClient }

func (silent) QueueRPC(hrpc.Call) {}

func TestCloseLeavesNothingBehindWhileHBaseIsDown(t *testing.T) {
	server := testservers.For(t, testservers.Memcached) // for a port on loopback that nothing listens on
	server.Kill()
	before := goleak.IgnoreCurrent()
	t.Run("use", func(t *testing.T) {
		s := storetest.Open(t, Kind(), "zookeeper: %q, table: reco, timeout: 50ms", server.Address)
		if got := storetest.Get(t.Context(), s, "k"); !strings.HasPrefix(got, "error: "+server.Address+": no ") {
			t.Errorf("a read gave %q", got)
		}
	})
	testservers.Eventually(t, "its goroutines end", func() bool { return goleak.Find(before) == nil })
}

func TestRegionsFollowSplitsAndMoves(t *testing.T) {
	const unlocated = "zookeeper"
	s := &client{config: config{quorum: unlocated}}
	for _, learnt := range [][3]string{{"g", "n", "one"}, {"n", "", "two"}, {"g", "j", "three"}, {"p", "", "one"}} {
		s.regions.add(&location{start: learnt[0], stop: learnt[1], server: learnt[2]})
	}
	for row, want := range map[string]string{"a": unlocated, "g": "three", "j": unlocated, "o": unlocated, "p": "one", "zz": "one"} {
		if got := s.serverOf(row); got != want {
			t.Errorf("the server of %q is %q, want %q", row, got, want)
		}
	}
}
