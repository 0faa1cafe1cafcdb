package engine_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/engine"
)

// rowScenes has scenes that can be rows. A test adds the scene home.
const rowScenes = `
stores: {local: {size: 4MiB}}
params: {uid: text, genre: {type: text, default: news}, kid: flag, skip: list}
defaults: {tiers: [{store: local, ttl: 1m}, main], never: [takedown], only: [not video.adult]}
sources:
  takedown: {type: list, key: takedown}
  history: {type: list, key: "his_{params.uid}"}
  taste: {type: list, key: "taste_{params.uid}"}
  nickname: {type: text, key: "nick_{params.uid}"}
  hot: {type: list, key: hot}
  by_genre: {type: list, key: "in_{params.genre}"}
  video: {type: record, key: "v_{item.id}", fields: {adult: flag}}
experiments:
  layout: {by: params.uid, arms: {wide: 1}}
  order: {by: params.uid, arms: {plain: 1}}
  unused: {by: params.uid, arms: {a: 1}}
scenes:
  resume: {recall: [history], limit: 3}
  popular: {recall: [hot], never: [history, params.skip], limit: 3}
  hot_in: {recall: [by_genre], limit: 2}
  tried: {recall: [{from: hot, when: experiments.order == "plain"}], never: [history], limit: 1}
`

// rowData has the user 7, who has watched a and b. The item gone is taken down, and x is for adults.
func rowData() map[string][]byte {
	data := map[string][]byte{
		"takedown": list("gone"), "his_7": list("gone x a b"), "taste_7": list("sport drama news"), "nick_7": text("Ann"),
		"hot":      list("x gone a c b d e f g h i"),
		"in_sport": list("gone c s1 x s2 s3"), "in_drama": list("s1 d1"), "in_news": list("n1 n2 n3"),
	}
	for id := range strings.FieldsSeq("gone x a b c d e f g h i s1 s2 s3 d1 n1 n2 n3") {
		data["v_"+id] = record("adult", id == "x")
	}
	return data
}

func openRows(t *testing.T, home string) *site {
	t.Helper()
	return open(t, rowScenes+"  home: {"+home+"}", rowData())
}

// spellRows gives a page as "title: a b; title: c", with " | names" if it is degraded. It checks that the rows divide the items.
func spellRows(page *engine.Page) string {
	var rows, ids []string
	for _, row := range page.Rows {
		rows = append(rows, row.Title+": "+strings.Join(row.IDs, " "))
		ids = append(ids, row.IDs...)
	}
	if !slices.Equal(ids, page.IDs()) {
		return fmt.Sprintf("rows of %v, but the items %v", ids, page.IDs())
	}
	if page.Degraded != nil {
		return strings.Join(rows, "; ") + " | " + strings.Join(page.Degraded, " ")
	}
	return strings.Join(rows, "; ")
}

func (s *site) askRows(params ...string) string {
	page, err := s.page(params...)
	if err != nil {
		return "error: " + err.Error()
	}
	return spellRows(page)
}

func (s *site) expectRows(want string, params ...string) {
	s.t.Helper()
	if got := s.askRows(params...); got != want {
		s.t.Errorf("with %v the rows are %q, want %q", params, got, want)
	}
}

// expectRowsTwice asks with a cold cache and then with a warm one, since only a page that waits reads ahead.
func expectRowsTwice(t *testing.T, home, want string, params ...string) {
	t.Helper()
	s := openRows(t, "timeout: 1m, "+home)
	s.expectRows(want, params...)
	s.expectRows(want, params...)
}

func TestEachRowKeepsItsOwnNeverAndThatOfTheDefaults(t *testing.T) {
	expectRowsTwice(t, "rows: [resume, popular]", "resume: a b; popular: c d e", "uid=7")
	expectRowsTwice(t, "rows: [popular, resume]", "popular: c d e; resume: a b", "uid=7")
	expectRowsTwice(t, "rows: [popular, hot_in]", "popular: d e f; hot_in: c s1", "uid=7", "skip=c", "genre=sport")
}

func TestAnItemIsOnlyInItsFirstRowAndLaterRowsStillFillUp(t *testing.T) {
	expectRowsTwice(t, "rows: [popular, hot_in, popular]", "popular: c d e; hot_in: s1 s2; popular: f g h", "uid=7", "genre=sport")
}

func TestAnEmptyRowIsLeftOut(t *testing.T) {
	expectRowsTwice(t, "rows: [resume, popular]", "popular: a c b", "uid=new")
	expectRowsTwice(t, "rows: [resume, resume, hot_in]", "resume: a b; hot_in: n1 n2", "uid=7")
	expectRowsTwice(t, "rows: [resume]", "")
}

func TestOnlyAPageWithNoRowsIsShort(t *testing.T) {
	s := openRows(t, "timeout: 1m, rows: [resume]")
	s.expectRows("resume: a b", "uid=7")
	s.expectRows("", "uid=new")
	if short := s.metric("recod_short_pages_total", "home"); short != 1 {
		t.Errorf("%v pages count as short", short)
	}
}

func TestTheOptionsOfARow(t *testing.T) {
	for row, want := range map[string]string{
		`{scene: hot_in, limit: 1}`:                                                                              "hot_in: n1",
		`{scene: hot_in, limit: 5}`:                                                                              "hot_in: n1 n2 n3",
		`{scene: hot_in, when: params.kid}`:                                                                      "",
		`{scene: hot_in, when: len(history) > 0}`:                                                                "hot_in: n1 n2",
		`{scene: hot_in, params: {genre: first(taste)}}, hot_in`:                                                 "hot_in: c s1; hot_in: n1 n2",
		`{scene: hot_in, params: {genre: '""'}}`:                                                                 "hot_in: n1 n2",
		`{scene: popular, params: {skip: "take(hot, 6)"}}`:                                                       "popular: e f g",
		`{scene: hot_in, title: "{nickname}'s {params.genre}"}`:                                                  "Ann's news: n1 n2",
		`{scene: hot_in, params: {uid: '"8"'}, title: "For {nickname}"}`:                                         "For : n1 n2",
		`{scene: hot_in, each: taste, params: {genre: each.id}}`:                                                 "sport: c s1; drama: d1; news: n1 n2",
		`{scene: hot_in, each: params.skip, params: {genre: each.id}}`:                                           "",
		`{scene: hot_in, each: taste, params: {genre: each.id}, title: "{each.rank}. {params.genre}", limit: 1}`: "1. sport: c; 2. drama: s1; 3. news: n1",
	} {
		t.Run(row, func(t *testing.T) { expectRowsTwice(t, "rows: ["+row+"]", want, "uid=7") })
	}
}

func TestARowSaysWhichSceneAndElementItIsFor(t *testing.T) {
	s := openRows(t, `timeout: 1m, rows: [{scene: resume, title: Go on}, {scene: hot_in, each: "take(taste, 1)", params: {genre: each.id}, title: "Hot in {each.id}"}]`)
	page, err := s.page("uid=7")
	if err != nil {
		t.Fatal(err)
	}
	const want = "[{Key:resume Title:Go on IDs:[a b] Scene:resume} {Key:sport Title:Hot in sport IDs:[c s1] Scene:hot_in}]"
	if got := fmt.Sprintf("%+v", page.Rows); got != want {
		t.Errorf("the rows are %s", got)
	}
}

func TestTheLimitOfAPageOfRowsCountsAllItsItems(t *testing.T) {
	s := openRows(t, "timeout: 1m, limit: 4, rows: [resume, popular, hot_in]")
	for limit, want := range map[int]string{
		0:  "resume: a b; popular: c d",
		1:  "resume: a",
		2:  "resume: a b",
		50: "resume: a b; popular: c d e; hot_in: n1 n2",
	} {
		page, err := s.Recommend(t.Context(), engine.Request{Scene: "home", Params: map[string]any{"uid": 7}, Limit: limit})
		if err != nil {
			t.Fatal(err)
		}
		if got := spellRows(page); got != want {
			t.Errorf("with the limit %d the rows are %q, want %q", limit, got, want)
		}
	}
}

func TestALongEachIsCutAndLeavesRoomForTheOtherRows(t *testing.T) {
	const rules = `
params: {ids: list, id: text}
scenes:
  one: {recall: ['[params.id ?? "last"]']}
  home: {timeout: 1m, rows: [{scene: one, each: params.ids, params: {id: each.id}}, one]}`
	page, err := open(t, rules, nil).page("ids=" + strings.ReplaceAll(numbered("v", 500), " ", ","))
	if err != nil {
		t.Fatal(err)
	}
	if want := numbered("v", 99) + "last | one"; spell(page) != want {
		t.Errorf("the page is %q", spell(page))
	}
}

func TestAPageOfRowsReportsTheArmsOfThePageAndOfItsRows(t *testing.T) {
	s := openRows(t, `timeout: 1m, rows: [{scene: hot_in, when: experiments.layout == "wide"}, {scene: tried, on_error: degrade}]`)
	expectArms := func(uid, wantRows string) {
		t.Helper()
		page, err := s.page("uid=" + uid)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(page.Experiments); got != "map[layout:wide order:plain]" || spellRows(page) != wantRows {
			t.Errorf("the arms are %s, and the rows %q", got, spellRows(page))
		}
	}
	expectArms("7", "hot_in: n1 n2; tried: c")

	// If such pages did not count, an arm that loses its row would be judged only by the pages that went well.
	s.main.change(func() { s.main.failing = []string{"his_"} })
	expectArms("8", "hot_in: n1 n2 | history")
}

// randomRowSite returns rules with the scenes r0 to r4, a page of them, and their data. Each scene blocks params.above.
func randomRowSite(rng *rand.Rand) (rules string, data map[string][]byte) {
	const videos, lists = 30, 6
	data = map[string][]byte{}
	for i := range videos {
		data[fmt.Sprint("v_v", i)] = record("quality", float64(rng.IntN(4)), "tags", []string{fmt.Sprint("t", rng.IntN(4))})
	}
	rules = "params: {above: list}\nsources:\n"
	rules += `  video: {type: record, key: "v_{item.id}", fields: {quality: number, tags: list}}` + "\n"
	for i := range lists {
		entries := ""
		for _, video := range rng.Perm(videos)[:rng.IntN(16)] {
			entries += fmt.Sprintf("v%d:%d ", video, rng.IntN(5))
		}
		data[fmt.Sprint("l", i)] = list(entries)
		rules += fmt.Sprintf("  l%d: {type: list, key: l%[1]d}\n", i)
	}
	rules += "scenes:\n  home: {timeout: 1m, rows: [r0, r1, r2, r3, r4]}\n"
	for i := range 5 {
		steps := []string{randomStep(rng).yaml, "shuffle: {top: 4}", "score: item.score + random()", "score: item.scores.first"}
		rng.Shuffle(len(steps), func(a, b int) { steps[a], steps[b] = steps[b], steps[a] })
		l := rng.Perm(lists)
		rules += fmt.Sprintf("  r%d: {timeout: 1m, recall: [{from: l%d, name: first}, l%d], fallback: [l%d], never: [params.above, 'take(l%d, 2)'], "+
			"pins: [{from: l%d, positions: 2}], steps: [%s], fields: {f%[1]d: video.tags}, limit: %[8]d, paging: %v}\n",
			i, l[0], l[1], l[2], l[3], l[4], strings.Join(steps[:rng.IntN(4)], ", "), 2+rng.IntN(6), rng.IntN(2) == 0)
	}
	return rules, data
}

func TestARowIsWhatItsSceneGivesAloneWithoutTheItemsAbove(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for seed := range uint64(60) {
		rules, data := randomRowSite(rng)
		s := open(t, rules, data)
		ask := func(scene string, above []string) *engine.Page {
			page, err := s.Recommend(context.Background(), engine.Request{Scene: scene, Params: map[string]any{"above": above}, Seed: &seed})
			if err != nil {
				t.Fatal(err)
			}
			return page
		}
		cold := ask("home", nil)
		want := &engine.Page{}
		for i := range 5 {
			want.Items = append(want.Items, ask(fmt.Sprint("r", i), want.IDs()).Items...)
		}
		for _, got := range []*engine.Page{cold, ask("home", nil)} {
			if fmt.Sprint(got.Items) != fmt.Sprint(want.Items) || got.Next != "" {
				t.Fatalf("%s\ngives %v\nwant  %v", rules, got, want.Items)
			}
		}
	}
}

func TestARowThatLeavesARequiredParamEmptyIsLeftOut(t *testing.T) {
	rules := strings.Replace(rowScenes, "uid: text", "uid: {type: text, required: true}", 1)
	s := open(t, rules+`  home: {timeout: 1m, rows: [{scene: popular, params: {uid: '""'}}, hot_in]}`, rowData())
	s.expectRows("hot_in: n1 n2 | popular", "uid=7")
}
