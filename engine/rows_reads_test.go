package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/memory"
)

// browseRules have no cache, so that a key that is wanted twice would be read twice.
const browseRules = `
stores: {local: {size: 4MiB}}
params: {uid: text, genre: text, vid: text}
defaults: {tiers: [main], never: [takedown], only: [not video.adult]}
sources:
  takedown: {type: list, key: takedown}
  account: {type: text, key: "account_{params.uid}"}
  history: {type: list, key: "his_{account}"}
  taste: {type: list, key: "taste_{account}"}
  similar: {type: list, each: "take(history, 2)", key: "sim_{each.id}"}
  related: {type: list, key: "rel_{params.vid}"}
  by_genre: {type: list, key: "in_{params.genre}"}
  fresh: {type: list, key: fresh}
  hot: {type: list, key: hot}
  video: {type: record, key: "v_{item.id}", fields: {adult: flag, author: text}}
  author: {type: record, key: "a_{video.author}", fields: {name: text}}
scenes:
  resume: {timeout: 1s, recall: [history], limit: 2}
  for_you: {timeout: 1s, recall: [similar], fallback: [hot], never: [history], limit: 3}
  because: {timeout: 1s, recall: [related], never: [history], fields: {by: author.name}, limit: 2}
  new: {timeout: 1s, recall: [fresh], fallback: [hot], limit: 2}
  hot_in: {timeout: 1s, recall: [by_genre], fallback: [hot], limit: 2}
`

var browseRows = []string{
	"resume",
	"for_you",
	`{scene: because, each: "take(history, 1)", params: {vid: each.id}}`,
	"new",
	`{scene: hot_in, each: "take(taste, 2)", params: {genre: each.id}}`,
}

const browsePage = "resume: w1 w2; for_you: s1 s2 s3; w1: r1 r2; new: f1 h1; sport: p1 h2; drama: d1 d2"

func browseData() map[string][]byte {
	data := map[string][]byte{
		"takedown": list(""), "account_7": text("u7"), "his_u7": list("w1 w2"), "taste_u7": list("sport drama"),
		"sim_w1": list("s1:3 s2:2 w2"), "sim_w2": list("s3"), "rel_w1": list("s1 r1 r2"), "fresh": list("f1 s2"),
		"in_sport": list("p1 r1"), "in_drama": list("d1 d2"), "hot": list("h1 h2 h3 h4"),
	}
	for id := range strings.FieldsSeq("w1 w2 s1 s2 s3 r1 r2 f1 p1 d1 d2 h1 h2 h3 h4") {
		data["v_"+id] = record("adult", false, "author", "of_"+id[:1])
	}
	return data
}

func homeOf(rules string, rows ...string) string {
	return rules + "  home: {timeout: 1s, rows: [" + strings.Join(rows, ", ") + "]}"
}

// waves asks for a cold page, and returns it with the number of times that it waited for the store. No key may be read twice.
func waves(t *testing.T, rules string, data map[string][]byte, scene string) (count int, page string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		const delay = 10 * ms
		s := open(t, rules, data)
		s.main.change(func() { s.main.delay = delay })
		start := time.Now()
		answer, err := s.Recommend(t.Context(), engine.Request{Scene: scene, Params: map[string]any{"uid": 7}})
		if err != nil {
			t.Fatal(err)
		}
		count = int(time.Since(start) / delay)
		page = spell(answer)
		if scene != "home" {
			return
		}
		page = spellRows(answer)
		s.main.change(func() {
			keys := slices.Sorted(strings.FieldsSeq(strings.Join(s.main.batches, " ")))
			if len(slices.Compact(slices.Clone(keys))) != len(keys) {
				t.Errorf("a key is read twice: %q", s.main.batches)
			}
		})
	})
	return count, page
}

func TestAColdPageOfRowsMakesNoMoreWavesOfReadsThanItsDeepestRow(t *testing.T) {
	var alone []int
	for _, row := range browseRows {
		count, _ := waves(t, homeOf(browseRules, row), browseData(), "home")
		alone = append(alone, count)
	}
	if want := []int{3, 4, 5, 2, 4}; !slices.Equal(alone, want) {
		t.Errorf("the rows alone make %v waves, want %v", alone, want)
	}
	count, page := waves(t, homeOf(browseRules, browseRows...), browseData(), "home")
	if count != slices.Max(alone) || page != browsePage {
		t.Errorf("the page makes %d waves, and is %q", count, page)
	}
	for first := range browseRows {
		rows := slices.Concat(browseRows[first:], browseRows[:first])
		if count, _ := waves(t, homeOf(browseRules, rows...), browseData(), "home"); count != slices.Max(alone) {
			t.Errorf("the rows %q make %d waves", rows, count)
		}
	}
}

func TestARowThatTheRowsAboveLeaveShortWaitsNoLongerForItsFallback(t *testing.T) {
	const rules = `
params: {uid: text}
sources:
  fresh: {type: list, key: fresh}
  hot: {type: list, key: hot}
  video: {type: record, key: "v_{item.id}", fields: {adult: flag}}
scenes:
  picks: {recall: ['["f1"]']}
  latest: {recall: [{from: fresh, take: 1}]}
  new: {timeout: 1s, recall: [fresh], fallback: [hot], only: [not video.adult], limit: 2}
`
	alone, _ := waves(t, homeOf(rules, "new"), browseData(), "new")
	for _, above := range []string{"picks", "latest"} {
		count, page := waves(t, homeOf(rules, above, "new"), browseData(), "home")
		if count != alone || page != above+": f1; new: s2 h1" {
			t.Errorf("below %s the row makes %d waves, and alone %d. The page is %q", above, count, alone, page)
		}
	}
}

func TestAWarmPageOfRowsReadsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, homeOf(strings.Replace(browseRules, "[main]", "[{store: local, ttl: 1m}, main]", 1), browseRows...), browseData())
		s.expectRows(browsePage, "uid=7")
		synctest.Wait()
		s.main.change(func() { s.main.batches = nil })
		s.expectRows(browsePage, "uid=7")
		s.main.expect(t)
	})
}

// slowRows has rows that each need a key of the store other.
const slowRows = `
sources:
  one: {type: list, key: one, tiers: [other]}
  two: {type: list, key: two, tiers: [other]}
  fresh: {type: list, key: fresh}
  hot: {type: list, key: hot}
  later: {type: list, key: "after_{first(fresh)}"}
  video: {type: record, key: "v_{item.id}", fields: {author: text}, tiers: [other]}
scenes:
  first: {timeout: 1h, recall: [one], fallback: [hot], limit: 1}
  second: {timeout: 1ms, recall: [two], fallback: [hot], limit: 1}
  titled: {recall: [fresh], fields: {by: video.author}, limit: 1}
  quick: {recall: [later], limit: 1}
  guarded: {recall: [later], fallback: [hot], only: ['item.id == "h1" or video.author != ""'], limit: 1}
  spare: {recall: [], fallback: [one], limit: 1}
  spare_titled: {recall: [fresh], fallback: [hot], fields: {by: video.author}, limit: 1}
`

func TestThePagesTimeoutIsTheOnlyDeadlineOfItsRows(t *testing.T) {
	data := browseData()
	data["one"] = list("o1")
	data["two"] = list("t1")
	data["after_f1"] = list("f1")
	for _, c := range []struct {
		rows        string
		delay, took time.Duration
		want        string
	}{
		{"first, second", 500 * ms, 500 * ms, "o1 t1"},
		{"first, second, first", time.Hour, 600 * ms, "h1 h2 h3 | one two"},
		{"titled, first, second", time.Hour, 900 * ms, "f1 h1 h2 | one two video"},
		// Reading ahead must not give up sooner than the row would have.
		{"quick, spare", 700 * ms, 700 * ms, "f1 o1"},
		{"quick, spare_titled", 850 * ms, 850 * ms, "f1 s2"},
		// The second row begins the read that the first row waits for. That must not cost the first row its fallback.
		{"guarded, titled", time.Hour, 900 * ms, "h1 f1 | video"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := open(t, homeOf(slowRows, c.rows), data)
			s.main.change(func() { s.main.delay = time.Nanosecond })
			s.other.change(func() { s.other.delay = c.delay })
			s.expectAfter(c.took, c.want)
		})
	}
}

func TestAPageOfRowsEndsWithItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, homeOf(slowRows, "{scene: first, on_error: degrade}, second"), browseData())
		s.other.change(func() { s.other.delay = time.Hour })
		hurried, stop := context.WithTimeout(t.Context(), 100*ms)
		defer stop()
		start := time.Now()
		page, err := s.Recommend(hurried, engine.Request{Scene: "home"})
		if err != nil || spell(page) != "h1 h2 | one two" || time.Since(start) != 60*ms {
			t.Errorf("after %v: %+v, %v", time.Since(start), page, err)
		}

		canceled, cancel := context.WithCancel(t.Context())
		time.AfterFunc(ms, cancel)
		if _, err := s.Recommend(canceled, engine.Request{Scene: "home"}); !errors.Is(err, context.Canceled) {
			t.Errorf("the error is %v", err)
		}
	})
}

func TestWhatAFailedReadDoesToAPageOfRows(t *testing.T) {
	const refused = " failed, and the scene cannot be served without it"
	for _, c := range []struct{ rows, failing, want string }{
		{"hot_in, popular", "his_", "error: history" + refused},
		{"resume, popular", "his_", "error: history" + refused},
		{"{scene: popular, on_error: degrade}, hot_in", "his_", "hot_in: n1 n2 | history"},
		{"resume, hot_in", "his_", "hot_in: n1 n2 | history"},
		{"hot_in, {scene: popular, when: params.kid}", "his_", "hot_in: n1 n2"},
		{"hot_in, {scene: hot_in, when: len(history) == 0}", "his_", "hot_in: n1 n2 | history"},
		{"resume, hot_in", "takedown", "error: takedown" + refused},
		{"{scene: resume, on_error: degrade}, {scene: hot_in, on_error: degrade}", "takedown", " | takedown"},
		{"resume, hot_in", "v_n1", "resume: a b; hot_in: n2 n3 | video"},
		{"{scene: hot_in, each: taste, params: {genre: each.id}}, resume", "taste_", "resume: a b | taste"},
		{"{scene: hot_in, params: {genre: first(taste)}}, resume", "taste_", "resume: a b | taste"},
		{"{scene: hot_in, each: taste, params: {genre: each.id}}", "in_drama", "sport: c s1; news: n1 n2 | by_genre"},
		{"{scene: resume, title: 'For {nickname}'}", "nick_", "For : a b | nickname"},
	} {
		s := openRows(t, "timeout: 1m, rows: ["+c.rows+"]")
		s.main.change(func() { s.main.failing = []string{c.failing} })
		if got := s.askRows("uid=7"); got != c.want {
			t.Errorf("without %s, the rows %s give %q, want %q", c.failing, c.rows, got, c.want)
		}
	}
}

func TestALostBlockListRefusesAPageOfRows(t *testing.T) {
	data := rowData()
	delete(data, "takedown")
	s := open(t, homeOf(rowScenes, "resume", "hot_in"), data)
	if _, err := s.page("uid=7"); !errors.Is(err, engine.ErrUnavailable) {
		t.Errorf("the error is %v", err)
	}
}

func TestAReadAheadThatNoRowNeedsDoesNotDegradeThePage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, homeOf(browseRules, "resume", "for_you"), browseData())
		s.main.change(func() { s.main.failing = []string{"hot"} })
		s.expectRows("resume: w1 w2; for_you: s1 s2 s3", "uid=7")
	})
}

// Each size of budget runs out at another point of the page.
func TestAWantOfMemoryNeverGivesAWrongPageOfRows(t *testing.T) {
	data := browseData()
	data["takedown"] = list("h0")
	data["hot"] = list("h0 x " + numbered("h", 500))
	data["v_x"] = record("adult", true)
	synctest.Test(t, func(t *testing.T) {
		outcomes := map[string]int{}
		for budget := int64(16 * kib); budget < 16*mib; budget += budget / 8 {
			s := openWithMemory(t, homeOf(browseRules, browseRows...), data, budget)
			s.main.change(func() { s.main.delay = ms })
			page, err := s.page("uid=7")
			switch {
			case errors.Is(err, engine.ErrUnavailable) && memory.IsRefusal(err):
				outcomes["refused"]++
			case err != nil:
				t.Errorf("with %d bytes: %v", budget, err)
			case spellRows(page) == browsePage:
				outcomes["whole"]++
			case page.Degraded == nil || slices.Contains(page.IDs(), "h0") || slices.Contains(page.IDs(), "x"):
				t.Errorf("with %d bytes the page is %q", budget, spellRows(page))
			}
			time.Sleep(time.Second) // for the reads that outlive a refused page
			s.expectMemoryToBeFree()
		}
		if len(outcomes) != 2 {
			t.Errorf("the outcomes are %v", outcomes)
		}
	})
}

func TestTheRowsOfAPageAreHeldToOneLimitOnMemory(t *testing.T) {
	const rules = `
params: {ids: list, id: text}
sources: {essay: {type: text, key: essay}}
scenes:
  one: {recall: ['[params.id]'], fields: {text: essay}}
  home: {timeout: 1m, rows: [{scene: one, each: params.ids, params: {id: each.id}, on_error: degrade}]}`
	synctest.Test(t, func(t *testing.T) {
		s := openWithMemory(t, rules, map[string][]byte{"essay": text(strings.Repeat("a", 100*kib))}, 16*mib)
		s.expect("v0 v1", "ids=v0,v1")
		if _, err := s.page("ids=" + strings.ReplaceAll(numbered("v", 100), " ", ",")); !memory.IsRefusal(err) {
			t.Errorf("the error is %v", err)
		}
		s.expectMemoryToBeFree()
	})
}

func TestPagesOfRowsThatRunTogetherShareNothing(t *testing.T) {
	const rules = `
params: {uid: text, genre: text, skip: list}
sources:
  history: {type: list, key: "his_{params.uid}"}
  taste: {type: list, key: "taste_{params.uid}", tiers: [main]}
  by_genre: {type: list, key: "in_{params.genre}", tiers: [other]}
  video: {type: record, key: "v_{item.id}", fields: {title: text}}
scenes:
  resume: {timeout: 1m, recall: [history], fields: {title: video.title}, limit: 2}
  hot_in: {recall: [by_genre], fallback: [history], steps: [filter: item.id not in params.skip], limit: 2}
  home:
    timeout: 1m
    rows: [resume, {scene: hot_in, each: taste, params: {genre: each.id, skip: "take(history, 3)"}, title: "{each.id} for {params.uid}"}]`
	const users = 40
	data := map[string][]byte{}
	for user := range users {
		data[fmt.Sprint("his_", user)] = list(numbered(fmt.Sprint("w", user, "."), 4))
		data[fmt.Sprint("taste_", user)] = list(fmt.Sprintf("g%d g%d", user, user+1))
		data[fmt.Sprint("in_g", user)] = list(fmt.Sprintf("w%d.2 g%[1]d.0", user))
		data[fmt.Sprintf("v_w%d.0", user)] = record("title", fmt.Sprint("title ", user))
	}
	s := open(t, rules, data)
	var requests sync.WaitGroup
	for user := range users - 1 {
		requests.Go(func() {
			want := fmt.Sprintf("resume: w%d.0 w%[1]d.1; g%[1]d for %[1]d: g%[1]d.0 w%[1]d.3; g%[2]d for %[1]d: w%[2]d.2 g%[2]d.0", user, user+1)
			var pages []*engine.Page
			for range 25 {
				page, err := s.page(fmt.Sprint("uid=", user))
				alone, aloneErr := s.Recommend(t.Context(), engine.Request{Scene: "resume", Params: map[string]any{"uid": user}})
				if err != nil || aloneErr != nil || spell(alone) != fmt.Sprintf("w%d.0 w%[1]d.1", user) || alone.Rows != nil {
					t.Errorf("user %d: %v, and alone %+v, %v", user, err, alone, aloneErr)
					return
				}
				pages = append(pages, page)
			}
			for _, page := range pages { // Later requests have reused the memory of these.
				if spellRows(page) != want || page.Items[0].Fields["title"] != fmt.Sprint("title ", user) {
					t.Errorf("user %d has %+v", user, page)
				}
			}
		})
	}
	requests.Wait()
}
