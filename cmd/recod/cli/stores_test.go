package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

func TestBloomCommands(t *testing.T) {
	s := newSite(t)
	s.expectFailure("bloom status", 1, "declare no Bloom filter")
	const more = `
blooms: {known: {store: embedded, capacity: 1000, max_age: 1d}, idle: {store: embedded, capacity: 1}}
sources: {lists: {type: list, key: "cf_{params.uid}", bloom: known}}`
	s.save("more.yaml", more)
	if _, _, stderr := s.run("key,item\n7,a\n8,a\n", "load", "lists", "-"); !strings.Contains(stderr, "until `recod bloom rebuild known`") {
		t.Errorf("load said %q", stderr)
	}
	s.expectFailure("bloom status known", 1, "state  not in use: it has not been built")
	s.expect("get lists uid=9", "bloom known: cannot tell")
	s.expect("bloom rebuild known", "state       in use")
	s.load("lists", "key,item\n9,a\n")
	s.expect("bloom status known", `
  size        1.2 KiB in 1 shard
  fill        0.219% of its bits
  keys        about 3; capacity is 1,000
  error rate  about 0%; error_rate is 1%
`)
	s.expect("get lists uid=9", "bloom known: maybe\n  embedded: a list of 1 id")
	s.expect("get lists uid=10", "bloom known: no")
	s.save("more.yaml", strings.Replace(more, "1000", "1", 1))
	s.expectFailure("bloom status known", 1, "built for another capacity")
	s.expectFailure("bloom rebuild known", 1, "more keys than its capacity")
	s.expectFailure("bloom rebuild idle", 1, "no source has the option bloom: idle")
	s.expectFailure("bloom rebuild knwon", 1, `did you mean "known"?`)
	s.expectFailure("bloom rebuild", 2, "the usage is: recod bloom rebuild NAME")
	s.expectFailure("bloom", 2, "rebuild or status")
}

func TestCommandsOnNetworkStores(t *testing.T) {
	cloud, warehouse := testservers.For(t, testservers.Memcached), testservers.For(t, testservers.Redis)
	s := newSite(t)
	s.save("site.yaml", fmt.Sprintf(`
params: {uid: text}
stores:
  cloud: {type: memcached, servers: %q, prefix: site, timeout: 1m}
  warehouse: {type: redis, servers: %q, timeout: 1m}
sources:
  lists:
    type: list
    key: "cf_{params.uid}"
    absent_ttl: forever
    tiers: [{store: local, ttl: 1m}, {store: cloud, ttl: 1d}, {store: warehouse, key: "app:{key}", format: zset}]
scenes: {home: {timeout: 1m, recall: [lists]}}`, cloud.Address, warehouse.Address))
	s.expect("check", "local 1m > cloud 1d > warehouse (app:{key}, zset)  1d, absence forever")
	if _, _, stderr := s.run("key,item\n7,a\n", "load", "lists", "-"); !strings.Contains(stderr, "within 1m") {
		t.Errorf("load said %q", stderr)
	}
	s.expect("get lists uid=7", "cloud: not cached\n  warehouse (key app:cf_7): a list of 1 id")
	s.expect("query home uid=7 --json", `"id":"a"`)
	if _, stdout, _ := s.run("", "get", "lists", "uid=7"); !regexp.MustCompile(`cloud \(read \w+ ago\): a list of 1 id`).MatchString(stdout) {
		t.Errorf("after a query, get shows:\n%s", stdout)
	}
	s.expect("delete lists 7 7", "deleted 1 of 1 key from warehouse")
	s.expect("query home uid=7 --json", `"items":[]`)

	s.expect("check --connect", "ok:")

	// An edit that names a store which does not answer leaves the running rules in force, until it does.
	d, spare := s.serve(), testservers.For(t, testservers.Redis)
	spare.Kill()
	s.save("more.yaml", fmt.Sprintf(`
stores: {spare: {type: redis, servers: %q}}
sources: {more: {type: list, key: more, tiers: [spare]}}`, spare.Address))
	d.awaitOutput("store spare does not answer")
	s.must(spare.Restart())
	d.awaitOutput("rules reloaded")

	warehouse.Kill()
	s.expectFailure("check --connect", 1, "store warehouse does not answer")
	s.expect("check", "ok:")
	s.expect("query home uid=8 --json", `"degraded":["lists"]`)
	s.expectFailure("get lists uid=8", 1, "warehouse (key app:cf_8): failed: "+warehouse.Address)
	s.expectFailure("delete lists 8", 1, "connection refused")
}
