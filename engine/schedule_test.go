package engine_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/engine"
)

const ms = time.Millisecond

const flow = `
params: {passport: text, uid: text}
sources:
  account: {type: text, key: "uk_{params.passport}"}
  ukey: {value: account ?? params.uid}
  history: {type: list, key: "his_{ukey}"}
  dirty: {type: flag, key: "du_{ukey}"}
  personal: {type: list, key: "cf_{ukey}", when: not dirty}
  similar: {type: list, each: 'take(history, 2)', key: "mo_{each.id}"}
  editors: {type: list, key: editors}
  hot: {type: list, key: hot}
  unreached: {type: list, key: unreached}
  video: {type: record, key: "v_{item.id}", fields: {title: text, quality: number, author: text}}
  stats: {type: record, key: "s_{item.id}", fields: {views: number}}
  author: {type: text, key: "au_{video.author}"}
scenes:
  home:
`

func flowData() map[string][]byte {
	return map[string][]byte{
		"uk_ann": text("7"), "his_7": list("w1 w2 w3"), "du_9": flag(), "cf_7": list("a b w1"), "cf_9": list("a"),
		"mo_w1": list("c"), "mo_w2": list("d"), "editors": list("e"), "hot": list("h a"),
		"v_a": record("quality", 0.9, "author", "x"), "v_b": record("quality", 0.1, "author", "x"),
		"v_e": record("quality", 0.5), "v_h": record("quality", 0.5), "au_x": text("X"),
	}
}

// inFlow runs a test in a bubble, with the given lines as the scene. Every read takes 10ms.
func inFlow(t *testing.T, test func(*testing.T, *site), scene ...string) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, flow+"    "+strings.Join(scene, "\n    "), flowData())
		s.main.delay, s.other.delay = 10*ms, 10*ms
		test(t, s)
	})
}

func TestKeysThatAreReadyTravelTogether(t *testing.T) {
	inFlow(t, func(t *testing.T, s *site) {
		s.expectAfter(40*ms, "a e b", "passport=ann")
		s.main.expect(t,
			"editors uk_ann",
			"du_7 his_7",
			"cf_7 mo_w1 mo_w2",
			"v_a v_b v_c v_d v_e") // not w1, which was watched

		s.expectAfter(0, "a e b", "passport=ann") // absences are cached too
		s.main.expect(t)
	}, "recall: [personal, similar, editors]", "never: [history]", "steps: [{filter: found(video)}]")
}

func TestStoresAreReadAtOnceAndASlowOneHoldsUpOnlyItsDependents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, `
sources:
  slow: {type: list, key: hot, tiers: [other]}
  first: {type: text, key: uk_ann}
  second: {type: list, key: "his_{first}"}
  third: {type: list, each: second, key: "mo_{each.id}"}
scenes:
  home: {recall: [slow, third]}`, flowData())
		s.main.delay, s.other.delay = 10*ms, 35*ms
		// In turn they would take 65ms, and in lockstep waves 55ms.
		s.expectAfter(35*ms, "h c a d")
		s.main.expect(t, "uk_ann", "his_7", "mo_w1 mo_w2 mo_w3")
		s.other.expect(t, "hot")
	})
}

func TestNothingIsReadThatIsNotNeeded(t *testing.T) {
	t.Run("under a false when, or a nil key", func(t *testing.T) {
		inFlow(t, func(t *testing.T, s *site) {
			s.expect("", "uid=9")
			s.main.expect(t, "du_9")
		}, "recall: [personal, {from: editors, when: params.passport != nil}]",
			"steps: [{filter: item.id in hot && video.quality > 0, when: params.uid == '1'}]")
	})
	t.Run("the fallback of a full page", func(t *testing.T) {
		inFlow(t, func(t *testing.T, s *site) {
			s.expect("e")
			s.main.expect(t, "editors")
		}, "recall: [editors]", "fallback: [hot]", "limit: 1")
	})
	t.Run("records of items that are gone", func(t *testing.T) {
		inFlow(t, func(t *testing.T, s *site) {
			s.expect("a", "uid=7")
			s.main.expect(t, "du_7", "cf_7", "s_a s_b", "v_a")
		}, "recall: [personal]", "steps: [{limit: 2}, {score: stats.views}]", "limit: 1", "fields: {title: video.title}")
	})
}

func TestPerItemReads(t *testing.T) {
	t.Run("of steps that drop nothing go together", func(t *testing.T) {
		inFlow(t, func(t *testing.T, s *site) {
			s.expectAfter(20*ms, "a h")
			s.main.expect(t, "hot", "s_a s_h v_a v_h")
		}, "recall: [hot]", "steps: [{score: stats.views}, {sort: video.quality}]")
	})
	t.Run("can depend on each other, and read a key once", func(t *testing.T) {
		inFlow(t, func(t *testing.T, s *site) {
			s.expect("a b", "uid=7")
			s.main.expect(t, "du_7", "cf_7", "v_a v_b v_w1", "au_x")
		}, "recall: [personal]", `only: ['author == "X"']`)
	})
}

func TestManyRequestsForAColdKeyReadItOnce(t *testing.T) {
	inFlow(t, func(t *testing.T, s *site) {
		var requests sync.WaitGroup
		for range 200 {
			requests.Go(func() { s.expect("h a") })
		}
		requests.Wait()
		s.main.expect(t, "hot")
	}, "recall: [hot]")
}

const twoStores = `
sources:
  slow: {type: list, key: cf_7, tiers: [{store: local, ttl: 1m}, other]}
  hasty: {type: list, key: editors, tiers: [other], timeout: 5ms}
  hot: {type: list, key: hot}
  video: {type: record, key: "v_{item.id}", fields: {quality: number}}
  slow_video: {type: record, key: "v_{item.id}", fields: {quality: number}, tiers: [other]}
scenes:
  home:
    timeout: 100ms
`

func TestDeadlines(t *testing.T) {
	for name, c := range map[string]struct {
		scene string
		took  time.Duration
		want  string
	}{
		"recall leaves time for records and fallback": {
			"recall: [slow]\n    fallback: [hot]\n    steps: [{sort: video.quality}]", 70 * ms, "a h | slow"},
		"a source's own timeout": {
			"recall: [hasty, hot]", 5 * ms, "h a | hasty"},
		"failed() lets another source stand in": {
			"recall: [hasty, {from: hot, when: failed(hasty)}]", 10 * ms, "h a | hasty"},
		"slow records leave time to answer": {
			"recall: [hot]\n    steps: [{filter: slow_video.quality > 0.6, on_error: keep}]", 90 * ms, "h a | slow_video"},
		"a slow block list refuses the request": {
			"recall: [hot]\n    never: [slow]", 60 * ms, "error: slow failed, and the scene cannot be served without it"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := open(t, twoStores+"    "+c.scene, flowData())
				s.main.delay, s.other.delay = 5*ms, time.Hour
				s.expectAfter(c.took, c.want)
			})
		})
	}
}

func TestAReadThatWasGivenUpOnStillWarmsTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, twoStores+"    recall: [slow]", flowData())
		s.other.delay = 300 * ms
		s.expect("| slow")
		time.Sleep(time.Second)
		s.expectAfter(0, "a b w1")
		s.other.expect(t, "cf_7")
	})
}

func TestTheCallersContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, twoStores+"    recall: [slow]", flowData())
		s.other.delay = time.Hour

		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 10*ms)
		defer cancel()
		page, err := s.Recommend(ctx, engine.Request{Scene: "home"})
		if err != nil || len(page.Degraded) != 1 || time.Since(start) != 6*ms {
			t.Errorf("under a deadline of 10ms: %+v, %v after %v", page, err, time.Since(start))
		}

		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(ms, cancel)
		if _, err := s.Recommend(ctx, engine.Request{Scene: "home"}); !errors.Is(err, context.Canceled) {
			t.Errorf("after a cancel the error is %v", err)
		}
	})
}

func TestAStepThatWouldRunForHoursIsStopped(t *testing.T) {
	const endless = "sum(params.ids, sum(params.ids, sum(params.ids, item.score)))"
	for step, want := range map[string]string{
		"score: '" + endless + "'":                      "v0 v1 | endless",
		"filter: '" + endless + " < 0', on_error: keep": "v0 v1 | endless",
		"filter: '" + endless + " > 0'":                 "| endless",
	} {
		s := open(t, `
params: {ids: list}
scenes:
  home:
    timeout: 50ms
    recall: [{from: params.ids, take: 2}]
    steps: [{name: endless, `+step+`}]`, nil)
		s.expect(want, "ids="+strings.ReplaceAll(numbered("v", 5000), " ", ","))
	}
}

func TestAFilterThatComesTooLateServesNothing(t *testing.T) {
	s := open(t, "params: {ids: list}\nscenes: {home: {recall: [params.ids], steps: [filter: item.id != 'v0']}}", nil)
	ctx, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	page, err := s.Recommend(ctx, engine.Request{Scene: "home", Params: map[string]any{"ids": strings.Fields(numbered("v", 5000))}})
	if err != nil || len(page.Items) != 0 || len(page.Degraded) != 1 {
		t.Errorf("got %+v, %v", page, err)
	}
}

func TestStepsOnManyItemsOrLabelsStopAtTheDeadline(t *testing.T) {
	ids := strings.ReplaceAll(strings.TrimSpace(numbered("v", 5000)), " ", ",")
	for recall, step := range map[string]string{
		"params.ids":            "{name: late, sort: item.id}",
		"take(params.ids, 900)": "{name: late, cap: params.ids}",
		"take(params.ids, 800)": "{name: late, spread: {by: params.ids, window: 2}}",
	} {
		s := open(t, "params: {ids: list}\nscenes: {home: {limit: 2, recall: ['"+recall+"'], steps: ["+step+"]}}", nil)
		ctx, cancel := context.WithDeadline(t.Context(), time.Now())
		page, err := s.Recommend(ctx, engine.Request{Scene: "home", Params: map[string]any{"ids": ids}})
		cancel()
		if err != nil || len(page.Items) != 2 || len(page.Degraded) != 1 || page.Degraded[0] != "late" {
			t.Errorf("%s gives %+v, %v", step, page, err)
		}
	}
}
