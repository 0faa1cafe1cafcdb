package remote_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/internal/zookeeper"
	"github.com/recod/recod/sources/memcached"
	"github.com/recod/recod/sources/redis"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func TestAStoreFollowsItsListInZooKeeper(t *testing.T) {
	for _, c := range []struct {
		kind  store.Kind
		start func(string) (*testservers.Process, error)
	}{{memcached.Kind(), testservers.Memcached}, {redis.Kind(), testservers.Redis}} {
		t.Run(c.kind.Name, func(t *testing.T) {
			t.Parallel()
			zooKeeper, group := testservers.For(t, testservers.ZooKeeper), testservers.Group{testservers.For(t, c.start), testservers.For(t, c.start)}
			for i, server := range group {
				storetest.Write(t, storetest.Open(t, c.kind, "servers: %q", server.Address), storetest.Put("which", fmt.Sprint(i)))
			}
			list := func(text string) {
				session, err := zookeeper.Dial(t.Context(), []string{zooKeeper.Address})
				if err == nil {
					defer session.Close()
					err = session.Put("/recod/servers", []byte(text))
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			env := storetest.Environment(t)
			open := func(serving bool) store.Store {
				env.Serving = serving
				return storetest.OpenIn(t, env, c.kind, "timeout: 1m, servers: {zookeeper: %q, path: /recod/servers}", zooKeeper.Address)
			}
			await := func(s store.Store, want string) {
				testservers.Eventually(t, "a read gives "+want, func() bool { return strings.Contains(storetest.Get(t.Context(), s, "which"), want) })
			}

			node := open(true)
			await(node, "does not exist")
			list(group[0].Address + "\r\n")
			await(node, "0")
			storetest.Run(t, c.kind, node)

			list(`{"servers": []}`)
			await(open(false), "not a host and a port")
			storetest.Expect(t, node, "which", "0")
			list(group[1].Address)
			testservers.Eventually(t, "the list changes", func() bool {
				got := storetest.Get(t.Context(), node, "which")
				if got != "0" && got != "1" {
					t.Fatalf("while the list changes, a read gives %s", got)
				}
				return got == "1"
			})

			zooKeeper.Kill()
			storetest.Expect(t, node, "which", "1")
			storetest.Expect(t, open(true), "which", "1")
			await(open(false), "no ZooKeeper answers")
		})
	}
}
