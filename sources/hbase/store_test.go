package hbase

import (
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/recod/recod/internal/servers"
	"github.com/recod/recod/internal/store"
	"github.com/recod/recod/internal/store/storetest"
)

// The tests share one server, which is slow to start.
func TestHBase(t *testing.T) {
	server := servers.For(t, servers.HBase)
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
			if failure := storetest.Spell(results[0]); storetest.Spell(results[1]) != "in the other" ||
				!strings.Contains(failure, "Column family x does not exist") || strings.Contains(failure, "\n") {
				t.Fatalf("the reads gave %v", results)
			}
		}
		var rows []string
		for row, err := range s.Scan(t.Context(), other.Key) {
			if rows = append(rows, row); err != nil {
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
			if got := s.regions.serverOf(row); !strings.HasPrefix(got, "localhost:") {
				t.Errorf("the server of %q is %q", row, got)
			}
		}
	})

	t.Run("a missing table is named", func(t *testing.T) {
		if got := storetest.Get(t.Context(), connect(t, "table: rekko, timeout: 1m"), "k"); !strings.Contains(got, "table not found: rekko") {
			t.Errorf("a read gave %q", got)
		}
	})

	t.Run("outages", func(t *testing.T) {
		s := connect(t, "table: reco")
		storetest.RunOutages(t, s, server)
		storetest.Expect(t, s, "value", "back")
	})

	t.Run("a client that is stuck is replaced", func(t *testing.T) {
		s := connect(t, "table: reco").(*table)
		s.client.Load().Close()
		servers.Eventually(t, "reads work", func() bool { return storetest.Get(t.Context(), s, "value") == "back" })
	})
}

func TestCloseLeavesNothingBehindWhileHBaseIsDown(t *testing.T) {
	server := servers.For(t, servers.Memcached) // for a port on loopback that nothing listens on
	server.Kill()
	before := goleak.IgnoreCurrent()
	t.Run("use", func(t *testing.T) {
		s := storetest.Open(t, Kind(), "zookeeper: %q, table: reco, timeout: 50ms", server.Address)
		if got := storetest.Get(t.Context(), s, "k"); got != "error: unlocated: no answer in 50ms" {
			t.Errorf("a read gave %q", got)
		}
	})
	servers.Eventually(t, "its goroutines end", func() bool { return goleak.Find(before) == nil })
}

func TestRegionsFollowSplitsAndMoves(t *testing.T) {
	var r regions
	for _, learnt := range []region{{"g", "n", "one"}, {"n", "", "two"}, {"g", "j", "three"}, {"p", "", "one"}} {
		r.add(learnt)
	}
	for row, want := range map[string]string{"a": unlocated, "g": "three", "j": unlocated, "o": unlocated, "p": "one", "zz": "one"} {
		if got := r.serverOf(row); got != want {
			t.Errorf("the server of %q is %q, want %q", row, got, want)
		}
	}
}
