package cli

import (
	"fmt"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

func TestCheckConnectFindsWhatRedisDenies(t *testing.T) {
	redis, s := testservers.For(t, testservers.Redis), newSite(t)
	s.save("site.yaml", fmt.Sprintf(`
params: {uid: text}
stores:
  far: {type: redis, servers: %q, db: 2, username: ann, password: pw, timeout: 1m}
blooms: {known: {store: far, capacity: 100}}
sources:
  history: {type: list, key: "his_{params.uid}", tiers: [{store: far, format: list}]}
  lists: {type: list, key: "cf_{params.uid}", bloom: known, tiers: [{store: far, ttl: 1m}, {store: far, format: zset}]}
events: {watch: {prepend: history}}
scenes: {home: {recall: [lists], never: [history]}}`, redis.Address))
	allow := func(rules ...any) {
		if _, err := redis.Ask(t.Context(), append([]any{"acl", "setuser", "ann", "reset", "on", ">pw", "+@all"}, rules...)...); err != nil {
			t.Fatal(err)
		}
	}
	allow("~*")
	s.expect("check --connect", "ok:")
	for denied, cause := range map[string]string{
		"-select":    "store far: access is denied",
		"-zrevrange": "cannot read lists",
		"-set":       "cannot cache lists",
		"-eval":      "cannot record the event watch",
		"-rpush":     "may not run RPUSH",
		"-lrem":      "may not run LREM",
		"-info":      "cannot hold the Bloom filter known",
	} {
		allow("~*", denied)
		s.expectFailure("check --connect", 1, cause)
	}
	allow("~his_*", "~recod:*")
	s.expectFailure("check --connect", 1, "cannot read lists")
	if keys, err := redis.Ask(t.Context(), "info", "keyspace"); err != nil || keys != "# Keyspace\r\n" {
		t.Errorf("the checks left %q: %v", keys, err)
	}
}

func TestCheckConnectFindsWhatEventsCannotWrite(t *testing.T) {
	g, s := testservers.For(t, testservers.RedisReplicated(1)), newSite(t)
	save := func(server *testservers.Process, events string) {
		s.save("site.yaml", fmt.Sprintf(`
params: {uid: text}
stores:
  far: {type: redis, servers: %q, username: ann, password: pw, timeout: 1m}
blooms: {known: {store: far, capacity: 100}}
sources:
  history: {type: list, key: "his_{params.uid}", bloom: known, tiers: [{store: far, format: list}]}
scenes: {home: {recall: [history]}}
%s`, server.Address, events))
	}
	allow := func(server *testservers.Process, rules ...any) {
		if _, err := server.Ask(t.Context(), append([]any{"acl", "setuser", "ann", "reset", "on", ">pw", "+@all"}, rules...)...); err != nil {
			t.Fatal(err)
		}
	}
	const watch = "events: {watch: {prepend: history}}"
	master, replica := g[0], g[1]

	allow(replica, "~*")
	save(replica, "")
	s.expect("check --connect", "ok:")
	save(replica, watch)
	s.expectFailure("check --connect", 1, "read-only replica")

	allow(master, "~*")
	save(master, watch)
	s.expect("check --connect", "ok:")
	for _, denied := range []string{"-set", "-del"} {
		allow(master, "~*", denied)
		s.expectFailure("check --connect", 1, "cannot add to the Bloom filter known")
	}
}
