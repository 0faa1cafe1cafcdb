package tier

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

func TestLoadWritesEachFormatAsOtherProgramsReadIt(t *testing.T) {
	const list, record = "key,item,score\n7,b,1\n7,a,2.5\n", "key,title,tags\n7,Up,x|y\n"
	cases := []struct{ format, csv, command, want string }{
		{"json", list, "get", `[{"id":"a","score":2.5},{"id":"b","score":1}]`},
		{"text", list, "get", "a:2.5,b:1"},
		{`text, separator: " ", score_separator: ""`, list, "get", "a b"},
		{"zset", list, "zrange 0 -1 withscores", "[[b 1] [a 2.5]]"},
		{"list", list, "lrange 0 -1", "[a b]"},
		{"set", list, "sort alpha", "[a b]"},
		{"hash", list, "hgetall", "map[a:2.5 b:1]"},
		{"json", record, "get", `{"tags":["x","y"],"title":"Up"}`},
		{"hash", record, "hgetall", "map[tags:x|y title:Up]"},
	}
	rules := "sources:\n"
	for i, c := range cases {
		kind := map[string]string{list: "list", record: "record, fields: {title: text, quality: {type: number, default: 1}, tags: list}"}[c.csv]
		rules += fmt.Sprintf(`  s%d: {type: %s, key: "s%[1]d_{params.id}", tiers: [{store: warehouse, key: "app:{key}!", format: %[3]s}]}`+"\n", i, kind, c.format)
	}
	s := newSite(t, rules)
	n := s.node()
	for i, c := range cases {
		source, words := fmt.Sprint("s", i), strings.Fields(c.command)
		n.load(source, c.csv)
		command := []any{words[0], "app:" + source + "_7!"}
		for _, word := range words[1:] {
			command = append(command, word)
		}
		if got, err := s.warehouse.Server.Ask(t.Context(), command...); got != c.want {
			t.Errorf("as %s, Redis has %s, want %s: %v", c.format, got, c.want, err)
		}
		if c.csv == list {
			n.expect(source+"/7", "a b")
		}
	}
}

func TestAValueThatATierCannotHoldChangesNothing(t *testing.T) {
	s := newSite(t, `sources: {s: {type: list, key: "k_{params.id}", tiers: [warehouse, {store: cloud, format: text}]}}`)
	n := s.node()
	var large strings.Builder
	for i := range 2_000 {
		fmt.Fprintf(&large, "z,%0900d\n", i)
	}
	for rows, cause := range map[string]string{
		"z,\"['x,y']\"\n": `file: cloud cannot hold "k_z" as text: the id "x,y" has the separator "," in it (nothing was changed)`,
		large.String():    "leaves room for",
	} {
		if err := n.tryLoad("s", "key,item\na,fine\n"+rows); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("the load gave %v, want %q", err, cause)
		}
		n.expect("s/a", "absent")
	}
}

func TestOneFailureDoesNotStopTheClearingOfACache(t *testing.T) {
	s := newSite(t, `sources: {s: {type: flag, key: "k_{params.id}", tiers: [{store: cloud, ttl: 1d}, warehouse]}}`)
	n := s.node()
	n.expect("s/z", "absent")
	// The cache is down for the first chunk of the load, and back by the last.
	s.cloud.Cut(true)
	held, release := stall(s.warehouse, "k_z")
	loaded := make(chan error)
	go func() { loaded <- n.tryLoad("s", csvOf(append(users("u", chunkKeys), "z"))) }()
	<-held
	s.cloud.Cut(false)
	cache := n.reader.sources[0].shared[0].store
	testservers.Eventually(t, "the cache takes writes", func() bool {
		return cache.Write(t.Context(), []store.Write{storetest.Put("probe", "x")})[0].Done
	})
	release()
	if err := <-loaded; err == nil || !strings.Contains(err.Error(), "could not be cleared") {
		t.Errorf("the load gave %v", err)
	}
	n.expect("s/z", "true")
}

func TestALoadOutlastsABriefFailure(t *testing.T) {
	s := newSite(t, `sources: {s: {type: flag, key: "k_{params.id}", tiers: [warehouse]}}`)
	n := s.node()
	var once sync.Once
	s.warehouse.Tap(func(sent []byte) {
		if bytes.Contains(sent, []byte("k_z")) { // which is in the second chunk
			once.Do(func() {
				s.warehouse.Cut(true)
				time.AfterFunc(500*time.Millisecond, func() { s.warehouse.Cut(false) })
			})
		}
	})
	n.load("s", csvOf(append(users("u", chunkKeys), "z")))
	n.expect("s/z", "true")
	if failures := testutil.CollectAndCount(n.metrics.StoreErrors); failures == 0 {
		t.Error("no write failed")
	}
}

func TestAnEmptyListWithAFixedKeyIsFoundInEveryFormat(t *testing.T) {
	tiers := []string{"embedded", "cloud", "{store: embedded, format: text}", "{store: cloud, format: text}"}
	for _, name := range format.Names {
		tiers = append(tiers, "{store: warehouse, format: "+name+"}")
	}
	rules := "sources:\n"
	for i, tier := range tiers {
		rules += fmt.Sprintf("  s%d: {type: list, key: s%[1]d, tiers: [%s]}\n", i, tier)
	}
	s := newSite(t, rules)
	n := s.node()
	for i := range tiers {
		source := fmt.Sprint("s", i)
		n.expect(source+"/key", "absent")
		n.load(source, "item\na\n")
		n.load(source, "item\n")
		n.expect(source+"/key", "")
	}
	set := fmt.Sprint("s", slices.Index(tiers, "{store: warehouse, format: set}"))
	_, err := s.warehouse.Server.Ask(t.Context(), "sadd", set, "added")
	must(t, err)
	n.expect(set+"/key", "added")
}
