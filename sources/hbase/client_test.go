package hbase

import (
	"net"
	"strings"
	"testing"

	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/internal/zookeeper"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testZooKeeper(t *testing.T, address string) {
	t.Run("a name that does not resolve", func(t *testing.T) {
		const name = "zk..invalid" // which is refused without a question to any name server
		s := storetest.Open(t, Kind(), "zookeeper: [%q, %q], table: reco, timeout: 1m", name, address)
		storetest.Expect(t, s, "nothing", "absent")
	})

	t.Run("a damaged node", func(t *testing.T) {
		const node = "/copy/meta-region-server"
		session, err := zookeeper.Dial(t.Context(), []string{address})
		must(t, err)
		defer session.Close()
		whole, err := session.Get("/hbase/meta-region-server")
		must(t, err)
		for _, damaged := range []string{"\xff", "\xff\x00\x00\x10\x00", string(whole[:len(whole)-8]), "text", ""} {
			must(t, session.Put(node, []byte(damaged)))
			s := storetest.Open(t, Kind(), "zookeeper: %q, root: /copy, table: reco, timeout: 1m", address)
			if got := storetest.Get(t.Context(), s, "nothing"); !strings.Contains(got, node) {
				t.Errorf("with %q a read gave %q", damaged, got)
			}
			must(t, session.Put(node, whole))
			storetest.Expect(t, s, "nothing", "absent")
		}
	})
}

// testChangingRegions gives a table other regions under a store that knows the old ones, and then damages its entry in hbase:meta.
func testChangingRegions(t *testing.T, address string) {
	name := []byte("changing")
	admin := gohbase.NewAdminClient(address)
	create := func(splits ...[]byte) {
		must(t, admin.CreateTable(hrpc.NewCreateTable(t.Context(), name, map[string]map[string]string{testservers.Family: nil}, hrpc.SplitKeys(splits))))
	}
	create()
	s := storetest.Open(t, Kind(), "zookeeper: %q, table: %s, timeout: 1m", address, name)
	writes := []store.Write{storetest.Put("a", "x"), storetest.Put("m,", "x"), storetest.Put("z", "x")}
	storetest.Write(t, s, writes...)
	must(t, admin.DisableTable(hrpc.NewDisableTable(t.Context(), name)))
	must(t, admin.DeleteTable(hrpc.NewDeleteTable(t.Context(), name)))
	create([]byte("m,"))
	storetest.Expect(t, s, "z", "absent")
	storetest.Write(t, s, writes...)
	for _, w := range writes {
		storetest.Expect(t, s, w.Name, "x")
	}

	other := gohbase.NewClient(address)
	defer other.Close()
	entry, _ := hrpc.NewPutStr(t.Context(), "hbase:meta", "changing,x,9", map[string]map[string][]byte{"info": {"regioninfo": []byte("P")}})
	_, err := other.Put(entry)
	must(t, err)
	fresh := storetest.Open(t, Kind(), "zookeeper: %q, table: %s, timeout: 500ms", address, name)
	if got := storetest.Get(t.Context(), fresh, "z"); !strings.HasPrefix(got, "error: ") {
		t.Errorf("a row under a damaged entry is %q", got)
	}
	testservers.Eventually(t, "other rows are read", func() bool { return storetest.Get(t.Context(), fresh, "a") == "x" })
	removal, _ := hrpc.NewDelStr(t.Context(), "hbase:meta", "changing,x,9", nil)
	_, err = other.Delete(removal)
	must(t, err)
}

// FuzzMetaServer checks that whatever ZooKeeper holds gives an error or an address with a port.
func FuzzMetaServer(f *testing.F) {
	f.Add([]byte("\xff\x00\x00\x00\x01xPBUF\x0a\x05\x0a\x01h\x10\x07"))
	f.Add([]byte("\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		address, err := parseMetaServer(data)
		if err != nil || strings.ContainsAny(address, "[]") {
			return
		}
		if host, port, err := net.SplitHostPort(address); err != nil || host == "" || port == "0" {
			t.Errorf("%q gives the address %q", data, address)
		}
	})
}
