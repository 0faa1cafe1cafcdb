package main

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/cmd/recod/cli"
	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/internal/testservers"
)

// The test binary stands in for recod where a test needs a daemon.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

// consoleRules have a source that is stored in each server, and two that are read through caches.
const consoleRules = `
params: {uid: text}
stores:
  local: {type: local, size: 4MiB}
  cloud: {type: memcached, servers: "${MEMCACHED}", timeout: 5s}
  realtime: {type: redis, servers: "${REDIS}", timeout: 5s}
  warehouse: {type: hbase, zookeeper: "${ZOOKEEPER}", table: reco, column: "d:v", timeout: 5s}
sources:
  in_cloud: {type: list, key: "console_a_{params.uid}", tiers: [cloud]}
  in_realtime: {type: list, key: "console_b_{params.uid}", tiers: [realtime]}
  in_warehouse: {type: list, key: "console_c_{params.uid}", tiers: [warehouse]}
  shared: {type: list, key: "console_d_{params.uid}", tiers: [{store: cloud, ttl: 1h}, warehouse]}
  near: {type: list, key: "console_e_{params.uid}", tiers: [{store: local, ttl: 1h}, {store: realtime, ttl: 1h}, warehouse]}
scenes:
  home: {timeout: 1m, recall: [in_cloud, in_realtime, in_warehouse, shared, near]}
`

// storageOf has the store that holds each source of consoleRules.
var storageOf = map[string]string{"in_cloud": "cloud", "in_realtime": "realtime", "in_warehouse": "warehouse", "shared": "warehouse", "near": "warehouse"}

// console calls the routes that the console's views call.
type console struct {
	t       *testing.T
	address string
}

// explained is the part of an explanation that the tests read.
type explained struct {
	Items    []engine.Item
	Degraded []string
	Explain  explain.Account
}

// liveCounters is the part of the Live view's counters that the tests read.
type liveCounters struct {
	Reads map[string]map[string]float64 // by store, and then result
	Cache []struct{ Entries float64 }
}

// call makes a request that must succeed. A nil body makes it a GET.
func (c console) call(route string, body, answer any) {
	c.t.Helper()
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	sent, _ := json.Marshal(body)
	request, err := http.NewRequestWithContext(c.t.Context(), method, "http://"+c.address+"/console/api/"+route, bytes.NewReader(sent))
	must(c.t, err)
	response, err := http.DefaultClient.Do(request)
	must(c.t, err)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK || json.Unmarshal(text, answer) != nil {
		c.t.Fatalf("%s gives %s: %s", route, response.Status, text)
	}
}

func (c console) explain(uid string) (x explained) {
	c.call("explain", map[string]any{"scene": "home", "params": map[string]string{"uid": uid}}, &x)
	return x
}

// compare tries the editor's text of the rules, with some replacements.
func (c console) compare(uid string, oldNew ...string) (live, draft explained) {
	var rules struct{ Files []struct{ Path, Text string } }
	c.call("rules", nil, &rules)
	rules.Files[0].Text = strings.NewReplacer(oldNew...).Replace(rules.Files[0].Text)
	var both struct{ Live, Draft explained }
	c.call("compare", map[string]any{"scene": "home", "params": map[string]string{"uid": uid}, "draft": rules.Files}, &both)
	return both.Live, both.Draft
}

// compareWhole is compare for servers that are up. It asks again if a busy machine has degraded a page.
func (c console) compareWhole(uid string, oldNew ...string) (live, draft explained) {
	testservers.Eventually(c.t, "both pages are whole", func() bool {
		live, draft = c.compare(uid, oldNew...)
		return live.Degraded == nil && draft.Degraded == nil
	})
	return live, draft
}

func (c console) counters() (counters liveCounters) {
	c.call("counters", nil, &counters)
	return counters
}

// tiers returns the tier that answered for each source, or "failed".
func (x explained) tiers() map[string]string {
	tiers := map[string]string{}
	for _, read := range x.Explain.Reads {
		tiers[read.Source] = read.Keys[0].Tier
		if read.Failed {
			tiers[read.Source] = "failed"
		}
	}
	return tiers
}

// serveConsole starts a daemon on a site, and returns its console.
func serveConsole(t *testing.T, s *site) console {
	c := console{t, testservers.FreeAddress()}
	self, err := os.Executable()
	must(t, err)
	testservers.For(t, func(dir string) (*testservers.Process, error) {
		return testservers.HTTP(dir, c.address, "/readyz", self, "serve", "-r", s.rules[0], "--data", dir, "--listen", "127.0.0.1:0", "--admin", c.address)
	})
	return c
}

// testConsole ends with every server stopped.
func (c *cluster) testConsole(t *testing.T) {
	s := &site{rules: []string{filepath.Join(t.TempDir(), "rules.yaml")}, data: t.TempDir()}
	must(t, os.WriteFile(s.rules[0], []byte(consoleRules), 0o600))
	for source := range storageOf {
		s.run(t, "key,item\nann,"+source+"\nbob,"+source+"\n", "load", source, "-")
	}
	node := serveConsole(t, s)
	expectTiers := func(when string, x explained, want map[string]string) {
		t.Helper()
		if got := x.tiers(); !maps.Equal(got, want) {
			t.Errorf("%s, the tiers are %v, want %v", when, got, want)
		}
	}

	// Explain names each tier as it answers. A second node has a cold local cache, and finds Redis filled.
	expectTiers("at first", node.explain("ann"), storageOf)
	cached := maps.Clone(storageOf)
	cached["shared"] = "cloud"
	cached["near"] = "local"
	testservers.Eventually(t, "the caches answer", func() bool {
		return maps.Equal(node.explain("ann").tiers(), cached)
	})
	testservers.Eventually(t, "Redis is filled", func() bool { return strings.Count(s.run(t, "", "get", "near", "uid=ann"), " ago)") > 0 })
	cached["near"] = "realtime"
	expectTiers("on a second node", serveConsole(t, s).explain("ann"), cached)

	// Live counts each tier's hits and misses.
	before := node.counters()
	node.explain("nobody")
	after := node.counters()
	for store, misses := range map[string]float64{"local": 1, "cloud": 2, "realtime": 2, "warehouse": 3} {
		if was, is := before.Reads[store], after.Reads[store]; was["hit"] == 0 || is["hit"] != was["hit"] || is["miss"] != was["miss"]+misses {
			t.Errorf("a stranger takes the counts of %s from %v to %v", store, was, is)
		}
	}

	// Draft reads storage on both sides, so a cache that is out of date is not taken for the draft's effect.
	s.run(t, "key,item\nann,changed\n", "load", "near", "-")
	live, draft := node.compareWhole("ann")
	expectTiers("beside a draft", live, storageOf)
	expectTiers("in a draft", draft, storageOf)
	if !reflect.DeepEqual(live.Items, draft.Items) || !slices.ContainsFunc(live.Items, func(item engine.Item) bool { return item.ID == "changed" }) {
		t.Errorf("an unedited draft gives %v, beside %v", draft.Items, live.Items)
	}
	live, draft = node.compareWhole("bob", "recall: [in_cloud, ", "recall: [")
	if len(live.Items) != len(storageOf) || len(draft.Items) != len(storageOf)-1 {
		t.Errorf("an edited draft gives %v, beside %v", draft.Items, live.Items)
	}
	if now := node.counters(); !reflect.DeepEqual(now, after) {
		t.Errorf("drafts changed Live's counters from %v to %v", after, now)
	}
	expectTiers("after a draft", node.explain("bob"), storageOf)

	// A stopped store shows as failed in all three views.
	for _, stopped := range []struct{ variable, store string }{{"MEMCACHED", "cloud"}, {"REDIS", "realtime"}, {"ZOOKEEPER", "warehouse"}} {
		source := "in_" + stopped.store
		failures := node.counters().Reads[stopped.store]["failure"]
		c.servers[stopped.variable].Kill()
		live, draft = node.compare("ann")
		for view, x := range map[string]explained{"Explain": node.explain("ann"), "the live side": live, "the draft": draft} {
			if x.tiers()[source] != "failed" || !slices.Contains(x.Degraded, source) {
				t.Errorf("with %s stopped, %s has the tiers %v and is degraded by %v", stopped.store, view, x.tiers(), x.Degraded)
			}
		}
		if node.counters().Reads[stopped.store]["failure"] <= failures {
			t.Errorf("Live counts no failure of %s", stopped.store)
		}
	}
}
