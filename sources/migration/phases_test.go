package migration_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/internal/zookeeper"
	"github.com/recod/recod/sources/migration"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func TestPhases(t *testing.T) {
	withZooKeeper(t, map[string]func(*testing.T, string){
		"each conforms":                      eachPhaseConforms,
		"each uses its stores":               eachPhaseUsesItsStores,
		"reads switch after a clean verify":  readsSwitchAfterACleanVerify,
		"a node that is behind is awaited":   aNodeThatIsBehindIsAwaited,
		"a dead new store can be left":       aDeadNewStoreCanBeLeft,
		"the path of another move is no use": thePathOfAnotherMoveIsRefused,
	})
}

func eachPhaseConforms(t *testing.T, zooKeeper string) {
	for i, actions := range []string{"", "advance", "advance verify advance", "advance verify advance advance"} {
		t.Run(fmt.Sprint(i+1), func(t *testing.T) {
			s := usualSite(t, zooKeeper)
			s.run(actions)
			storetest.Run(t, store.Kind{Abilities: store.Abilities{Scans: i >= 2, Expires: i == 1}}, s.open("moving"))
		})
	}
}

func eachPhaseUsesItsStores(t *testing.T, zooKeeper string) {
	s := usualSite(t, zooKeeper)
	node, from, to := s.open("moving"), s.open("from"), s.open("to")
	storetest.Write(t, from, storetest.Put("which", "old"))
	storetest.Write(t, to, storetest.Put("which", "new"))
	s.awaitNodes(1)
	for i, step := range []struct{ actions, reads, inOld, inNew string }{
		{"", "old", "x", "absent"},
		{"advance", "old", "x", "x"},
		{"copy verify advance", "new", "x", "x"},
		{"advance", "new", "absent", "x"},
		{"rollback", "new", "x", "x"},
		{"copy verify rollback", "old", "x", "x"},
		{"rollback", "old", "x", "absent"},
	} {
		s.run(step.actions)
		key := fmt.Sprint("his_", i)
		storetest.Write(t, node, storetest.Put(key, "x"))
		storetest.Expect(t, node, "which", step.reads)
		storetest.Expect(t, from, key, step.inOld)
		storetest.Expect(t, to, key, step.inNew)
	}
	storetest.Expect(t, from, "his_3", "x") // which was written in the last phase
	s.refuses("rollback", "first phase")
	s.refuses("copy", "both stores")
}

func readsSwitchAfterACleanVerify(t *testing.T, zooKeeper string) {
	server := testservers.For(t, testservers.Redis)
	s := newSite(t, zooKeeper, memcached(testservers.For(t, testservers.Memcached)), redis(server))
	fill(t, s.open("from"), 10)
	s.refuses("advance advance", "clean verify")
	s.refuses("verify", "differ")
	s.refuses("copy advance", "clean verify")
	s.refuses("verify rollback advance advance", "clean verify")

	s.run("verify")
	storetest.Write(t, s.open("to"), storetest.Put("his_1", "wrong"))
	s.refuses("verify", "differ")
	s.refuses("advance", "clean verify")

	s.run("copy verify")
	_, err := server.Ask(t.Context(), "flushall")
	s.must(err)
	s.refuses("advance", "lost keys")
	s.run("copy verify")
	s.must(server.Restart())
	s.refuses("advance", "restarted")

	s.refuses("verify advance advance advance", "last phase")
	s.refuses("rollback rollback", "clean verify")
}

func aNodeThatIsBehindIsAwaited(t *testing.T, zooKeeper string) {
	s := usualSite(t, zooKeeper)
	session, err := zookeeper.Dial(t.Context(), s.node.Servers)
	s.must(err)
	defer session.Close()
	s.must(session.PutEphemeral(s.node.Child("nodes", "x"), []byte(`{"version": 1, "content": {"name": "stuck", "pid": 7, "step": 0, "phase": 1}}`)))
	o := s.operator()
	o.Wait = 100 * time.Millisecond
	for _, want := range []string{"has changed, but", "nothing was changed"} {
		if _, err := o.Advance(t.Context()); err == nil || !strings.Contains(err.Error(), "stuck (pid 7)") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := o.Copy(t.Context(), fullSpeed, false, nil); err == nil || s.status().Phase != migration.ReadOld {
		t.Errorf("a copy gives %v, in phase %v", err, s.status().Phase)
	}

	_, err = session.TryLock(s.node.Child("lock"))
	s.must(err)
	s.refuses("rollback", "another command")
	session.Close()
	s.run("verify advance")
}

func aDeadNewStoreCanBeLeft(t *testing.T, zooKeeper string) {
	server := testservers.For(t, testservers.Redis)
	s := newSite(t, zooKeeper, memcached(testservers.For(t, testservers.Memcached)), redis(server))
	node := s.open("moving")
	s.run("advance verify advance")
	storetest.Write(t, node, storetest.Put("his_1", "kept"))
	server.Kill()
	s.run("rollback")
	storetest.Expect(t, node, "his_1", "kept")
	if err := node.Write(t.Context(), []store.Write{storetest.Put("his_2", "x")})[0].Err; err == nil || !strings.HasPrefix(err.Error(), "to: ") {
		t.Errorf("a write that only one store has gives %v", err)
	}
	s.run("rollback")
	storetest.Write(t, node, storetest.Put("his_2", "x"))
	s.refuses("advance", "writes would fail")
}

func thePathOfAnotherMoveIsRefused(t *testing.T, zooKeeper string) {
	s := usualSite(t, zooKeeper)
	s.run("advance verify advance advance")
	s.from, s.to = s.to, "{type: embedded}"
	s.refuses("rollback", "a new path")
	if got := storetest.Get(t.Context(), s.open("moving"), "his_1"); !strings.Contains(got, "a new path") {
		t.Errorf("a read gives %q", got)
	}
}
