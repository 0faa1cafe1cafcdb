package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/testservers"
)

const builtRules = `
params: {id: text}
stores: {local: {size: 4MiB}}
sources:
  video: {type: record, key: "v_{item.id}", fields: {tags: list, series: text, season: number, episode: number}}
`

// emptySite has these sources besides the catalogue, and a scene that serves each as it is.
func emptySite(t *testing.T, sources ...string) *site {
	s, scenes := &site{t: t, rules: t.TempDir(), data: t.TempDir()}, "\nscenes:\n"
	for _, source := range sources {
		name, _, _ := strings.Cut(source, ":")
		scenes += fmt.Sprintf("  %s: {recall: [%[1]s], merge: sum, timeout: 1m}\n", name)
	}
	s.save("site.yaml", builtRules+"  "+strings.Join(sources, "\n  ")+scenes)
	return s
}

func keyed(name, build string) string {
	return fmt.Sprintf(`%s: {type: list, key: "%[1]s_{params.id}", build: %s}`, name, build)
}

// logOf reads "user item day" triples, with commas between them.
func logOf(watches string) string {
	log := "user,item,time\n"
	for watch := range strings.SplitSeq(watches, ",") {
		parts := strings.Fields(watch)
		log += fmt.Sprintf("%s,%s,2024-01-%s\n", parts[0], parts[1], parts[2])
	}
	return log
}

func (s *site) build(log string, args ...string) (notes string) {
	s.t.Helper()
	status, _, stderr := s.run(log, append([]string{"build", "-"}, args...)...)
	if status != 0 {
		s.t.Fatal(stderr)
	}
	return stderr
}

// expectList checks a scene's page, given as "a b", or as "a:1 b:0.5" to check the scores too.
func (s *site) expectList(scene, id, want string) {
	s.t.Helper()
	_, stdout, stderr := s.run("", "query", scene, "id="+id, "--json")
	var page engine.Page
	if err := json.Unmarshal([]byte(stdout), &page); err != nil {
		s.t.Fatal(stderr)
	}
	var got []string
	for _, item := range page.Items {
		got = append(got, item.ID)
		if strings.Contains(want, ":") {
			got[len(got)-1] += fmt.Sprintf(":%.4g", item.Score)
		}
	}
	if strings.Join(got, " ") != want {
		s.t.Errorf("%s of %s is %q, want %q", scene, id, got, want)
	}
}

func TestBuildingByCounts(t *testing.T) {
	s := emptySite(t,
		keyed("history", "{method: history, keep: 3}"),
		keyed("tagged", "{method: hot, by: video.tags, half_life: 1d}"),
		keyed("after", "{method: next, window: 2d, ahead: 2, decay: 0.5, shrink: 1}"),
		keyed("alike", "{method: cosine, shrink: 0, keep: 2}"),
		"hot: {type: list, key: hot, build: {method: hot, half_life: 1d}}",
		"ever: {type: list, key: ever, build: {method: hot, half_life: forever, keep: 2}}",
		"tags: {type: list, key: tags, build: {method: hot_groups, by: video.tags, half_life: 1d}}")
	log := logOf("ann a 01, ann b 02, ann c 02, ann d 03, ann a 04, bob b 01, bob c 03, cy b 03")
	if status, _, stderr := s.run(log, "build", "-"); status != 1 || !strings.Contains(stderr, "run `recod load video FILE` first, with the same --data (nothing was changed)") {
		t.Errorf("with no catalogue: %s", stderr)
	}
	s.load("video", "key,tags\na,x\nb,x|y\nc,\n")
	s.expectList("history", "ann", "")

	if notes := s.build(log); !strings.Contains(notes, `1 of the log's items, such as "d", have no record in video`) {
		t.Errorf("the notes are %s", notes)
	}
	s.expectList("history", "ann", "a d c")
	s.expectList("hot", "", "a:1 b:0.875 c:0.75 d:0.5")
	s.expectList("ever", "", "b:3 c:2")
	s.expectList("tagged", "x", "a:1 b:0.875")
	s.expectList("tags", "", "x:1.875 y:0.875")
	s.expectList("after", "b", "d:0.25 c:0.1667 a:0.08333") // bob's watch of b is before the window, and ann's of c is not after hers
	s.expectList("alike", "c", "b:0.8165 a:0.7071")

	s.build(logOf("bob z 05, bob b 06"), "history", "after")
	s.expectList("history", "bob", "b z c")
	s.expectList("history", "ann", "a d c")
	s.expectList("after", "b", "")
	s.expectList("ever", "", "b c")
	s.expectFailure("build - video", 1, "video has no build option")
	s.expectFailure("build - histroy", 1, `did you mean "history"?`)
	newSite(t).expectFailure("build -", 1, "no source has a build option")
}

func TestFollowingASeries(t *testing.T) {
	s := emptySite(t, keyed("next", "{method: next_episode, series: video.series, season: video.season, episode: video.episode, window: 10d}"))
	s.save("clash.yaml", `sources: {other: {type: flag, key: "v_flag_{params.id}"}}`)
	s.load("other", "key\n1\n")
	s.load("video", "key,series,season,episode\na9,A,1,9\na10,A,1,10\na10cut,A,1,10\nA1,A,2,1\nb1,B,,1\nb2,B,,2\nb3,B,,3\nfilm,,,\nfilm2,,,\n")
	s.build(logOf("two a9 20, two b1 21, two film 22, unwatched a10cut 20, again b1 20, again b2 21, again b1 22, " +
		"finished b3 20, lapsed b1 01, gap b1 20, gap b3 21"))
	for user, want := range map[string]string{"two": "b2 a10", "unwatched": "A1", "again": "b3", "finished": "", "lapsed": "", "gap": ""} {
		s.expectList("next", user, want)
	}
	s.build(logOf("two b3 23"), "--force")
	s.expectList("next", "two", "")
}

// tastes is a log of two crowds, each of which watches its own ten items, from a start of each user's own.
func tastes(length int) string {
	var watches []string
	for user := range 40 {
		for i := range length {
			watches = append(watches, fmt.Sprintf("u%d %c%d %02d", user, "ab"[user%2], (user/2+i)%10, i+1))
		}
	}
	return logOf(strings.Join(watches, ","))
}

func TestEachModelFindsAUsersCrowd(t *testing.T) {
	s := emptySite(t, keyed("cf", "{method: personal_cosine, keep: 1}"), keyed("ml", "{method: personal_ease, keep: 1}"),
		keyed("mf", "{method: personal_als, keep: 1, factors: 2, lambda: 1}"), keyed("alike", "ease"))
	s.save("more.yaml", `
blooms: {known: {store: embedded, capacity: 1000}}
sources:
  vectors: {type: record, key: "vec_{item.id}", fields: {v: vector}, bloom: known, build: {method: als_vectors, factors: 2, lambda: 1}}`)
	s.expect("bloom rebuild known", "in use")
	s.build(tastes(9))
	for _, source := range []string{"cf", "ml", "mf"} {
		s.expectList(source, "u0", "a9")
		s.expectList(source, "u3", "b0")
	}
	s.expectList("alike", "a0", "a1 a2 a3 a4 a5 a6 a7 a8 a9")
	s.expect("get vectors item=a0", "bloom known: maybe")
	s.expect("get vectors item=a0", "v  [")
}

func TestBuildingOnNetworkStores(t *testing.T) {
	s := emptySite(t, keyed("next", "{method: next_episode, series: video.series, episode: video.episode}"),
		`history: {type: list, key: "h_{params.id}", build: history, tiers: [{store: cloud, ttl: 1h}, {store: redis, format: zset}]}`)
	s.save("stores.yaml", fmt.Sprintf(`
stores: {cloud: {type: memcached, servers: %q, timeout: 1m}, redis: {type: redis, servers: %q, timeout: 1m}}
defaults: {tiers: [cloud]}
events: {watch: {prepend: history}}`, testservers.For(t, testservers.Memcached).Address, testservers.For(t, testservers.Redis).Address))
	s.load("video", "key,series,episode\ne1,S,1\ne2,S,2\n")
	if notes := s.build(logOf("ann e1 01, bob e2 01")); !strings.Contains(notes, "cannot be listed") {
		t.Errorf("the notes are %s", notes)
	}
	s.expectList("next", "ann", "e2")
	s.expectList("history", "ann", "e1")
	s.build(logOf("ann e1 01, ann e2 02"))
	s.expectList("history", "ann", "e2 e1")
}
