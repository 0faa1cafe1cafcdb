package engine_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine"
)

const shelf = `
params: {ids: list, on: flag, n: {type: number, default: 2}}
sources:
  one: {type: list, key: one}
  two: {type: list, key: two}
  seen: {type: list, key: seen}
  like: {type: list, each: seen, key: "like_{each.id}", weight: each.score, when: each.rank < 3}
  video:
    type: record
    key: "v_{item.id}"
    fields: {genre: text, tags: list, quality: {type: number, default: 0.5}}
  reason: {type: record, key: "v_{item.because}", fields: {genre: text}}
  good: {value: video.quality > 0.6}
steps:
  tidy: [{cap: video.genre}, {use: best}]
  best: [{sort: video.quality}]
scenes:
  home:
    timeout: 1m
`

func openShelf(t *testing.T, scene string) *site {
	return open(t, shelf+"    "+strings.ReplaceAll(scene, "; ", "\n    "), map[string][]byte{
		"one": list("a:4 b:3 c:2 d:1"), "two": list("d:8 e:7 f:6 g:5"), "seen": list("a:2 e:1 f:1"),
		"like_a": list("x:1 y:1"), "like_e": list("y:3 z:1"), "like_f": list("unwanted:99"),
		"v_a": record("genre", "drama", "quality", 0.1, "tags", []string{"p", "q"}),
		"v_b": record("genre", "drama", "quality", 0.9, "tags", []string{"q"}),
		"v_c": record("genre", "news", "quality", 0.7, "tags", []string{"r"}),
		"v_d": record("genre", "news", "quality", 0.3, "tags", []string{"p"}),
		"v_e": record("genre", "sport", "quality", 0.8),
	})
}

func TestScenes(t *testing.T) {
	for scene, want := range map[string]string{
		"recall: [one, two]": "d a b e c f g",
		"recall: [{from: one, weight: params.n}, {from: two, take: 2}]; merge: sum": "d a e b c",
		"recall: [like]; merge: sum":                          "y x z",
		"recall: [one]; never: [seen, '\"c\"']":               "b d",
		"recall: [one]; fallback: [two]; only: [good]":        "b c e",
		"recall: [one]; fallback: [two]; limit: 5":            "a b c d e",
		"recall: [{from: one, weight: 1 / 0}, two]; limit: 1": "d | one",

		"recall: [one]; steps: [{score: video.quality}, {filter: item.rank % 2 == 1}]": "b d",
		"recall: [one]; steps: [{sort: video.genre}]":                                  "c d a b",
		"recall: [one]; steps: [{sort: {by: video.genre, order: asc}}]":                "a b c d",
		"recall: [one]; steps: [{sort: video.quality}, {sort: video.genre}]":           "c d b a",
		"recall: [one]; steps: [{sort: 'good ? 1 : nil'}]":                             "b c a d",
		"recall: [one]; steps: [{limit: 3}, {sort: video.quality}]":                    "b c a",
		"recall: [one]; steps: [{use: tidy}]":                                          "c a",
		"recall: [one]; steps: [{use: tidy, when: params.on}]":                         "a b c d",
		"recall: [one]; steps: [{cap: video.tags}]":                                    "a c",
		"recall: [two]; steps: [{cap: video.genre}]":                                   "d e f g", // empty text is no value
		"recall: [one]; steps: [{cap: {by: good, max: 1}}]":                            "a b",
		"recall: [one]; steps: [{spread: {by: video.tags, window: 2}}]":                "a c b d",
		"recall: [one, two]; steps: [{filter: len(item.sources) > 1}]":                 "d",
		"recall: [one, two]; steps: [{score: item.scores.two}]; limit: 5":              "d e f g a",

		"recall: [one]; steps: [{set: {x: video.quality * 2, y: item.x > 1}}, {filter: item.y}]": "b c",
		"recall: [one]; steps: [{set: {x: 1}, when: params.on}, {filter: item.x == nil}]":        "a b c d",
		"recall: [one]; steps: [{name: parity, filter: 1 % (item.rank - 2) >= 0}]":               "a c d | parity",
		"recall: [one]; steps: [{score: log(video.quality - 0.2)}]":                              "b c d | score",
		"recall: [one]; only: ['[true][item.rank - 1]']":                                         "a | only",

		// The fallback counts what is on the page.
		"recall: [{from: one, take: 3}]; fallback: [two]; steps: [{cap: video.genre}]":                     "a c e f g",
		"recall: [{from: one, take: 3}]; fallback: [two]; steps: [{spread: {by: video.genre, window: 3}}]": "a c b e d f g",
	} {
		t.Run(scene, func(t *testing.T) {
			s := openShelf(t, scene)
			s.expect(want)
			s.expect(want) // now from the cache
		})
	}
}

func TestAPageAsJSON(t *testing.T) {
	s := openShelf(t, "recall: [{from: like, take: 1}, {from: params.ids, name: mine}]; fallback: [two]; merge: sum; limit: 3; "+
		"fields: {rank: item.rank, why: reason.genre, tags: video.tags, at: now(), bad: 1 / 0, worse: 1 % 0, both: '{\"n\": params.n}'}")
	page, err := s.Recommend(t.Context(), engine.Request{
		Scene: "home", Params: map[string]any{"ids": []string{"a"}, "n": 3}, Seed: new(uint64(9)),
		Now: time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC),
	})
	if err != nil {
		t.Fatal(err)
	}
	s.ask("ids=some,other,request") // which reuses the memory that the page was made in
	page.Rules = "digest"
	page.ID = "unique"
	got, err := json.Marshal(page)
	const same = `"at":"2026-01-31T00:00:00Z","bad":null,"both":{"n":3},`
	want := `{"items":[` +
		`{"id":"y","score":5,"source":"like","fields":{` + same + `"rank":1,"tags":[],"why":"sport","worse":null}},` +
		`{"id":"a","score":1,"source":"mine","fields":{` + same + `"rank":2,"tags":["p","q"],"why":"","worse":null}},` +
		`{"id":"d","score":8,"source":"two","fields":{` + same + `"rank":3,"tags":["p"],"why":"","worse":null}}` +
		`],"degraded":["fields.worse"],"seed":9,"rules":"digest","id":"unique"}`
	if string(got) != want {
		t.Errorf("got  %s (%v)\nwant %s", got, err, want)
	}
}

func TestTheSeedFixesThePage(t *testing.T) {
	s := openShelf(t, "recall: ['sample(concat(one, two), 5)']; steps: [{score: random()}]")
	pages := map[string]bool{}
	for range 20 {
		first, err := s.Recommend(t.Context(), engine.Request{Scene: "home"})
		if err != nil {
			t.Fatal(err)
		}
		again, _ := s.Recommend(t.Context(), engine.Request{Scene: "home", Seed: &first.Seed})
		a, _ := json.Marshal(first.Items)
		if b, _ := json.Marshal(again.Items); string(a) != string(b) {
			t.Errorf("seed %d gave %s and then %s", first.Seed, a, b)
		}
		pages[string(a)] = true
	}
	if len(pages) < 15 {
		t.Errorf("20 requests with no seed gave only %d pages", len(pages))
	}
}

func TestBadRequests(t *testing.T) {
	s := open(t, `
params: {uid: {type: text, required: true}, n: number, on: flag, ids: list}
scenes: {home: {recall: [params.ids]}}`, nil)
	for want, params := range map[string]map[string]any{
		"param uid is required":                     {"uid": ""},
		`unknown param "usid": did you mean "uid"?`: {"usid": "7"},
		`param n: "NaN" is not a number`:            {"uid": 7, "n": "NaN"},
		`param on: "maybe" is not true or false`:    {"uid": 7, "on": "maybe"},
		"param uid: it takes one value":             {"uid": []string{"7", "8"}},
		"param uid: it is not UTF-8":                {"uid": "\xff"},
		"the limit is 4096":                         {"uid": strings.Repeat("x", 4097)},
		"limit of 10000 ids":                        {"uid": 7, "ids": strings.Repeat("a,", 10_000) + "a"},
		"param ids: it takes a list of ids":         {"uid": 7, "ids": []any{map[string]any{}}},
	} {
		_, err := s.Recommend(t.Context(), engine.Request{Scene: "home", Params: params})
		if !errors.Is(err, engine.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
	if _, err := s.Recommend(t.Context(), engine.Request{Scene: "hom"}); !errors.Is(err, engine.ErrUnknownScene) {
		t.Errorf("for an unknown scene the error is %v", err)
	}
	s.expect("a 007", "uid="+strings.Repeat("x", 4096), "ids=a, 007,,"+strings.Repeat("a,", 9996)+"a", "_cachebuster=1")
	if short, timed := s.metric("recod_short_pages_total", "home"), s.metric("recod_request_duration_seconds", "home"); short != 1 || timed != 1 {
		t.Errorf("%v pages are counted as short, and %v were timed", short, timed)
	}
}
