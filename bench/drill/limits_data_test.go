package drill

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bradfitz/gomemcache/memcache"
	"github.com/parquet-go/parquet-go"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/embedded"
	"github.com/recod/recod/sources/store"
)

var dataTrials = []trial{
	{name: "id in a list", at: kib, past: kib + 1, far: 4 * million, refusal: "the limit is 1024", try: loading("hot", "item\n*\n", 0)},
	{name: "key cell", at: kib, past: kib + 1, far: 4 * million, refusal: "the limit is 1024", try: loading("history", "key,item\n*,a\n", 0)},
	{name: "id in a log", at: kib, past: kib + 1, far: 4 * million, refusal: "the limit is 1024", try: func(s *site, n int) error {
		return s.rules("sources: {top: {type: list, key: top, build: hot}}").run("build -", padded("user,item,time\n7,*,1\n", n), "top")
	}},
	{name: "row of CSV", at: 4 * mib, past: 4*mib + 1, far: 2 * gib, refusal: "limit of 4 MiB", try: loading("video", "key,title\na,*\nb,b\n", 2)},
	{name: "row with no quotes", at: 4 * mib, past: 4*mib + 1, far: 2 * gib, refusal: "limit of 4 MiB", try: loading("video", "key::title\na::*\r\nb::b\n", 3)},
	{name: "row of JSON", at: 4 * mib, past: 4*mib + 1, far: 2 * gib, refusal: "limit of 4 MiB", try: loading("video", `{"key":1,"title":"b"}`+"\n"+`{"key":2,"title":"*"}`, 20)},
	{name: "first row of JSON", at: 4 * mib, past: 4*mib + 1, far: 2 * gib, refusal: "limit of 4 MiB", try: loading("video", `{"key":2,"title":"*"}`+"\n", 20)},
	{name: "header", at: mib, past: mib + 1, far: 2 * gib, refusal: "limit of 1 MiB", try: loading("video", "key,title,*\na,b,c\n", 11)},
	{name: "row of Parquet", at: 4*mib - 1, past: 4*mib + 1, far: 100 * mib, refusal: "limit of", slow: true, try: func(s *site, n int) error {
		type row struct{ Key, Title string }
		s.must(parquet.WriteFile(s.path("in.parquet"), []row{{"a", strings.Repeat("a", n)}}, parquet.Compression(&parquet.Zstd), parquet.SkipPageBounds("Title"), parquet.SkipPageStatistics("Title")))
		return s.rules("").run("load video in.parquet", nil, "loaded")
	}},
	{name: "list loaded", at: 100_000, past: 100_001, far: 5 * million, refusal: "limit of 100000 entries", try: func(s *site, n int) error {
		return s.rules("").run("load hot -", rows("item", "v%d", n), "loaded")
	}},
	{name: "list of the longest ids", at: 100_000, past: 100_001, refusal: "limit of 100000 entries", slow: true, try: func(s *site, n int) error {
		s.allow(gib) // for a value of 100 MB, of which SQLite and Go each have several copies
		if err := s.rules("").run("load hot -", rows("item", "%01024d", n), "loaded"); err != nil {
			return err
		}
		return s.run("query home --json", nil, "019")
	}},
	{name: "list in a field", at: 100_000, past: 100_001, far: 2 * million, refusal: "limit of 100000 entries", slow: true, try: func(s *site, n int) error {
		return s.rules("").run("load video -", strings.NewReader("key\ttags\na\t["+strings.Repeat("a,", n-1)+"a]\n"), "loaded")
	}},
	{name: "native list read", at: 100_000, past: 100_001, far: 10 * million, refusal: "the limit is 100000", try: func(s *site, n int) error {
		return s.readStored("native", nativeList(n))
	}},
	{name: "JSON list read", at: 100_000, past: 100_001, far: 5 * million, refusal: "limit of 100000 entries", try: func(s *site, n int) error {
		return s.readStored("json", []byte("["+numbered(`{"id":"%08d"}`, ",", n)+"]"))
	}},
	{name: "text list read", at: 100_000, past: 100_001, far: 10 * million, refusal: "limit of 100000 entries", try: func(s *site, n int) error {
		return s.readStored("text", []byte(numbered("%08d", ",", n)))
	}},
	{name: "size", at: 30_000, past: 30_001, far: gib, refusal: "30000", try: building("ease, size")},
	{name: "factors", at: 1_024, past: 1_025, far: gib, refusal: "1024", slow: true, try: building("personal_als, sweeps: 1, factors")},
	{name: "sweeps", at: 1_000, past: 1_001, far: gib, refusal: "1000", try: building("personal_als, factors: 2, sweeps")},
	{name: "ahead", at: 1_000, past: 1_001, far: gib, refusal: "1000", try: building("next, ahead")},
	{name: "seconds to store an event", at: 4, past: 6, refusal: "503", slow: true, try: eventBehindAWriter},
	{name: "each", at: 1_000, past: 1_001, far: 100_000, refusal: "the limit is 1000", try: func(s *site, n int) error {
		s.rules("sources: {near: {type: list, each: hot, key: 'his_{each.id}'}}\nscenes: {a: {timeout: 1m, recall: [near]}}")
		return s.load("hot", rows("item", "%d", n)).load("history", strings.NewReader("key,item\n999,last\n")).run("query a --json", nil, "last")
	}},
	{name: "merge of an each", at: 200_000, past: 200_001, far: 2 * million, refusal: "limit of 200000 distinct ids", slow: true, try: merging("near")},
	{name: "merge of recall", at: 200_000, past: 200_001, far: 2 * million, refusal: "limit of 200000 distinct ids", slow: true, try: merging(numbered("l%d", ", ", 20))},
	{name: "value in the local cache", at: mib - kib, past: mib + 1, far: 100 * mib, refusal: "is too large to cache", try: cachedLocally},
	{name: "value in memcached", at: mib - kib, past: mib + 1, far: 4 * million, refusal: "leaves room for", try: func(s *site, n int) error {
		s.onMemcached()
		if err := s.run("load far -", padded("value\n*\n", n), "loaded"); err != nil {
			return err
		}
		return s.run("query a --json", nil, fmt.Sprint(n))
	}},
	{name: "value in HBase", at: 10_100, past: 10_150, far: 30_000, refusal: "a cell has room for", slow: true, try: func(s *site, longestIDs int) error {
		return s.throughHBase("far", rows("item", "%01024d", longestIDs))
	}},
	{name: "row key in HBase", at: 32_000, past: 32_001, far: million, refusal: "the limit is 32000", slow: true, try: func(s *site, n int) error {
		return s.throughHBase(strings.Repeat("k", n), rows("item", "%03d", 20))
	}},
	{name: "inflated value", at: 16 * mib, past: 16*mib + 1, far: 900 * mib, refusal: "limit of 16777216 bytes", slow: true, try: func(s *site, n int) error {
		const compressed = 2
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		_, err := io.Copy(w, padded("\x01t*", n-2))
		s.must(errors.Join(err, w.Close()))
		client := memcache.New(s.onMemcached())
		client.Timeout = time.Minute
		s.must(client.Set(&memcache.Item{Key: "far", Value: zipped.Bytes(), Flags: compressed}))
		return s.run("query a --json", nil, fmt.Sprint(n-2))
	}},
}

// loading loads a file that is padded to n bytes, less those that its row has already.
func loading(source, file string, already int) func(*site, int) error {
	return func(s *site, n int) error {
		return s.rules("").run("load "+source+" -", padded(file, n-already), "loaded")
	}
}

func building(method string) func(*site, int) error {
	return func(s *site, n int) error {
		key := map[bool]string{true: "params.uid", false: "item.id"}[strings.HasPrefix(method, "personal")]
		s.rules("sources: {made: {type: list, key: 'm_{%s}', build: {method: %s: %d}}}", key, method, n)
		return s.run("build -", strings.NewReader("user,item,time\n1,a,1\n1,b,2\n2,a,3\n2,c,4\n"), "made")
	}
}

// nativeList returns a list of n ids of eight digits, in the native format.
func nativeList(n int) []byte {
	return append(binary.AppendUvarint([]byte("\x01l"), uint64(n)), numbered("\x08%08d"+string(make([]byte, 8)), "", n)...)
}

// store writes a value as another program would.
func (s *site) store(key string, value []byte) {
	db, err := embedded.Options{}.Open(s.path(database))
	s.must(err)
	err = db.Write(s.Context(), []store.Write{{Key: store.Key{Name: key}, Value: store.Value{Bytes: value}}})[0].Err
	s.must(errors.Join(err, db.Close()))
}

func (s *site) readStored(format string, value []byte) error {
	s.store("theirs", value)
	s.rules("sources: {theirs: {type: list, key: theirs, tiers: [{store: embedded, format: %s}]}}\nscenes: {a: {timeout: 1m, recall: [theirs]}}", format)
	return s.run("query a --json", nil, "00000019")
}

func eventBehindAWriter(s *site, seconds int) error {
	return s.rules("").serve(func(d *daemon) error {
		db, err := sql.Open("sqlite", "file:"+s.path(database)+"?_txlock=immediate")
		s.must(err)
		defer db.Close()
		tx, err := db.BeginTx(s.Context(), nil)
		s.must(err)
		time.AfterFunc(time.Duration(seconds)*time.Second, func() { _ = tx.Rollback() })
		event := func(client int) error { return s.post(d, fmt.Sprint("/v1/events/watch?item=a&uid=", client), "", "") }
		if s.clients == 0 {
			return event(0)
		}
		return errors.Join(s.atOnce(event)...)
	})
}

// merging recalls from twenty lists that have n ids between them.
func merging(recall string) func(*site, int) error {
	return func(s *site, n int) error {
		s.rules("sources: {near: {type: list, each: hot, key: 'his_{each.id}'}, %s}\nscenes: {a: {timeout: 1m, recall: [%s]}}",
			numbered("l%d: {type: list, key: his_%[1]d}", ", ", 20), recall)
		s.load("hot", rows("item", "%d", 20))
		s.load("history", &generated{rest: "key,item\n", n: n, piece: func(i int) string { return fmt.Sprintf("%d,v%d\n", i%20, i) }})
		return s.run("query a --json", nil, `"v0"`)
	}
}

// lengthOfFar is a scene whose one item is the length of the text source far.
const lengthOfFar = "scenes: {a: {timeout: 1m, recall: [{name: n, from: '[string(len(far))]'}]}}"

func cachedLocally(s *site, n int) error {
	s.store("far", append([]byte("\x01t"), strings.Repeat("a", n)...))
	s.rules("stores: {local: {size: 4MiB, decoded: 2MiB}}\nsources: {far: {type: text, key: far}}\n" + lengthOfFar)
	return s.serve(func(d *daemon) error {
		s.must(wanting(fmt.Sprint(n))(s.fetch("GET", d.public, "/v1/recommend/a", nil)))
		metrics, err := s.fetch("GET", d.admin, "/metrics", nil)
		if regexp.MustCompile(`(?m)^recod_cache_too_large_total\S*"far"\S* 1$`).MatchString(metrics) {
			return errors.New("the metrics say that it is too large to cache")
		}
		return err
	})
}

func (s *site) onMemcached() (address string) {
	address = testservers.For(s, testservers.Memcached).Address
	s.rules("defaults: {tiers: [embedded]}\nstores: {m: {type: memcached, servers: [%q], timeout: 1m}}\nsources: {far: {type: text, key: far, tiers: [m]}}\n"+lengthOfFar, address)
	return address
}

// hbases has one for each trial, since it is slow to start.
var hbases = map[testing.TB]*testservers.Process{}

// throughHBase loads a list, and reads it back. A key that cannot be loaded must read as absent.
func (s *site) throughHBase(key string, list io.Reader) error {
	if hbases[s.TB] == nil {
		hbases[s.TB] = testservers.For(s, testservers.HBase)
	}
	s.rules(`
defaults: {tiers: [embedded]}
stores: {h: {type: hbase, zookeeper: [%q], table: %s, timeout: 1m}}
sources: {far: {type: list, key: %s, tiers: [h]}}
scenes: {a: {timeout: 1m, recall: [far]}}`, hbases[s.TB].Address, testservers.Table, key)
	if err := s.run("load far -", list, "loaded"); err != nil {
		s.must(s.run("query a --json", nil, "items"))
		return err
	}
	return s.run("query a --json", nil, `019"`)
}
