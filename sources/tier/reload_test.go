package tier

import (
	"strings"
	"testing"
)

func TestTheLocalCacheOutlivesAnEditThatDoesNotMoveTheData(t *testing.T) {
	s := newSite(t, "")
	const source = "sources: {a: {type: text, key: 'k_{params.id}', tiers: [{store: local, ttl: 1h}, tuned]}}"
	rules := func(options string) string {
		return strings.Replace("  tuned: {type: redis, servers: 'ADDRESS', "+options+"}\n"+source, "ADDRESS", s.warehouse.Address, 1)
	}
	s.rules = rules("timeout: 1m")
	n := s.node()
	n.reader.Install()
	n.load("a", "key,value\n1,one\n")
	n.expect("a/1", "one")
	s.expectStorageReads(1)

	s.rules = rules("timeout: 2m, max_in_flight: 7")
	n = s.reload(n)
	n.expect("a/1", "one")
	s.expectStorageReads(0)

	s.rules = rules("timeout: 2m, db: 1")
	s.reload(n).expect("a/1", "absent")
}
