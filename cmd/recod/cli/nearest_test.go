package cli

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

// nearRules list the videos by how nearly their vectors point east, unless the request gives another vector.
const nearRules = `
params:
  uid: text
  near: {type: vector, default: [1, 0]}
sources:
  video: {type: record, key: "v_{item.id}", fields: {adult: {type: flag, default: false}, vector: vector}}
  rights: {type: record, key: "r_{item.id}", fields: {expired: {type: flag, default: false}}}
  near: {nearest: video.vector, to: params.near, where: not video.adult and not rights.expired, refresh: 40ms}
scenes:
  home: {timeout: 1m, recall: [near]}
`

const threeVideos = "key,vector\na,\"[1,0.1]\"\nb,\"[1,1]\"\nc,\"[0,1]\"\n"

func newNearSite(t *testing.T) *site {
	s := siteWith(t, nearRules)
	s.load("video", threeVideos)
	return s
}

// sharedRedis is a Redis that holds every source of some sites, and counts what they ask of it.
type sharedRedis struct {
	*testservers.Proxied
	scans, videoReads atomic.Int64
}

func newSharedRedis(t *testing.T) *sharedRedis {
	r := &sharedRedis{Proxied: testservers.For(t, testservers.Behind(testservers.Redis))}
	r.Tap(func(sent []byte) {
		r.scans.Add(int64(bytes.Count(sent, []byte("\r\nscan\r\n"))))
		r.videoReads.Add(int64(bytes.Count(sent, []byte("\r\nv_"))))
	})
	return r
}

// site returns a machine with a data directory of its own.
func (r *sharedRedis) site(t *testing.T, rules string) *site {
	s := siteWith(t, rules)
	s.save("stores.yaml", fmt.Sprintf("stores: {far: {type: redis, servers: %q, timeout: 1m}}\ndefaults: {tiers: [far]}", r.Address))
	return s
}

func (d *daemon) expectIndexBuilds(want int) {
	d.t.Helper()
	builds := func() int { return strings.Count(d.printed(), "vector index built") }
	d.eventually("the index to be built", func() bool { return builds() >= want })
	if builds() != want {
		d.t.Errorf("the index was built %d times, want %d:\n%s", builds(), want, d.printed())
	}
}

func TestAnIndexFollowsTheCommandsOfAnotherProcess(t *testing.T) {
	s := newNearSite(t)
	d := s.serve()
	d.expectPage("home", "a b c")
	s.load("video", "key,vector\nd,\"[1,0]\"\na,\"[-1,0]\"\n")
	d.awaitPage("d b c a")
	s.expect("delete video b", "deleted 1 of 1")
	d.awaitPage("d c a")
	s.load("video", "key,adult\nc,true\n")
	d.awaitPage("d a")
	s.load("rights", "key,expired\nd,true\n")
	d.awaitPage("a")
	s.expect("delete rights d", "deleted 1 of 1")
	d.awaitPage("d a")
	s.expectOn("key,vector\nd,\"[0,1]\"\nc,\"[1,0]\"\n", "load video - --prune", 0, "pruned 1 key")
	d.awaitPage("d")
	d.expectIndexBuilds(1)
}

func TestANodeSearchesItsOwnWritesAtOnce(t *testing.T) {
	s := newNearSite(t)
	s.save("site.yaml", strings.Replace(nearRules, "40ms", "1d", 1))
	d := s.serve()
	for _, step := range []struct{ line, body, want string }{
		{"PUT video/d", `{"vector": [1, 0]}`, "d a b c"},
		{"PATCH video/d", `{"vector": [-1, 0]}`, "a b c d"},
		{"PATCH video/a", `{"adult": true}`, "b c d"},
		{"PATCH video/a", `{"adult": false}`, "a b c d"},
		{"PUT rights/b", `{"expired": true}`, "a c d"},
		{"PUT video/c", `{"adult": false}`, "a d"},
		{"DELETE video/a", "", "d"},
		{"DELETE video/d", "", ""},
		{"PUT video/电影", `{"vector": [1, 0]}`, "电影"},
	} {
		d.write(step.line, step.body)
		d.expectPage("home", step.want)
	}
}

// write sends a request to the data API that must succeed.
func (d *daemon) write(line, body string) {
	d.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	if status, _, text := d.fetch(method, d.admin+"/v1/sources/"+target, body); status >= 300 {
		d.t.Fatalf("%s gives %d %s", line, status, text)
	}
}

func TestANodeReadsOnlyTheRecordsThatAnotherHasWritten(t *testing.T) {
	const hidden = 500
	redis := newSharedRedis(t)
	s := redis.site(t, nearRules)
	s.load("video", threeVideos)
	s.load("video", "key,adult,vector\n"+linesOf(hidden, func(i int) string { return fmt.Sprintf(`x%d,true,"[1,0]"`, i) }))
	writer := s.serve()
	reader := redis.site(t, nearRules).serve()
	if redis.scans.Swap(0) == 0 || redis.videoReads.Swap(0) < 2*hidden {
		t.Fatal("the builds of the two indexes were not counted")
	}
	writer.write("PUT video/d", `{"vector": [1, 0]}`)
	reader.awaitPage("d a b c")
	writer.write("PATCH video/a", `{"adult": true}`)
	reader.awaitPage("d b c")
	writer.write("PUT rights/b", `{"expired": true}`)
	reader.awaitPage("d c")
	writer.write("DELETE video/d", "")
	reader.awaitPage("c")
	s.expect("delete video c", "deleted 1 of 1")
	reader.awaitPage("")
	if scans, reads := redis.scans.Load(), redis.videoReads.Load(); scans > 0 || reads > hidden/10 {
		t.Errorf("five writes cost %d scans and %d reads", scans, reads)
	}
}

func linesOf(count int, line func(i int) string) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(line(i) + "\n")
	}
	return all.String()
}

func TestAReloadKeepsAnIndexUnlessItNeedsOtherData(t *testing.T) {
	s := newNearSite(t)
	s.load("video", "key,adult\nb,true\n")
	d := s.serve()
	d.expectPage("home", "a c")

	rules := strings.Replace(nearRules, "not video.adult and not rights.expired", "not rights.expired and video.adult, take: 5", 1)
	s.save("site.yaml", rules)
	d.awaitPage("b")
	s.load("video", "key,adult,vector\nd,true,\"[1,0]\"\n")
	d.awaitPage("d b")
	d.expectIndexBuilds(1)

	s.save("site.yaml", strings.Replace(rules, "adult: {type: flag, default: false}", "adult: {type: flag, default: true}", 1))
	d.awaitPage("d a b c")
	d.expectIndexBuilds(2)
}

func TestANodeServesOnlyOnceItsIndexIsBuilt(t *testing.T) {
	d := newNearSite(t).serve()
	beforeServing, _, _ := strings.Cut(d.printed(), "msg=serving")
	if !strings.Contains(beforeServing, `msg="vector index built" index="video.vector by cosine" vectors=3`) {
		t.Errorf("the daemon printed:\n%s", d.printed())
	}
}

func TestAnIndexOutlastsAnOutageAndCatchesUp(t *testing.T) {
	redis := newSharedRedis(t)
	s := redis.site(t, nearRules)
	s.load("video", threeVideos)
	early := s.serve()
	redis.Cut(true)
	early.awaitOutput("the vector index cannot be read from storage")
	early.expectPage("home", "a b c")
	late := redis.site(t, nearRules).serve()
	late.expectInPage("home", `"degraded":["near"]`)

	redis.Cut(false)
	s.load("video", "key,vector\nd,\"[1,0]\"\n")
	for _, d := range []*daemon{early, late} {
		d.eventually("the new video", func() bool {
			_, _, text := d.fetch("GET", d.public+"/v1/recommend/home", "")
			return idsIn(text) == "d a b c"
		})
	}
}

func TestAnIndexIsBuiltAgainIfItsChangeLogIsLost(t *testing.T) {
	redis := newSharedRedis(t)
	s := redis.site(t, nearRules)
	s.load("video", threeVideos)
	d := s.serve()
	_, err := redis.Server.Ask(t.Context(), "flushall")
	s.must(err)
	s.load("video", "key,vector\nd,\"[1,0]\"\n")
	d.awaitPage("d")
}

func TestAnIndexSeesTheWritesOfOtherProgramsAtMaxAge(t *testing.T) {
	redis := newSharedRedis(t)
	s := redis.site(t, strings.Replace(nearRules, "refresh: 40ms", "max_age: 1s", 1))
	s.load("video", threeVideos)
	d := s.serve()
	_, err := redis.Server.Ask(t.Context(), "del", "v_a")
	s.must(err)
	d.awaitPage("b c")
}

func TestAnIndexReadsTheFormatsOfOtherProgramsAndSkipsBadRecords(t *testing.T) {
	redis := newSharedRedis(t)
	s := redis.site(t, strings.Replace(nearRules, `key: "v_{item.id}",`, `key: "v_{item.id}", tiers: [{store: far, format: json}],`, 1))
	s.load("video", threeVideos)
	_, err := redis.Server.Ask(t.Context(), "mset", "v_d", `{"vector": [1, 0], "theirs": 1}`, "v_long", `{"vector": [1, 0, 0]}`, "v_torn", `{"vec`)
	s.must(err)
	d := s.serve()
	d.expectPage("home", "d a b c")
	d.awaitOutput(`records=2 example="the vector of \"long\" has 3 numbers, and the others have 2`)
}

func TestAnErasedUserIsNobodysNeighbour(t *testing.T) {
	s := siteWith(t, `
params: {uid: text}
sources:
  profile: {type: record, key: "u_{params.uid}", fields: {bio: text, vector: vector}}
  person: {type: record, key: "u_{item.id}", fields: {bio: text, vector: vector}}
  words: {type: record, key: "w_{item.id}", fields: {vector: vector}, build: {method: content_vectors, from: [person.bio]}}
  alike: {nearest: person.vector, to: params.uid, refresh: 10m}
  kindred: {nearest: words.vector, to: params.uid, refresh: 10m}
scenes:
  alike: {timeout: 1m, recall: [alike]}
  kindred: {timeout: 1m, recall: [kindred]}`)
	s.load("profile", "key,bio,vector\nann,likes cats,\"[1,0]\"\nsecret-bob,likes dogs,\"[1,1]\"\n")
	s.build("user,item\nann,ann\n")
	d := s.serve()
	d.expectPage("alike?uid=ann", "ann secret-bob")
	d.expectPage("kindred?uid=ann", "ann secret-bob")
	s.expect("erase uid=secret-bob", "profile")
	s.expectNoTrace("secret-bob")
	d.expectPage("alike?uid=ann", "ann")
	d.expectPage("kindred?uid=ann", "ann")
}

func TestABadVectorIsRefusedByEveryWayOfWriting(t *testing.T) {
	s := newNearSite(t)
	d := s.serve()
	for vector, want := range map[string]string{
		"[1,2,3]":   "has 3 numbers, and the stored vectors have 2",
		"[1,NaN]":   "", // JSON has no NaN, so the messages have nothing in common.
		"[1,1e999]": "number",
		"[1,1e300]": "the limit is ±1e+15",
	} {
		file := fmt.Sprintf("key,vector\nb,%q\n", vector)
		record := `{"vector": ` + vector + "}"
		s.expectOn(file, "load video -", 1, want)
		s.expectOn(`{"key": "b", "vector": `+vector+"}\n", "load video -", 1, want)
		d.expectData("POST video", file, 400, want, "Content-Type", "text/csv")
		d.expectData("PUT video/b", record, 400, want)
		d.expectData("PUT video/new", record, 400, want)
		d.expectData("PATCH video/b", record, 400, want)
	}
	s.expectOn("key,vector\nd,\"[1,0]\"\ne,\"[1,0,0]\"\n", "load video -", 1, "3 numbers")
	d.expectData("GET video/b", "", 200, `"vector":[1,1]`)
	d.expectPage("home", "a b c")
}

func TestADeclaredLengthRefusesEvenTheFirstVector(t *testing.T) {
	s := siteWith(t, strings.Replace(nearRules, "vector: vector", "vector: {type: vector, length: 2}", 1))
	s.expectOn("key,vector\na,\"[1,2,3]\"\n", "load video -", 1, "3 numbers")
	s.load("rights", "key,expired\na,false\n")
	s.serve().expectData("PUT video/a", `{"vector": [1, 2, 3]}`, 400, "3 numbers")
}

func TestOneLoadCanChangeTheLengthOfEveryVector(t *testing.T) {
	s := newNearSite(t)
	d := s.serve()
	s.load("video", "key,vector\na,\"[0,1,0]\"\nb,\"[1,0,1]\"\nc,\"[0,0,1]\"\n")
	d.eventually("the longer vectors", func() bool {
		_, _, text := d.fetch("GET", d.public+"/v1/recommend/home?near=0,0,1", "")
		return idsIn(text) == "c b a"
	})
	d.expectData("PUT video/d", `{"vector": [1, 0]}`, 400, "the stored vectors have 3")
}

func TestCheckSaysWhatAnIndexCostsInMemory(t *testing.T) {
	s := newNearSite(t)
	s.expect("check", "MiB of memory on each node for a million vectors if they have 64 numbers")
	s.expect("check --connect", "of memory on each node, for 3 vectors of 2 numbers")
	s.save("site.yaml", strings.Replace(nearRules, "vector: vector", "vector: {type: vector, length: 384}", 1))
	s.expect("check", "the index of video.vector by cosine takes about 1.1 GiB of memory on each node for a million vectors of 384 numbers")
}

func TestCheckSaysHowToFillAnEmptyIndex(t *testing.T) {
	s := siteWith(t, nearRules)
	s.load("video", "key,adult\na,true\n")
	s.expect("check --connect", "is empty: run `recod load video FILE`, with a column named vector")
}

func TestAnIndexThatLeavesOutEveryVectorFailsItsSource(t *testing.T) {
	const cause = "has 2 numbers, and the rules declare 3: correct the field's length"
	s := newNearSite(t)
	s.save("site.yaml", strings.Replace(nearRules, "vector: vector", "vector: {type: vector, length: 3}", 1))
	s.expectFailure("check --connect", 1, `it has left out every vector: the vector of "a" `+cause)
	d := s.serve()
	d.expectInPage("home?near=1,0,0", `"degraded":["near"]`)
	d.awaitOutput(cause)
	d.write("PUT video/a", `{"vector": [1, 0, 0]}`)
	d.expectPage("home?near=1,0,0", "a")
}

func TestALoadOfAnotherLengthNamesTheKeyThatItLeavesOver(t *testing.T) {
	const withoutC = "key,vector\na,\"[0,1,0]\"\nb,\"[1,0,1]\"\n"
	s := newNearSite(t)
	s.expectOn(withoutC, "load video -", 1, `such as that of "v_c", which this write does not replace`)
	s.expectOn(withoutC, "load video -", 1, "with --prune")
	s.expectOn(withoutC, "load video - --prune", 0, "pruned 1 key")
}

func TestAVectorOfTheWrongLengthInARuleTestIsAnError(t *testing.T) {
	const test = "tests: {t: {scene: home, data: {video: {a: {vector: [1, 0]}, b: {vector: [1, 0, 0]}}}, expect: {ids: [a]}}}"
	for field, want := range map[string]string{
		"vector: vector":                    "this vector has 3 numbers, and the test's first has 2",
		"vector: {type: vector, length: 2}": "this vector has 3 numbers, and the rules declare 2",
	} {
		siteWith(t, strings.Replace(nearRules, "vector: vector", field, 1)+test).expectFailure("test", 1, want)
	}
}
