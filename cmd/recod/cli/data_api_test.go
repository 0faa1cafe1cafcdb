package cli

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/testservers"
)

// cachedRules keep everything in the local cache for a day, so a page changes only if a write invalidates it.
const cachedRules = `
params: {uid: text, region: text}
stores: {local: {size: 4MiB}}
defaults: {tiers: [{store: local, ttl: 1d}, embedded], never: [takedown]}
sources:
  hot: {type: list, key: hot}
  takedown: {type: list, key: takedown}
  picks: {type: list, key: "picks_{params.uid}", absent_ttl: 1d}
  pair: {type: list, key: "pair_{params.region}:{params.uid}"}
  anything: {type: text, key: "{params.uid}:t"}
  video: {type: record, key: "v_{item.id}", fields: {title: {type: text, required: true}, year: {type: number, default: 1900}}}
  price: {type: record, key: "v_{item.id}", fields: {cents: number}}
  nickname: {value: params.uid}
scenes:
  home: {timeout: 1m, recall: [hot], fields: {title: video.title, year: video.year, cents: price.cents}}
  picks: {timeout: 1m, recall: [picks]}
`

func newCachedSite(t *testing.T) *site {
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", cachedRules)
	s.load("takedown", "item\n")
	s.load("hot", "item\na\nb\n")
	return s
}

// expectData sends a request such as "PUT video/a" to the data API, and checks its status and a part of its answer.
func (d *daemon) expectData(line, body string, wantStatus int, want string, header ...string) {
	d.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	if status, _, text := d.fetch(method, d.admin+"/v1/sources/"+target, body, header...); status != wantStatus || !strings.Contains(text, want) {
		d.t.Errorf("%.100s with %.100q gives %d %s\nwant %d and: %s", line, body, status, text, wantStatus, want)
	}
}

func (d *daemon) expectPage(scene, want string) {
	d.t.Helper()
	if got := d.page(scene); got != want {
		d.t.Errorf("%s is %q, want %q", scene, got, want)
	}
}

func (d *daemon) expectInPage(scene, want string) {
	d.t.Helper()
	if _, _, text := d.fetch("GET", d.public+"/v1/recommend/"+scene, ""); !strings.Contains(text, want) {
		d.t.Errorf("%s is %s\nwant: %s", scene, text, want)
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func TestRecordsOverHTTP(t *testing.T) {
	t.Parallel()
	d := newCachedSite(t).serve()
	d.expectInPage("home", `"title":"","year":1900}},`)
	d.expectData("PATCH video/a", `{"title": "A"}`, 404, "PUT the whole record")
	d.expectData("PUT video/a", `{"year": 1}`, 400, "the rules require title")
	d.expectData("GET video/a", "", 404, "no value")
	d.expectData("PUT video/a", "\ufeff"+`{"title": "追剧"}`, 204, "")
	d.expectData("GET video/a", "", 200, `{"title":"追剧"}`)
	d.expectData("PATCH price/a", `{"cents": 5}`, 204, "")
	d.expectData("PATCH video/a", `{"year": 1995}`, 204, "")
	d.expectInPage("home", `{"cents":5,"title":"追剧","year":1995}`)

	for body, want := range map[string]string{
		`{"titel": "B"}`: `did you mean \"title\"`, `{"title": null}`: "require title", `{"title": ""}`: "require title",
		`{"year": "soon"}`: `"field year: \"soon\" is not a number`, `[]`: "JSON object", `null`: "JSON object", ``: "not valid JSON",
		`{} {}`: "not valid JSON", "{\"title\": \"\xff\"}": "not UTF-8",
	} {
		d.expectData("PATCH video/a", body, 400, want)
	}
	d.expectData("PATCH video/a", `{"year": null}`, 204, "")
	d.expectData("PUT video/a", `{"title": "B"}`, 204, "")
	d.expectInPage("home", `{"cents":5,"title":"B","year":1900}`)
	d.expectData("DELETE price/a", "", 409, "another source")
	d.expectData("DELETE price/a?force", "", 204, "")
	d.expectData("DELETE price/a", "", 204, "")
	d.expectInPage("home", `{"cents":0,"title":"","year":1900}},`)

	_, _, metrics := d.fetch("GET", d.admin+"/metrics", "")
	if want := `recod_data_requests_total{operation="patch",outcome="invalid",source="video"} 9`; !strings.Contains(metrics, want) {
		t.Errorf("the metrics lack %s", want)
	}
}

func TestListsOverHTTP(t *testing.T) {
	t.Parallel()
	d := newCachedSite(t).serve()
	d.expectPage("home", "a b")
	d.expectData("PATCH takedown", `{"add": ["a"]}`, 204, "")
	d.expectPage("home", "b")
	d.expectData("PUT hot", `[["c", 9], ["b", 5], ["a", 1]]`, 204, "")
	d.expectData("PATCH hot", `{"add": [["a", 7], {"id": 12345678901234567890, "score": 10}], "remove": ["c", "x"]}`, 204, "")
	d.expectData("PATCH hot", `{"add": ["b", "d"]}`, 204, "")
	d.expectData("GET hot", "", 200, `[{"id":"12345678901234567890","score":10},{"id":"a","score":7},{"id":"b","score":5},{"id":"d","score":0.25}]`)
	d.expectData("PATCH hot", `{"add": ["a"], "remove": ["a"]}`, 400, "both")
	d.expectData("PATCH hot", `{"delete": ["a"]}`, 400, "unknown member")
	d.expectData("PATCH hot", `{"add": "a"}`, 400, "is not a list")
	d.expectData("PUT hot", `["`+strings.Repeat("x", limit.IDBytes+1)+`"]`, 400, "limit")

	d.expectData("PATCH picks/7", `{"remove": ["a"]}`, 204, "")
	d.expectData("GET picks/7", "", 404, "")

	d.expectData("DELETE takedown/a", "", 400, "takes no KEY")
	d.expectData("DELETE takedown/", "", 400, "no KEY follows")
	d.expectData("DELETE takedown", `["a"]`, 400, "takes no body")
	d.expectData("DELETE takedown", "", 204, "")
	d.expectData("PATCH takedown", `{"add": ["b"]}`, 409, "load the whole list")
	d.expectInPage("home", `"status":503`)
	d.expectData("PUT takedown", `[]`, 204, "")
	d.expectPage("home", "12345678901234567890 a b d")

	d.expectData("POST takedown", "item\n"+strings.ReplaceAll(numberedIDs(limit.ListEntries), " ", "\n"), 200, "")
	d.expectData("PATCH takedown", `{"add": ["a"]}`, 400, "more than the limit")
}

func TestCountersOverHTTP(t *testing.T) {
	t.Parallel()
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", `
sources:
  trending: {type: list, key: trending, half_life: forever}
  fading: {type: list, key: fading, half_life: 1h}
  stats: {type: record, key: "s_{item.id}", fields: {a: {type: number, half_life: forever}, b: {type: number, half_life: forever}}}
  video: {type: record, key: "v_{item.id}", fields: {title: text, year: {type: number, default: 1}, watches: {type: number, half_life: forever}}}
events: {watch: [add: trending, add: fading, add: stats.a, add: stats.b, add: video.watches]}
scenes: {home: {timeout: 1m, recall: [trending]}}`)
	d := s.serve("--create")
	watch := func() { d.sendEvent("watch", `{"item": "x"}`) }
	d.expectData("PUT video/x", `{"title": "X"}`, 204, "")
	d.sendEvent("watch", fmt.Sprintf(`{"item": "x", "time": %d}`, time.Now().Unix()-3600))
	d.expectData("GET trending", "", 200, `[{"id":"x","score":1}]`)
	d.expectData("GET fading", "", 200, `"score":0.49`)
	d.expectData("GET stats/x", "", 200, `{"a":1,"b":1}`)

	watch()
	d.expectData("PUT video/x", `{"title": "Y"}`, 204, "")
	watch()
	d.expectData("PATCH stats/x", `{"a": 10}`, 204, "")
	d.expectData("PUT trending", `[["y", 2], ["z", 5]]`, 204, "")
	d.expectData("DELETE fading", "", 204, "")
	d.expectPage("home", "z y")
	d.expectData("PUT trending", `["y"]`, 400, "needs a count")
	d.expectData("PATCH trending", `{"add": ["y"]}`, 400, "send an event")

	d.stop() // which writes any sums that are left
	d = s.serve()
	d.expectData("GET trending", "", 200, `[{"id":"z","score":5},{"id":"y","score":2}]`)
	d.expectData("GET fading", "", 404, "")
	d.expectData("GET stats/x", "", 200, `{"a":10,"b":3}`)
	d.expectData("GET video/x", "", 200, `{"title":"Y","watches":3}`)

	watch()
	d.expectData("POST trending", "item,score\nx,7\n", 200, `"rows":1`)
	d.expectData("GET trending", "", 200, `[{"id":"x","score":7}]`)
}

func TestARefusedPutKeepsTheUnwrittenSums(t *testing.T) {
	t.Parallel()
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", fmt.Sprintf(`
stores: {cloud: {type: memcached, servers: [%q], max_value: 64KiB, timeout: 1m}}
sources: {likes: {type: list, key: "likes_{params.uid}", half_life: forever, tiers: [cloud]}}
params: {uid: text}
events: {like: {add: likes}}
scenes: {home: {recall: [likes]}}`, testservers.For(t, testservers.Memcached).Address))
	d := s.serve()
	entries := make([]string, 200)
	for i := range entries {
		id := make([]byte, 600) // Random ids cannot be compressed to fit.
		_, _ = rand.Read(id)
		entries[i] = fmt.Sprintf(`["%s", 1]`, base64.StdEncoding.EncodeToString(id))
	}
	tooLarge := "[" + strings.Join(entries, ",") + "]"
	for _, uid := range []string{"ann", "bob"} { // A flush may come between one event and its PUT.
		d.sendEvent("like", `{"uid": "`+uid+`", "item": "x"}`)
		d.expectData("PUT likes/"+uid, tooLarge, 400, "max_value")
		d.expectData("GET likes/"+uid, "", 200, `[{"id":"x","score":1}]`)
	}
}

func (d *daemon) sendEvent(name, body string) {
	d.t.Helper()
	if status, _, text := d.fetch("POST", d.public+"/v1/events/"+name, body); status >= 300 {
		d.t.Fatalf("the event %s %s gives %d %s", name, body, status, text)
	}
}

// stop ends the daemon as Ctrl-C does.
func (d *daemon) stop() {
	d.t.Helper()
	if err := d.process.Process.Signal(os.Interrupt); err != nil {
		d.t.Fatal(err)
	}
	<-d.exited
}

func numberedIDs(count int) string {
	var ids strings.Builder
	for i := range count {
		fmt.Fprintf(&ids, "n%d ", i)
	}
	return ids.String()
}

func TestAKeyCanBeAnyText(t *testing.T) {
	t.Parallel()
	d := newCachedSite(t).serve()
	for i, key := range []string{"a/b", "a//b/", "/", "..", "a/../b", "a?b#c", "100%", "%2F", " a+b ", "追剧", "a\nb"} {
		scene, id := "picks?uid="+url.QueryEscape(key), fmt.Sprint("v", i)
		d.expectPage(scene, "")
		d.expectData("PUT picks/"+url.PathEscape(key), `["`+id+`"]`, 204, "")
		d.expectPage(scene, id)
	}
	d.expectData("DELETE picks/a?b", "", 400, "%3F")
	d.expectData("GET picks/%ff", "", 400, "UTF-8")
	d.expectData("GET picks", "", 400, "give a KEY")
	d.expectData("PUT pair/7", "[]", 400, "several placeholders")
	d.expectData("PUT pair/eu:7", "[]", 204, "")
	d.expectData("PUT anything/recod:1:x", `"x"`, 400, "for itself")
	d.expectData("PATCH anything/7", `"x"`, 400, "use PUT")
	d.expectData("GET nickname", "", 400, "computed")
	d.expectData("GET pciks/7", "", 404, "did you mean")
	d.expectData("POST picks/7", "", 405, "")
}

func TestPostedFiles(t *testing.T) {
	t.Parallel()
	d := newCachedSite(t).serve()
	d.expectInPage("home", `"title":"","year":1900}},`)
	d.expectData("POST video?key=id&field=title=name&separator=%3B", "id;name\na;A\nb;B\nc;C\n", 200, `{"rows":3,"keys":3,"pruned":0`)
	d.expectInPage("home", `"title":"A"`)
	d.expectData("POST video", "key,title\na,Z\nb,\n", 400, "the file:3: title: it is blank")
	d.expectData("POST video", "key,year\na,1\nnew,2\n", 400, "the rules require title")
	d.expectData("POST video?prune", "key,title\nb,Z\n", 400, "may be cut short")
	d.expectData("POST video?prnue", "", 400, `did you mean \"prune\"`)
	d.expectData("POST video?force", "", 400, "needs --prune")
	d.expectInPage("home", `"title":"A"`)
	d.expectData("POST video?prune", gzipped("key,title\nb,B\nc,C\n"), 200, `"pruned":1`)
	d.expectInPage("home", `"title":"","year":1900}},`)

	var file bytes.Buffer
	type row struct {
		Item string `parquet:"item"`
	}
	if err := parquet.Write(&file, []row{{"p"}, {"q"}}); err != nil {
		t.Fatal(err)
	}
	d.expectData("POST hot", file.String(), 200, `"rows":2`)

	for _, contentType := range []string{"application/x-www-form-urlencoded", "text/csv", ""} {
		d.expectData("POST hot", "item,scorea,1b,2", 400, "--data-binary", "Content-Type", contentType)
		d.expectData("POST hot", `["a", "b"]`, 400, "send it with PUT", "Content-Type", contentType)
	}
	d.expectData("POST hot", "--x", 400, "--data-binary", "Content-Type", "multipart/form-data; boundary=x")
	packed := gzipped("item\na\n")
	d.expectData("POST hot", packed[:len(packed)-4], 400, "cut short")
	d.expectPage("home", "p q")
}

func TestAPostedFileGetsPastABloomFilter(t *testing.T) {
	t.Parallel()
	s := newCachedSite(t)
	s.save("more.yaml", `
blooms: {known: {store: embedded, capacity: 100000, refresh: 1h}}
sources: {lists: {type: list, key: "cf_{params.uid}", bloom: known}}
scenes: {lists: {timeout: 1m, recall: [lists]}}`)
	s.expect("bloom rebuild known", "in use")
	d := s.serve()
	d.expectPage("lists?uid=7", "")
	d.expectData("PATCH lists/7", `{"add": ["a"]}`, 204, "")
	d.expectPage("lists?uid=7", "a")
	d.expectData("POST lists", "key,item\n"+strings.ReplaceAll(numberedIDs(2500), " ", ",b\n"), 200, `"keys":2500`)
	for _, user := range []string{"n0", "n1500", "n999"} {
		d.expectPage("lists?uid="+user, "b")
	}
	s.expect("get lists uid=7", "bloom known: maybe")
}

func TestAWriteShowsOnTheNextPageAcrossReloads(t *testing.T) {
	t.Parallel()
	s := newCachedSite(t)
	d := s.serve()
	for i := 0; strings.Count(d.printed(), "rules reloaded") < 3; i++ {
		s.save("more.yaml", fmt.Sprintf("scenes: {scene%d: {recall: [hot]}}", strings.Count(d.printed(), "rules reloaded")))
		id := fmt.Sprint("v", i)
		if i%2 == 0 {
			d.expectData("PUT hot", `["`+id+`"]`, 204, "")
		} else {
			d.expectData("POST hot", "item\n"+id+"\n", 200, "")
		}
		d.expectPage("home", id)
	}
}

func TestPatchesFromTwoNodesLoseNothing(t *testing.T) {
	t.Parallel()
	cloud, warehouse := testservers.For(t, testservers.Memcached), testservers.For(t, testservers.Redis)
	tiers := map[string]string{
		"embedded": "embedded", "memcached": "cloud", "json": "{store: warehouse, format: json}", "text": "{store: warehouse, format: text}",
		"set": "{store: warehouse, format: set}", "zset": "{store: warehouse, format: zset}", "two": "warehouse, embedded",
		"cached": "{store: cloud, ttl: 1d}, warehouse", "embedded_text": "{store: embedded, format: text}", "cloud_text": "{store: cloud, format: text}",
	}
	rules := fmt.Sprintf("stores:\n  cloud: {type: memcached, servers: %q, timeout: 1m}\n  warehouse: {type: redis, servers: %q, timeout: 1m}\nsources:\n",
		cloud.Address, warehouse.Address)
	rules += "  wide: {type: record, key: wide, fields: {f0: text, f1: text, f2: text, f3: text}, tiers: [{store: warehouse, format: hash}, embedded]}\n"
	for name, tier := range tiers {
		rules += fmt.Sprintf("  in_%s: {type: list, key: %[1]s, tiers: [%s]}\n", name, tier)
	}
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", rules+"scenes: {home: {timeout: 1m, recall: [in_cached], limit: 1}}")
	nodes := []*daemon{s.serve("--create"), s.serve()}
	together := func(do func(d *daemon, i int)) {
		var all sync.WaitGroup
		for i := range 4 {
			all.Go(func() { do(nodes[i%2], i) })
		}
		all.Wait()
	}
	for name := range tiers {
		for _, step := range []struct {
			change string
			want   int
		}{{"add", 12}, {"remove", 0}} {
			together(func(d *daemon, i int) {
				for j := range 3 {
					d.expectData("PATCH in_"+name, fmt.Sprintf(`{%q: ["v%d-%d"]}`, step.change, i, j), 204, "")
				}
			})
			status, _, text := nodes[0].fetch("GET", nodes[0].admin+"/v1/sources/in_"+name, "")
			if status != http.StatusOK || strings.Count(text, `"id"`) != step.want {
				t.Errorf("after %s, %s is %d %s", step.change, name, status, text)
			}
		}
	}
	nodes[0].expectData("PUT wide", "{}", 204, "")
	together(func(d *daemon, i int) { d.expectData("PATCH wide", fmt.Sprintf(`{"f%d": "x"}`, i), 204, "") })
	nodes[0].expectData("GET wide", "", 200, `{"f0":"x","f1":"x","f2":"x","f3":"x"}`)

	// A write clears the shared cache, so the other node sees it too.
	nodes[1].expectPage("home", "")
	nodes[1].eventually("a fill", func() bool {
		_, stdout, _ := s.run("", "get", "in_cached")
		return strings.Contains(stdout, "cloud (read")
	})
	nodes[0].expectData("PUT in_cached", `["a"]`, 204, "")
	nodes[1].awaitPage("a")

	// A tier that lacks a list gets the whole of it, and not only what a patch adds.
	nodes[0].expectData("PUT in_two", `["a"]`, 204, "")
	_, err := warehouse.Ask(t.Context(), "del", "two")
	s.must(err)
	nodes[0].expectData("PATCH in_two", `{"add": ["b"]}`, 204, "")
	s.expect("get in_two", "warehouse: a list of 2 ids")
}
