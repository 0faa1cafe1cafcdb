package redis

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m)
}

func conforms(t *testing.T, s store.Store) {
	storetest.Run(t, Kind(), s)
	t.Run("shapes", func(t *testing.T) { shapes(t, s) })
}

func shapes(t *testing.T, s store.Store) {
	for _, shape := range []store.Shape{store.SortedSet, store.List, store.Set, store.Hash} {
		key := store.Key{Name: fmt.Sprint("shape", shape), Place: store.Place{Shape: shape}}
		storetest.Write(t, s, storetest.Put(key.Name, "of another type"))
		if results := store.ReadAll(t.Context(), s, key, store.Key{Name: key.Name}); !errors.Is(results[0].Err, store.ErrOtherShape) || !results[1].Found {
			t.Errorf("a string, read as %d and as itself, gave %v", shape, results)
		}
		for _, n := range []int{2_500, 3, 0} { // each replaces the last whole
			var members []store.Member
			for i := range n {
				members = append(members, store.Member{Name: fmt.Sprintf("id %04d", i)})
				if shape == store.SortedSet || shape == store.Hash {
					members[i].Value = strconv.Itoa(-i-1) + ".5"
				}
			}
			storetest.Write(t, s, store.Write{Key: key, Value: store.Value{Members: members}})
			got := store.ReadAll(t.Context(), s, key)[0]
			if shape == store.Set || shape == store.Hash {
				slices.SortFunc(got.Members, func(a, b store.Member) int { return strings.Compare(a.Name, b.Name) })
			}
			if got.Err != nil || got.Found != (n > 0) || !slices.Equal(got.Members, members) {
				t.Errorf("%d members of shape %d read back as %d: %v", n, shape, len(got.Members), got.Err)
			}
		}
	}
}

func epoch(t *testing.T, s store.Store) string {
	var epoch string
	testservers.Eventually(t, "the epoch can be read", func() bool {
		var err error
		epoch, err = s.Epoch(t.Context())
		return err == nil
	})
	return epoch
}

func TestOneServer(t *testing.T) {
	t.Parallel()
	server := testservers.For(t, testservers.Redis)
	s := storetest.Open(t, Kind(), "servers: %q, db: 3, timeout: 1m", server.Address)
	before := epoch(t, s)
	conforms(t, s)
	storetest.Expect(t, storetest.Open(t, Kind(), "servers: %q, timeout: 1m", server.Address), "value", "absent")
	if !store.SameEpoch(before, epoch(t, s)) {
		t.Error("the epoch changed without cause")
	}
	storetest.RunOutages(t, s, server)
	if store.SameEpoch(before, epoch(t, s)) {
		t.Error("the epoch outlived a restart")
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	nodes := testservers.For(t, testservers.RedisCluster)
	s := storetest.Open(t, Kind(), "servers: %q, cluster: true, timeout: 1m", nodes[0].Address)
	conforms(t, s)
	for _, node := range nodes {
		if size, err := node.Ask(t.Context(), "dbsize"); err != nil || size == "0" {
			t.Errorf("a node has %s keys: %v", size, err)
		}
	}

	// These are in the slots of the first, second and third node.
	keys := []store.Key{{Name: "b"}, {Name: "c"}, {Name: "a"}}
	storetest.Write(t, s, storetest.Put("a", "x"), storetest.Put("b", "x"), storetest.Put("c", "x"))
	nodes[1].Freeze()
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	var order []string
	s.Read(ctx, keys, func(answers []store.Answer) {
		order = append(order, storetest.Format(answers[0].Result))
		if len(order) == 2 {
			giveUp()
		}
	})
	nodes[1].Thaw()
	if order[0]+order[1] != "xx" || !strings.HasPrefix(order[2], "error: "+nodes[1].Address) {
		t.Errorf("with one node frozen, the answers were %q", order)
	}

	single := storetest.Open(t, Kind(), "servers: %q, timeout: 1m", nodes[0].Address)
	if got := storetest.Get(t.Context(), single, "a"); !strings.Contains(got, "add cluster: true") {
		t.Errorf("a node, taken for a server by itself, gave %q", got)
	}
	storetest.RunOutages(t, s, nodes...)
}

func TestSentinelFailsOver(t *testing.T) {
	t.Parallel()
	g := testservers.For(t, testservers.RedisSentinel(1, 500*time.Millisecond))
	master, replica, sentinel := g[0], g[1], g[2]
	s := storetest.Open(t, Kind(), "servers: %q, master: main, timeout: 1m", sentinel.Address)
	conforms(t, s)
	storetest.Write(t, s, storetest.Put("kept", "x"))
	testservers.Eventually(t, "the replica has the key", func() bool {
		got, _ := replica.Ask(t.Context(), "get", "kept")
		return got == "x"
	})
	misspelt := storetest.Open(t, Kind(), "servers: %q, master: mian, timeout: 1m", sentinel.Address)
	written := misspelt.Write(t.Context(), []store.Write{storetest.Put("kept", "y")})[0]
	if got := storetest.Get(t.Context(), misspelt, "kept"); !strings.Contains(got, "no master of this name") || written.Err == nil {
		t.Errorf("with the master misspelt, a read gave %q and a write %v", got, written)
	}
	before := epoch(t, s)
	master.Kill()
	testservers.Eventually(t, "writes go to the replica", func() bool {
		return s.Write(t.Context(), []store.Write{storetest.Put("after", "x")})[0].Err == nil
	})
	storetest.Expect(t, s, "kept", "x")
	if store.SameEpoch(before, epoch(t, s)) {
		t.Error("the epoch outlived a failover")
	}
}

// certificate writes a self-signed certificate for 127.0.0.1 and its key to one file.
func certificate(t *testing.T) string {
	file := filepath.Join(t.TempDir(), "both.pem")
	if err := testservers.WriteCertificate(file); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestPasswordAndTLS(t *testing.T) {
	t.Parallel()
	file := certificate(t)
	server := testservers.For(t, func(dir string) (*testservers.Process, error) {
		return testservers.SecureRedis(dir, "s3cret", file, file)
	})
	connect := func(options string) store.Store {
		return storetest.Open(t, Kind(), "servers: %q, timeout: 1m, %s", server.Address, strings.ReplaceAll(options, "FILE", file))
	}
	conforms(t, connect("password: s3cret, tls: {ca: FILE, cert: FILE, key: FILE}"))
	for options, cause := range map[string]string{
		"password: guess, tls: {ca: FILE, cert: FILE, key: FILE}":                  "WRONGPASS",
		"username: ann, password: s3cret, tls: {ca: FILE, cert: FILE, key: FILE}":  "WRONGPASS",
		"tls: {ca: FILE, cert: FILE, key: FILE}":                                   "NOAUTH",
		"password: s3cret, tls: true":                                              "unknown authority",
		"password: s3cret, tls: {ca: FILE, cert: FILE, key: FILE, server_name: x}": "match x",
		"password: s3cret, tls: {ca: FILE}":                                        "error: ",
		"password: s3cret":                                                         "error: ",
	} {
		if got := storetest.Get(t.Context(), connect(options), "value"); !strings.Contains(got, cause) || strings.Contains(got, "s3cret") {
			t.Errorf("with %s a read gave %q, want %q", options, got, cause)
		}
	}
}

func TestAServerThatRefusesWritesIsStillRead(t *testing.T) {
	t.Parallel()
	server := testservers.For(t, testservers.Redis)
	s := storetest.Open(t, Kind(), "servers: %q, timeout: 1m", server.Address)
	storetest.Write(t, s, storetest.Put("k", "x"))
	if _, err := server.Ask(t.Context(), "config", "set", "maxmemory", "1"); err != nil {
		t.Fatal(err)
	}
	for range 10 {
		if err := s.Write(t.Context(), []store.Write{storetest.Put("k", "y")})[0].Err; err == nil || !strings.Contains(err.Error(), "OOM") {
			t.Fatalf("a write to a full server gave %v", err)
		}
	}
	storetest.Expect(t, s, "k", "x")
}

func TestAForbiddenKeyFailsNoOther(t *testing.T) {
	t.Parallel()
	server := testservers.For(t, testservers.Redis)
	if _, err := server.Ask(t.Context(), "acl", "setuser", "ann", "on", ">pw", "~mine*", "+@all"); err != nil {
		t.Fatal(err)
	}
	s := storetest.Open(t, Kind(), "servers: %q, username: ann, password: pw, timeout: 1m", server.Address)
	for range 10 {
		results := store.ReadAll(t.Context(), s, store.Key{Name: "theirs"}, store.Key{Name: "mine"})
		if !strings.Contains(storetest.Format(results[0]), "NOPERM") || storetest.Format(results[1]) != "absent" {
			t.Fatalf("the reads gave %v", results)
		}
	}
}

func TestAConnectionThatCannotBeSetUpIsNotWarm(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		server          *testservers.Process
		options, denied string
	}{
		{testservers.For(t, testservers.Redis), "db: 1", "select"},
		{testservers.For(t, testservers.RedisShard)[0], "cluster: true", "cluster"},
	} {
		ask(t, c.server, "acl", "setuser", "ann", "on", ">pw", "~*", "+@all", "-"+c.denied)
		s := storetest.Open(t, Kind(), "servers: %q, username: ann, password: pw, timeout: 1m, %s", c.server.Address, c.options)
		if err := s.Warm(t.Context()); !errors.Is(err, store.ErrDenied) || !strings.Contains(err.Error(), "NOPERM") {
			t.Errorf("without %s, warming gave %v", c.denied, err)
		}
	}
}
