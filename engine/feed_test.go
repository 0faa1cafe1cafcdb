package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/engine"
)

const feedSources = `
params: {uid: text, skip: list}
sources:
  a: {type: list, key: a}
  b: {type: list, key: b}
  c: {type: list, key: c}
  picks: {type: list, key: picks}
  video: {type: record, key: "v_{item.id}", fields: {tags: list, vec: vector}}
`

// feedSite has the lists a, b and c of 1 to 9, each of whose items has the tag of its list.
func feedSite(t *testing.T, scene string) *site {
	data := map[string][]byte{"picks": list("gone a5 b1 p")}
	for i, name := range []string{"a", "b", "c"} {
		data[name] = list(strings.TrimPrefix(numbered(name, 10), name+"0"))
		for n := range 10 {
			data[fmt.Sprint("v_", name, n)] = record("tags", []string{name}, "vec", []float64{0, 0, 1, 0, 0}[i:i+3])
		}
	}
	return open(t, feedSources+"scenes:\n  home: {timeout: 1m, "+scene+"}", data)
}

// pages returns a feed's first pages, with | between them, and … if there are more.
func (s *site) pages(most int, params map[string]any) string {
	s.t.Helper()
	var pages []string
	request := engine.Request{Scene: "home", Params: params, Seed: new(uint64(1))}
	for range most {
		page, err := s.Recommend(s.t.Context(), request)
		if err != nil {
			s.t.Fatal(err)
		}
		pages = append(pages, strings.Join(idsOf(page), " "))
		if page.Next == "" {
			return strings.Join(pages, " | ")
		}
		request.Cursor, request.Seed = page.Next, nil
	}
	return strings.Join(pages, " | ") + " …"
}

func idsOf(page *engine.Page) (ids []string) {
	for _, item := range page.Items {
		ids = append(ids, item.ID)
	}
	return ids
}

func TestFeeds(t *testing.T) {
	const abc = "recall: [{from: a, take: 3}, {from: b, take: 3}, {from: c, take: 2}], merge: sum, "
	for scene, want := range map[string]string{
		abc + "steps: [blend: {shares: {a: 1, b: 2}}]":                                                                                      "b1 a1 b2 b3 a2 a3 c1 c2",
		abc + "steps: [score: item.rank, blend: {shares: {a: 1, b: 1, c: 0}}]":                                                              "a3 b3 a2 b2 a1 b1 c2 c1",
		abc + "steps: [blend: {shares: {a: 1, b: 1, c: 0.4}}], paging: true, limit: 2":                                                      "a1 b1 | c1 a2 | b2 a3 | b3 c2",
		"recall: [picks], fallback: [a], steps: [blend: {shares: {picks: 1}}], limit: 6":                                                    "gone a5 b1 p a1 a2",
		abc + "steps: [spread: {by: video.tags, window: 3}], paging: true, limit: 1":                                                        "a1 | b1 | c1 | a2 …",
		abc + "steps: [diversify: {by: video.vec, window: 3}], paging: true, limit: 2":                                                      "a1 b1 | c1 a2 | b2 c2 | a3 b3",
		abc + "steps: [diversify: {by: video.tags, method: dpp, window: 2}], paging: true, limit: 3":                                        "a1 b1 a2 | b2 a3 b3 | c1 c2",
		abc + "steps: [cap: video.tags], paging: true, limit: 4":                                                                            "a1 b1 c1 | a2 b2 c2 | a3 b3",
		abc + "steps: [cap: {by: video.tags, max: 2, per: feed}], paging: true, limit: 4":                                                   "a1 a2 b1 b2 | c1 c2",
		"recall: [a, b], steps: [blend: {shares: {a: 3, b: 1}}], paging: true, limit: 4, pins: [{from: c, positions: [1, 2, 5, 6, 9, 10]}]": "c1 c2 a1 a2 | c3 c4 b1 a3 | c5 c6 a4 a5 | b2 a6 a7 a8 …",
		abc + "paging: {depth: 5}, limit: 3":                                                                                                "a1 a2 a3 | b1 b2 b3",
		"recall: [{from: a, take: 2}], fallback: [{from: b, take: 3}], paging: true, limit: 2":                                              "a1 a2 | b1 b2 | b3",

		"recall: [a], limit: 4, pins: [{from: picks, positions: [3, 1, 9]}]":                                           "gone a1 a5 a2",
		"recall: [a], limit: 6, only: [found(video)], pins: [{from: picks, positions: [1, 3, 4]}]":                     "a5 a1 b1 a2 a3 a4",
		"recall: [a], limit: 3, paging: true, never: ['take(picks, 1)'], pins: [{from: picks, positions: [2, 8]}]":     "a1 a5 a2 | a3 a4 a6 | a7 b1 a8 | a9",
		"recall: [{from: a, take: 2}], pins: [{from: b, positions: [2, 9]}, {from: c, positions: [1], when: 'false'}]": "a1 b1 a2 b2",
		"recall: [{from: a, take: 3}], limit: 2, paging: true, pins: [{from: b, positions: [50, 60]}]":                 "a1 a2 | a3 b1 | b2",
	} {
		if got := feedSite(t, scene).pages(4, nil); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", scene, got, want)
		}
	}
}

func TestRandomOrdersFollowTheSeedAndKeepTheShares(t *testing.T) {
	for step, sound := range map[string]func(ids []string) bool{
		"blend: {shares: {a: 2, b: 1}, random: true}": func(ids []string) bool { return strings.Count(strings.Join(ids[:6], ""), "a") == 4 },
		"shuffle: {top: 3}": func(ids []string) bool {
			return strings.Join(slices.Concat(slices.Sorted(slices.Values(ids[:3])), ids[3:5]), " ") == "a1 a2 a3 a4 a5"
		},
	} {
		s, firsts := feedSite(t, "recall: [a, b], merge: sum, steps: ["+step+"]"), map[string]int{}
		for seed := range uint64(600) {
			page, _ := s.Recommend(t.Context(), engine.Request{Scene: "home", Seed: &seed})
			again, _ := s.Recommend(t.Context(), engine.Request{Scene: "home", Seed: &seed})
			firsts[page.Items[0].ID]++
			if !sound(idsOf(page)) || !slices.Equal(idsOf(page), idsOf(again)) {
				t.Fatalf("%s gives %v, and then %v", step, idsOf(page), idsOf(again))
			}
		}
		for id, n := range firsts {
			if n < 100 || len(firsts) < 2 {
				t.Errorf("with %s, %s is first %d times of 600", step, id, n)
			}
		}
	}
}

func TestPagesMakeUpTheFeedThatOnePageWould(t *testing.T) {
	for _, steps := range []string{"shuffle: {top: 9}", "blend: {shares: {a: 4, b: 2, c: 1}, random: true}, cap: {by: video.tags, max: 6, per: feed}"} {
		scene := "recall: [a, b, c], paging: true, pins: [{from: picks, positions: [3, 4]}], steps: [" + steps + "], limit: "
		whole := feedSite(t, scene+"50").pages(1, nil)
		if paged := feedSite(t, scene+"2").pages(50, nil); strings.TrimSuffix(strings.ReplaceAll(paged, "| ", ""), " ") != whole {
			t.Errorf("%s\ngives %s\nand   %s", steps, whole, paged)
		}
	}
}

func TestAFeedOutlivesAnOutage(t *testing.T) {
	data := map[string][]byte{"a": list("a1 a2 b1 a3 b2 c1"), "b": list("x"), "on": flag()}
	s := open(t, `
sources:
  a: {type: list, key: a, tiers: [main]}
  b: {type: list, key: b}
  enabled: {type: flag, key: "on", tiers: [main]}
scenes:
  home:
    timeout: 1m
    recall: [a, {from: b, weight: 0.5, when: not found(enabled) or failed(a)}]
    steps: [{cap: {by: "item.id[0:1]", per: feed}, when: enabled}]
    pins: [{from: '["p", "q"]', positions: [5, 9]}]
    paging: true`, data)
	var pages []string
	request := engine.Request{Scene: "home"}
	for turn, failing := range [][]string{nil, {"on"}, {"a"}, nil} {
		s.main.change(func() { s.main.failing = failing })
		request.Limit = []int{1, 1, 2, 9}[turn]
		page, _ := s.Recommend(t.Context(), request)
		pages, request.Cursor = append(pages, strings.Join(idsOf(page), " ")), page.Next
	}
	if got := strings.Join(pages, " | "); got != "a1 | a2 | x | b1 p c1 q" {
		t.Errorf("got %s", got)
	}
}

func TestCursorsThatAreRefused(t *testing.T) {
	s := feedSite(t, "recall: [a], limit: 2, paging: true}\n  other: {recall: [a], paging: true}\n  plain: {recall: [a]")
	first, _ := s.page("uid=7")
	uid := map[string]any{"uid": "7"}
	for want, request := range map[string]engine.Request{
		"damaged":         {Scene: "home", Params: uid, Cursor: first.Next[1:]},
		"another scene":   {Scene: "other", Params: uid, Cursor: first.Next},
		"does not page":   {Scene: "plain", Params: uid, Cursor: first.Next},
		"send them again": {Scene: "home", Cursor: first.Next},
	} {
		if _, err := s.Recommend(t.Context(), request); !errors.Is(err, engine.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRows(t *testing.T) {
	data := map[string][]byte{"a": list("1 2 3 4 5 6 7"), "picks": list("8")}
	for id, tags := range []string{1: "x y", 2: "y", 3: "z x", 4: "", 5: "x", 6: "y z", 7: "w", 8: "y"} {
		data[fmt.Sprint("v_", id)] = record("tags", append([]string{}, strings.Fields(tags)...))
	}
	for rows, want := range map[string]string{
		"video.tags": "[{x x [1 3 5] } {y y [8 2 6] } {w w [7] } { More [4] }] 2 y",
		`{by: video.tags, min: 2, max: 2, rest: Else, title: '"All " + item.row + item.id'}`: "[{x All x1 [1 3] } {y All y8 [8 2] } { Else [4 5 6 7] }] 2 y",
		"item.source": "[{a a [1 2 3 4 5 6 7] } {picks picks [8] }] 2 picks",
	} {
		page, err := open(t, feedSources+`
scenes:
  home: {timeout: 1m, recall: [a], pins: [{from: picks, positions: 2}], fields: {at: item.rank, row: item.row}, rows: `+rows+"}", data).page()
		if got := fmt.Sprint(page.Rows, page.Items[1].Fields["at"], " ", page.Items[1].Fields["row"]); err != nil || got != want {
			t.Errorf("%s\ngot  %s\nwant %s", rows, got, want)
		}
	}
}

func TestExperiments(t *testing.T) {
	s := open(t, `
params: {uid: text}
sources:
  account: {type: text, key: "acc_{params.uid}"}
  a: {type: list, key: a}
experiments:
  freshness: {by: account ?? params.uid, arms: {control: 1, off: 0, fresh: 1}}
  unused: {by: params.uid, arms: {x: 1}}
scenes:
  home: {timeout: 1m, recall: [{from: a, when: experiments.freshness == "fresh"}]}`, map[string][]byte{"a": list("a")})
	s.main.change(func() { s.main.failing = []string{"acc_broken"} })
	// The arms are those that docs/experiments.md gives by sha256sum.
	for uid, want := range map[string]string{"": "[] map[]", "9": "[] map[freshness:control]", "46": "[a] map[freshness:fresh]", "broken": "[] map[]"} {
		if page, err := s.page("uid=" + uid); err != nil || fmt.Sprint(idsOf(page), page.Experiments) != want {
			t.Errorf("%q gets %+v, %v", uid, page, err)
		}
	}
}
