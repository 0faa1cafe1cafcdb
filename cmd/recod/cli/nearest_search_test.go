package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/recod/recod/engine"
)

type shelvedVideo struct {
	id     string
	shelf  int
	vector []float64
}

// loadShelves loads videos with random vectors, a hundredth of them on each shelf. Every seventh has no vector.
func (s *site) loadShelves(random *rand.Rand, count int) (withVectors []shelvedVideo) {
	s.load("video", "key,shelf,serial,tags,vector\n"+linesOf(count, func(i int) string {
		v := shelvedVideo{id: fmt.Sprint("v", i), shelf: i % 100}
		if i%7 == 0 {
			return fmt.Sprintf("%s,%d,%d,t%[2]d,", v.id, v.shelf, i)
		}
		v.vector = randomVector(random)
		withVectors = append(withVectors, v)
		return fmt.Sprintf("%s,%d,%d,t%[2]d,%[4]q", v.id, v.shelf, i, vectorText(v.vector))
	}))
	return withVectors
}

func randomVector(random *rand.Rand) []float64 {
	vector := make([]float64, 16)
	for i := range vector {
		vector[i] = random.NormFloat64()
	}
	return vector
}

func vectorText(vector []float64) string { return strings.ReplaceAll(fmt.Sprint(vector), " ", ",") }

// bestOf returns the ids of the ten videos that score highest.
func bestOf(videos []shelvedVideo, score func(vector []float64) float64) string {
	slices.SortFunc(videos, func(a, b shelvedVideo) int { return cmp.Compare(score(b.vector), score(a.vector)) })
	var ids []string
	for _, v := range videos[:10] {
		ids = append(ids, v.id)
	}
	return strings.Join(ids, " ")
}

const shelfRules = `
params: {near: vector, shelf: number, tag: text, skip: list}
sources:
  video: {type: record, key: "v_{item.id}", fields: {shelf: number, serial: number, tags: list, vector: vector}}
  by_shelf: {nearest: video.vector, to: params.near, take: 10, where: video.shelf == params.shelf}
  by_tag: {nearest: video.vector, to: params.near, take: 10, by: dot, where: params.tag in video.tags}
  by_serial: {nearest: video.vector, to: params.near, take: 10, by: dot, where: int(video.serial) % 100 == params.shelf}
  unseen: {nearest: video.vector, to: params.near, take: 10, where: video.shelf == params.shelf and item.id not in params.skip}
  sampled: {nearest: video.vector, to: params.near, take: 1000, where: video.shelf == 1 and random() < 0.5}
scenes:
  by_shelf: {timeout: 1m, recall: [by_shelf]}
  by_tag: {timeout: 1m, recall: [by_tag]}
  by_serial: {timeout: 1m, recall: [by_serial]}
  unseen: {timeout: 1m, recall: [unseen]}
  sampled: {timeout: 1m, recall: [sampled], limit: 100}
`

func TestWhereGivesTheTrueBestOfOneItemInAHundred(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := siteWith(t, shelfRules)
	all := s.loadShelves(random, 6000)
	d := s.serve()
	for range 20 {
		near := randomVector(random)
		shelf := random.IntN(100)
		params := fmt.Sprintf("?near=%s&shelf=%d&tag=t%[2]d", vectorText(near), shelf)
		dot := func(vector []float64) float64 { return floats.Dot(vector, near) }
		cosine := func(vector []float64) float64 { return dot(vector) / floats.Norm(vector, 2) }
		allowed := slices.DeleteFunc(slices.Clone(all), func(v shelvedVideo) bool { return v.shelf != shelf })

		d.expectPage("by_tag"+params, bestOf(allowed, dot))
		d.expectPage("by_serial"+params, bestOf(allowed, dot))
		d.expectPage("by_shelf"+params, bestOf(allowed, cosine))
		params += "&skip=" + allowed[0].id + "," + allowed[1].id
		d.expectPage("unseen"+params, bestOf(allowed[2:], cosine))
	}
	// The 51 videos of the shelf have equal fields, and each must still have a draw of its own.
	sampled := strings.Fields(d.page("sampled?_seed=1&near=" + vectorText(randomVector(random))))
	if len(sampled) < 10 || len(sampled) > 41 {
		t.Errorf("half of a shelf is %d videos", len(sampled))
	}
}

func TestASearchIsNearAVectorAnIDOrTheMeanOfIDs(t *testing.T) {
	s := siteWith(t, `
params: {id: text, ids: list, near: vector}
sources:
  video: {type: record, key: "v_{item.id}", fields: {title: text, vector: vector}}
  taste: {type: record, key: "t_{params.id}", fields: {vector: vector}}
  given: {nearest: video.vector, to: params.near}
  stored: {nearest: video.vector, to: taste.vector, by: dot}
  one: {nearest: video.vector, to: params.id}
  mean: {nearest: video.vector, to: params.ids, take: 1}
scenes:
  given: {timeout: 1m, recall: [given]}
  stored: {timeout: 1m, recall: [stored], merge: sum}
  one: {timeout: 1m, recall: [one]}
  mean: {timeout: 1m, recall: [mean]}`)
	s.load("video", threeVideos)
	s.load("video", "key,title\nbare,No vector\n")
	s.load("taste", "key,vector\nann,\"[2,1]\"\n")
	s.expectList("stored", "ann", "b:3 a:2.1 c:1")
	d := s.serve()
	for request, want := range map[string]string{
		"given?near=0,1":         "c b a",
		"given?near=[1,0]":       "a b c",
		"given?near=0,0":         "",
		"given":                  "",
		"stored?id=nobody":       "",
		"one?id=c":               "c b a",
		"one?id=bare":            "",
		"one?id=unknown":         "",
		"mean?ids=a,c":           "b",
		"mean?ids=bare,a,nobody": "a",
	} {
		d.expectPage(request, want)
	}
	_, _, text := d.fetch("POST", d.public+"/v1/recommend/given", `{"near": [0, 1.5]}`, "Content-Type", "application/json")
	if idsIn(text) != "c b a" {
		t.Errorf("a vector in a body gives %s", text)
	}
	d.expectInPage("given?near=1,NaN", "which is not a number")
	s.expect("query given near=1,2,3 --explain", "the vector to search for has 3 numbers, and the stored vectors have 2")
}

func TestASearchThatRunsOutOfTimeIsLeftOutOfThePage(t *testing.T) {
	s := siteWith(t, `
params: {near: vector, text: text}
sources:
  video: {type: record, key: "v_{item.id}", fields: {shelf: number, serial: number, tags: list, vector: vector}}
  slow: {nearest: video.vector, to: params.near, where: 'lower(params.text + item.id) == "x"'}
  fixed: {value: '["a"]'}
scenes:
  home: {timeout: 5ms, recall: [fixed, slow], merge: sum}`)
	random := rand.New(rand.NewPCG(1, 2))
	s.loadShelves(random, 6000)
	_, stdout, stderr := s.run("", "query", "home", "near="+vectorText(randomVector(random)), "text="+strings.Repeat("É", 2000), "--json")
	var page engine.Page
	err := json.Unmarshal([]byte(stdout), &page)
	if err != nil || !slices.Equal(page.Degraded, []string{"slow"}) || idsIn(stdout) != "a" {
		t.Errorf("the page is %s%s", stdout, stderr)
	}
}

func TestASearchFailsRatherThanIgnoreAListThatWhereNeeds(t *testing.T) {
	s := siteWith(t, `
params: {uid: text}
sources:
  video: {type: record, key: "v_{item.id}", fields: {vector: vector}}
  history: {type: list, key: "h_{params.uid}"}
  near: {nearest: video.vector, to: "[1, 0]", take: 1, where: item.id not in history}
scenes:
  home: {recall: [near]}
tests:
  with the history:
    scene: home
    params: {uid: ann}
    data: &data
      video: {a: {vector: [1, 0]}, b: {vector: [1, 1]}}
      history: {ann: [a]}
    expect: {ids: [b]}
  for a visitor: {scene: home, data: *data, expect: {ids: [a]}}
  without it: {scene: home, params: {uid: ann}, data: *data, failing: [history], expect: {ids: [], degraded: [history, near]}}
`)
	s.expect("test", "3 passed, 0 failed")
}

func TestRuleTestsSearchTheirOwnData(t *testing.T) {
	s := siteWith(t, nearRules+`
tests:
  adult videos are left out:
    scene: home
    params: {near: [0, 1]}
    data:
      video: {a: {vector: [1, 0]}, b: {vector: [1, 1]}, c: {vector: [0, 1], adult: true}}
    expect: {ids: [b, a]}
  another test has another index:
    scene: home
    data:
      video: {x: {vector: [1, 0]}, y: {vector: [1, 1]}}
      rights: {x: {expired: true}}
    expect: {ids: [y]}
  an outage of the videos:
    scene: home
    data:
      video: {x: {vector: [1, 0]}}
    failing: [video]
    expect: {ids: [], degraded: [near]}
`)
	s.load("video", threeVideos)
	s.expect("test", "3 passed, 0 failed")
}

const alsNearRules = `
params: {uid: text}
sources:
  history: {type: list, key: "h_{params.uid}", build: history}
  factors: {type: record, key: "f_{item.id}", fields: {vector: vector}, build: {method: als_vectors, factors: 2, lambda: 1}}
  near: {nearest: factors.vector, to: "take(history, 1)", take: 4, refresh: 40ms}
events: {watch: [prepend: history]}
scenes:
  home: {timeout: 1m, recall: [near], never: [history]}
`

// twoCamps returns a log in which each user watches three of the four films of one camp.
func twoCamps(camps ...string) string {
	return "user,item,time\n" + linesOf(40*3, func(i int) string {
		user, watch := i/3, i%3
		return fmt.Sprintf("u%d,%s%d,2024-01-0%d", user, camps[user%2], (user/2+watch)%4, 1+watch)
	})
}

func (d *daemon) sortedPage(scene string) string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(d.page(scene))), " ")
}

func TestAWatchMovesAUsersNeighboursAtOnce(t *testing.T) {
	s := siteWith(t, alsNearRules)
	s.build(twoCamps("war", "love"))
	d := s.serve()
	d.expectPage("home?uid=ann", "")
	for _, step := range []struct{ watched, want string }{{"war0", "war1 war2 war3"}, {"love2", "love0 love1 love3"}} {
		d.sendEvent("watch", fmt.Sprintf(`{"uid": "ann", "item": %q}`, step.watched))
		if got := d.sortedPage("home?uid=ann"); got != step.want {
			t.Errorf("after %s the page is %q, want %q", step.watched, got, step.want)
		}
	}
}

func TestAnIndexFollowsABuildOfOtherItemsAndAnotherLength(t *testing.T) {
	s := siteWith(t, alsNearRules)
	s.build(twoCamps("war", "love"))
	s.load("history", "key,item\nann,war0\nbob,space0\n")
	d := s.serve()
	s.save("site.yaml", strings.Replace(alsNearRules, "factors: 2", "factors: 3", 1))
	s.build(twoCamps("space", "love"))
	d.eventually("the new films", func() bool { return d.sortedPage("home?uid=bob") == "space1 space2 space3" })
	d.eventually("the old films to go", func() bool { return d.page("home?uid=ann") == "" })
}

func TestEvalSearchesTheVectorsThatItBuilds(t *testing.T) {
	s := siteWith(t, alsNearRules)
	// Five watches each, so that the last is held out. It is the one film of the camp that the user has not seen.
	log := "user,item,time\n" + linesOf(40*5, func(i int) string {
		user, watch := i/5, i%5
		return fmt.Sprintf("u%d,camp%d-%d,2024-01-0%d", user, user%2, (user/2+watch)%5, 1+watch)
	})
	s.save("site.yaml", strings.Replace(alsNearRules, "take: 4", "take: 5", 1))
	fifth, _ := s.evalFifth(log, "--top", "1")
	replayed, _ := s.eval(log, "--top", "1")
	for _, r := range []evalReport{fifth, replayed} {
		if hits := rowOf(t, r.Rows, "home").HitRate.Value; hits != 1 {
			t.Errorf("the hit rate of the split %s is %v", r.Split, hits)
		}
	}
}
