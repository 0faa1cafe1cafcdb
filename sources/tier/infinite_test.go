package tier

import "testing"

func TestEventsKeepTheirOrderBetweenInfiniteScores(t *testing.T) {
	s := newSite(t, listOn("{store: warehouse, format: zset}"))
	n := s.node()
	key := n.source("s").Storage[0].KeyOf("1").Name
	_, err := s.warehouse.Server.Ask(t.Context(), "zadd", key, "+inf", "pinned", "-inf", "last")
	must(t, err)
	n.expect("s/1", "pinned last")
	n.prepend("1", "b")
	n.prepend("1", "a")
	n.expect("s/1", "pinned a b last")
	for id, want := range map[string]string{"pinned": "+Inf", "last": "-Inf"} {
		if got, err := s.warehouse.Server.Ask(t.Context(), "zscore", key, id); got != want {
			t.Errorf("%s has the score %s: %v", id, got, err)
		}
	}
}
