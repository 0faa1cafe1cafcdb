package engine_test

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/memory"
)

const kib, mib = 1 << 10, 1 << 20

func (s *site) expectMemoryToBeFree() {
	s.t.Helper()
	synctest.Wait()
	if used := s.Memory().Used(); used != 0 {
		s.t.Errorf("%d bytes are still taken", used)
	}
}

// Each size of budget runs out at another point of the request.
func TestAWantOfMemoryNeverGivesAWrongPage(t *testing.T) {
	const rules = `
sources:
  seeds: {type: list, key: seeds}
  blocked: {type: list, key: blocked}
  similar: {type: list, each: seeds, key: "s_{each.id}"}
  video: {type: record, key: "v_{item.id}", fields: {tags: list}}
scenes:
  home:
    recall: [similar]
    never: [blocked]
    only: ['all(video.tags, # != "adult")']
    steps: [score: "item.score + len(map(1..len(item.id), item.id))", spread: {by: video.tags, window: 2}]
    fields: {tags: video.tags}
    limit: 5`
	data := map[string][]byte{"seeds": list(numbered("", 20)), "blocked": list("0.10 0.11")}
	for seed := range 20 {
		data[fmt.Sprint("s_", seed)] = list(numbered(fmt.Sprint(seed, "."), 50))
		for n := range 50 {
			data[fmt.Sprintf("v_%d.%d", seed, n)] = record("tags", []string{[]string{"adult", "news", "sport"}[n%3]})
		}
	}
	synctest.Test(t, func(t *testing.T) {
		whole, outcomes := open(t, rules, data).ask(), map[string]int{}
		for budget := int64(16 * kib); budget < 4*mib; budget += budget / 8 {
			s := openWithMemory(t, rules, data, budget)
			for range 3 { // as the cache warms
				page, err := s.page()
				switch {
				case errors.Is(err, engine.ErrUnavailable) && memory.IsRefusal(err):
					outcomes["refused"]++
				case err != nil:
					t.Errorf("with %d bytes: %v", budget, err)
				case page.Degraded != nil:
					outcomes["degraded"]++
				case spell(page) == whole:
					outcomes["whole"]++
				default:
					t.Errorf("with %d bytes the page is %q, want %q", budget, spell(page), whole)
				}
				s.expectMemoryToBeFree()
			}
		}
		if len(outcomes) != 3 {
			t.Errorf("the outcomes are %v", outcomes)
		}
	})
}

func TestWhatARequestBuildsOutsideItsArenaIsBoundedToo(t *testing.T) {
	const rules = `
sources:
  hot: {type: list, key: hot}
  essay: {type: text, key: essay}
scenes: {home: {recall: [hot], limit: 1000, %s}}`
	data := map[string][]byte{"hot": list(numbered("v", 1000)), "essay": text(strings.Repeat("a", 100*kib))}
	for part, fits := range map[string]bool{
		`fields: {id: item.id}`:                                             true,
		`fields: {text: essay}`:                                             false,
		`fields: {ids: hot}`:                                                false,
		`rows: {by: essay}`:                                                 false,
		`steps: [set: {long: "repeat(item.id, 20000)"}]`:                    false,
		`steps: [set: {long: "map(1..10000, item.id)"}]`:                    false,
		`steps: [set: {same: "all([item.id], # != '') ? hot : [item.id]"}]`: true,
	} {
		synctest.Test(t, func(t *testing.T) {
			s := openWithMemory(t, fmt.Sprintf(rules, part), data, 16*mib)
			if _, err := s.page(); fits && err != nil || !fits && !errors.Is(err, memory.ErrTooLarge) {
				t.Errorf("%s: %v", part, err)
			}
			s.expectMemoryToBeFree()
		})
	}
}

func TestRequestsThatWaitForOneValuePayForItOnce(t *testing.T) {
	const rules = "sources: {hot: {type: list, key: hot}}\nscenes: {home: {recall: [{from: hot, take: 1}]}}"
	synctest.Test(t, func(t *testing.T) {
		s := openWithMemory(t, rules, map[string][]byte{"hot": list(numbered("v", 100_000))}, 32*mib)
		s.main.change(func() { s.main.delay = ms })
		var requests sync.WaitGroup
		for range 50 {
			requests.Go(func() { s.expect("v0") })
		}
		requests.Wait()
		s.expectMemoryToBeFree()
	})
}

func TestASharedValueIsPaidForUntilItsLastRequestEnds(t *testing.T) {
	const rules = `
params: {slow: text}
sources:
  big: {type: text, key: big, tiers: [main]}
  late: {type: text, key: "late_{params.slow}", tiers: [other]}
scenes: {home: {recall: ['big != late ? ["a"] : []'], timeout: 1s}}`
	synctest.Test(t, func(t *testing.T) {
		s := openWithMemory(t, rules, map[string][]byte{"big": text(strings.Repeat("a", 4*mib))}, 256*mib)
		s.main.change(func() { s.main.delay = ms })
		s.other.change(func() { s.other.delay = 100 * ms })
		var quick, slow sync.WaitGroup
		slow.Go(func() { s.expect("a", "slow=1") })
		for range 50 {
			quick.Go(func() { s.expect("a") })
		}
		quick.Wait()
		if used := s.Memory().Used(); used < 4*mib || used > 8*mib {
			t.Errorf("the request that is left holds a value of 4 MiB, and the budget counts %d bytes", used)
		}
		slow.Wait()
		s.expectMemoryToBeFree()
	})
}

func TestLargeReadsTakeTurnsAtAStore(t *testing.T) {
	const rules = `
params: {ids: list}
sources:
  near: {type: list, each: params.ids, key: "s_{each.id}"}
  hot: {type: list, key: hot}
scenes: {home: {recall: [near, {from: hot, when: "len(params.ids) == 0"}], timeout: 1s}}`
	synctest.Test(t, func(t *testing.T) {
		s := openWithMemory(t, rules, map[string][]byte{"hot": list("h"), "s_0.999": list("last")}, 256*mib)
		s.main.change(func() { s.main.delay = 10 * ms })
		ids := func(user int) string {
			return "ids=" + strings.ReplaceAll(numbered(fmt.Sprint(user, "."), 1000), " ", ",")
		}
		var large sync.WaitGroup
		large.Go(func() { s.expect("last", ids(0)) })
		synctest.Wait()
		if keys := s.main.keysAsked(); keys != 32 {
			t.Errorf("%d lists of unknown size are being read at once", keys)
		}
		s.expectAfter(10*ms, "h")
		large.Wait()

		// The lists have turned out to be small.
		s.expectAfter(10*ms, "", ids(1))
		s.expectMemoryToBeFree()
	})
}

func TestRequestsForManyLongListsTakeTurns(t *testing.T) {
	const rules = `
params: {ids: list, uid: text}
sources:
  near: {type: list, each: params.ids, key: "s_{each.id}", tiers: [{store: local, ttl: 1h}, main]}
  mine: {type: text, key: "mine_{params.uid}_{len(near)}", tiers: [other]}
scenes: {home: {recall: [near], limit: 1, fields: {mine: mine}, timeout: 10s}}`
	data, long := map[string][]byte{}, list(numbered("video", 1000))
	for i := range 100 {
		data[fmt.Sprint("s_long", i)] = long
		data[fmt.Sprint("s_short", i)] = list("video0")
	}
	ids := func(kind string) string { return "ids=" + strings.ReplaceAll(numbered(kind, 100), " ", ",") }
	synctest.Test(t, func(t *testing.T) {
		s := openWithMemory(t, rules, data, 64*mib)
		s.other.change(func() { s.other.delay = 10 * ms })
		crowd := func(kind string) time.Duration {
			start := time.Now()
			var requests sync.WaitGroup
			for user := range 32 {
				requests.Go(func() {
					if page, err := s.page(ids(kind), fmt.Sprint("uid=", kind, user)); err != nil || page.Degraded != nil {
						t.Errorf("user %d: %+v, %v", user, page, err)
					}
				})
			}
			requests.Wait()
			return time.Since(start)
		}
		_, _ = s.page(ids("short"))
		_, _ = s.page(ids("long"))
		if took := crowd("long"); took < 50*ms {
			t.Errorf("32 requests of 5 MB took %v, so they did not take turns", took)
		}

		// One request shows that these lists are short, though they come from the cache.
		_, _ = s.page(ids("short"))
		if took := crowd("short"); took != 10*ms {
			t.Errorf("32 small requests took %v", took)
		}
		s.expectMemoryToBeFree()
	})
}

func TestAbsentKeysDoNotLiftTheBoundOnLargeReads(t *testing.T) {
	const rules = `
params: {ids: list}
sources: {near: {type: list, each: params.ids, key: "s_{each.id}"}}
scenes: {home: {recall: [near], limit: 1, timeout: 1s}}`
	data, long := map[string][]byte{}, list(numbered("video", 10_000))
	for i := range 1000 {
		data[fmt.Sprint("s_", i)] = long
	}
	synctest.Test(t, func(t *testing.T) {
		s := openWithMemory(t, rules, data, 64*mib)
		s.expect("video0", "ids=0")
		s.expect("", "ids="+strings.ReplaceAll(numbered("none", 500), " ", ","))
		before := s.main.keysAsked()
		s.main.change(func() { s.main.delay = time.Hour })
		var large sync.WaitGroup
		large.Go(func() { _, _ = s.page("ids=" + strings.ReplaceAll(numbered("", 1000), " ", ",")) })
		synctest.Wait()
		if bytes := (s.main.keysAsked() - before) * len(long); bytes == 0 || bytes > 16*mib {
			t.Errorf("%d bytes are being read at once", bytes)
		}
		large.Wait()
	})
}

func TestReadsOfAFrozenStoreLeaveMemoryForOtherPages(t *testing.T) {
	const rules = `
params: {uid: text, videos: flag}
sources:
  hot: {type: list, key: "hot_{params.uid}"}
  video: {type: record, key: "v_{params.uid}_{item.id}", fields: {quality: number}, tiers: [other], when: params.videos}
scenes: {home: {recall: [hot], steps: [score: video.quality], limit: 1, timeout: 10ms}}`
	data := map[string][]byte{}
	for user := range 100 {
		data[fmt.Sprint("hot_", user)] = list(numbered("v", 400))
	}
	synctest.Test(t, func(t *testing.T) {
		s := openWithMemory(t, rules, data, 16*mib)
		s.other.change(func() { s.other.delay = time.Hour })
		for user := range 100 {
			if _, err := s.page(fmt.Sprint("uid=", user), "videos=true"); err != nil {
				t.Fatalf("user %d: %v", user, err)
			}
		}
		if used := s.Memory().Used(); used > 5*mib {
			t.Errorf("the reads that were given up hold %d bytes", used)
		}
		s.other.change(func() { s.other.delay = 0 })
		time.Sleep(time.Minute)
		if page, err := s.page("uid=0", "videos=true"); err != nil || page.Degraded != nil {
			t.Errorf("once the store has thawed: %+v, %v", page, err)
		}
		s.expectMemoryToBeFree()
	})
}

func TestCheapRequestsDoNotFillTheBudgetWithTheArenasOfCostlyOnes(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // which would empty the pool of requests
	const rules = `
params: {list: text, uid: text}
sources:
  ids: {type: list, key: "ids_{params.list}"}
  mine: {type: text, key: "mine_{params.uid}", tiers: [other]}
scenes: {home: {recall: [ids], limit: 1, fields: {mine: mine}, timeout: 1s}}`
	synctest.Test(t, func(t *testing.T) {
		s := openWithMemory(t, rules, map[string][]byte{"ids_long": list(numbered("v", 30_000))}, 256*mib)
		s.other.change(func() { s.other.delay = 10 * ms })
		crowd := func(list string, users int) (used int64) {
			var requests sync.WaitGroup
			defer requests.Wait()
			for user := range users {
				requests.Go(func() { _, _ = s.page("list="+list, fmt.Sprint("uid=", list, user)) })
				synctest.Wait()
			}
			return s.Memory().Used()
		}
		if used := crowd("long", 64); used < 100*mib {
			t.Fatalf("the costly requests hold only %d bytes", used)
		}
		if used := crowd("empty", 64); used > 70*mib {
			t.Errorf("the cheap requests hold %d bytes", used)
		}
	})
}

func TestAnEventThatIsRefusedForMemorySaysSo(t *testing.T) {
	const rules = `
params: {uid: text}
sources: {history: {type: list, key: "h_{params.uid}"}}
events: {watch: {prepend: history}}
scenes: {home: {recall: [history]}}`
	synctest.Test(t, func(t *testing.T) {
		s := openWithMemory(t, rules, nil, 16*mib)
		others := memory.Allowance{Budget: s.Memory()}
		others.Force(16 * mib)
		err := s.Record(t.Context(), engine.Event{Name: "watch", Params: map[string]any{"uid": 1}, Item: "new"})
		if !errors.Is(err, engine.ErrUnavailable) || !errors.Is(err, memory.ErrFull) {
			t.Error(err)
		}
	})
}

func TestEventsOnLongHistoriesTakeTurns(t *testing.T) {
	const rules = `
params: {uid: text}
sources:
  history: {type: list, key: "h_{params.uid}"}
  likes: {type: list, key: "l_{params.uid}", tiers: [other]}
events: {watch: {prepend: history}, like: {prepend: likes}}
scenes: {home: {recall: [history, likes], limit: 1}}`
	data, long := map[string][]byte{}, list(numbered(strings.Repeat("v", 1000), 2000))
	for user := range 8 {
		data[fmt.Sprint("h_", user)] = long
	}
	synctest.Test(t, func(t *testing.T) {
		s := openWithMemory(t, rules, data, 256*mib)
		s.other.data = map[string][]byte{"l_0": long}
		s.main.change(func() { s.main.swapDelay = time.Second })
		var events sync.WaitGroup
		start := time.Now()
		for user := range 8 {
			events.Go(func() {
				if err := s.Record(t.Context(), engine.Event{Name: "watch", Params: map[string]any{"uid": user}, Item: "new"}); err != nil {
					t.Error(err)
				}
			})
		}
		s.expectMemoryToBeFree() // for pages
		err := s.Record(t.Context(), engine.Event{Name: "like", Params: map[string]any{"uid": 0}, Item: "new"})
		if took := time.Since(start); err != nil || took != 0 {
			t.Errorf("an event at another store took %v: %v", took, err)
		}
		events.Wait()
		if took := time.Since(start); took < 3*time.Second {
			t.Errorf("8 events of 20 MB each took %v, so more than three ran at once", took)
		}
		s.expect("new", "uid=7")
	})
}
