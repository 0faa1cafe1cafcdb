package main

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recod/recod/cmd/recod/cli"
	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/testservers"
)

// cluster is the example on its three servers, with the pages that the embedded store gives.
type cluster struct {
	*site
	servers  map[string]*testservers.Process // by the variable that has its address
	requests []engine.Request
	pages    []string
}

func newCluster(t testing.TB) *cluster {
	t.Chdir("../..")
	c := &cluster{servers: map[string]*testservers.Process{
		"MEMCACHED": testservers.For(t, testservers.Memcached), "REDIS": testservers.For(t, testservers.Redis), "ZOOKEEPER": testservers.For(t, testservers.HBase),
	}}
	for variable, server := range c.servers {
		t.Setenv(variable, server.Address)
	}
	c.site = newSite(t, ruleFiles[2])
	c.requests = c.allRequests(t)
	embedded := newSite(t, "examples/rules/video/stores.yaml").open(t)
	for _, request := range c.requests {
		c.pages = append(c.pages, wholePage(t, embedded, request))
	}
	must(t, embedded.Close())
	return c
}

func TestAColdHomeTakesAtMostFourWaves(t *testing.T) {
	t.Chdir("../..")
	var output strings.Builder
	cli.Run([]string{"check", "-r", ruleFiles[0], "-r", ruleFiles[1], "-r", ruleFiles[2]}, nil, &output, &output)
	home, _, _ := strings.Cut(output.String(), "scene watch_next")
	if !strings.Contains(home, "wave 4  ") || !strings.Contains(home, "wave 5, if short") {
		t.Errorf("check prints:\n%s", output.String())
	}
}

func TestCluster(t *testing.T) {
	c := newCluster(t)
	t.Run("the pages are those of the embedded store", func(t *testing.T) {
		for range 2 { // the second node finds the shared cache filled
			node := c.open(t)
			for i, request := range c.requests {
				if got := wholePage(t, node, request); got != c.pages[i] || strings.Count(got, `"id"`) < 10 {
					t.Fatalf("for %s %v the page is\n%s\nwant\n%s", request.Scene, request.Params, got, c.pages[i])
				}
			}
		}
	})
	t.Run("HBase can be a cache too, and hold the filter", func(t *testing.T) {
		s := c.with(t, `store: (cloud|realtime),`, "store: warehouse,")
		s.run(t, "", "bloom", "rebuild", "personalised")
		for _, ukey := range []string{"u1", "u2"} {
			s.run(t, "key,value\nmoved,"+ukey+"\n", "load", "by_uid", "-")
			want := wholePage(t, c.open(t), ask("home", "uid", ukey[1:]))
			testservers.Eventually(t, "the account is cached", func() bool {
				node := s.open(t)
				if got := wholePage(t, node, ask("home", "uid", "moved")); got != want {
					t.Fatalf("the page is not that of %s:\n%s", ukey, got)
				}
				must(t, node.Close())
				return strings.Contains(s.run(t, "", "get", "by_uid", "uid=moved"), " ago): "+ukey)
			})
		}
	})
	t.Run("nodes that record one user's watches in HBase lose none", func(t *testing.T) {
		s := c.with(t, `uncached: \[realtime\]`, "uncached: [warehouse]")
		var nodes sync.WaitGroup
		for n := range 3 {
			node := s.open(t)
			nodes.Go(func() {
				for i := range 10 {
					event := engine.Event{Name: "watch", Params: map[string]any{"uid": "7"}, Item: fmt.Sprint("v", n, i)}
					testservers.Eventually(t, "the event is stored", func() bool { return node.Record(t.Context(), event) == nil })
				}
			})
		}
		nodes.Wait()
		if got := s.run(t, "", "get", "history", "uid=7"); !strings.Contains(got, "a list of 30 ids") {
			t.Errorf("the history is:\n%s", got)
		}
	})
	t.Run("each store fails in turn", func(t *testing.T) {
		t.Logf("%+v", c.drill(t, 25*time.Millisecond)) // a rate that a busy machine can keep up, under the race detector
	})
	t.Run("the console shows each tier", c.testConsole) // last, since it stops the servers
}
