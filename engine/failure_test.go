package engine_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFailureNeverPassesForAbsence(t *testing.T) {
	const refused = "error: history failed, and the scene cannot be served without it"
	for name, c := range map[string]struct{ failing, scene, params, want string }{
		"it spreads through keys and values":  {"uk_", "recall: [personal, editors]", "passport=ann uid=9", "e | account dirty personal ukey"},
		"and through when":                    {"du_", "recall: [personal, editors]", "uid=7", "e | dirty personal"},
		"and through each":                    {"his_", "recall: [similar, editors]", "uid=7", "e | history similar"},
		"one element fails the whole":         {"mo_w2", "recall: [similar]", "uid=7", "| similar"},
		"an entry's when skips it":            {"du_", "recall: [{from: hot, when: not dirty}, editors]", "uid=7", "e | dirty"},
		"found does not hide it":              {"du_", "recall: [{from: hot, when: not found(dirty)}]", "uid=7", "| dirty"},
		"a step's when skips it":              {"du_", "recall: [hot]; steps: [{limit: 1, when: not dirty}]", "uid=7", "h a | dirty"},
		"never refuses the request":           {"his_", "recall: [hot]; never: [history]", "uid=7", refused},
		"also for what its key needs":         {"uk_", "recall: [hot]; never: [history]", "passport=ann", refused},
		"only drops what it cannot decide":    {"v_h", "recall: [hot]; only: [video.quality < 1]", "", "a | video"},
		"so does filter":                      {"v_h", "recall: [hot]; steps: [{filter: video.quality < 1}]", "", "a | video"},
		"unless it is told to keep it":        {"v_h", "recall: [hot]; steps: [{filter: video.quality > 0.95, on_error: keep}]", "", "h | video"},
		"other steps see the defaults":        {"v_a", "recall: [hot]; steps: [{sort: {by: video.quality, order: asc}}]", "", "a h | video"},
		"a filter on a failed list drops all": {"editors", "recall: [hot]; steps: [{filter: item.id not in editors}]", "", "| editors"},
	} {
		t.Run(name, func(t *testing.T) {
			inFlow(t, func(_ *testing.T, s *site) {
				s.main.failing = []string{c.failing}
				s.expect(c.want, strings.Fields(c.params)...)
			}, strings.Split(c.scene, "; ")...)
		})
	}
}

func TestOnError(t *testing.T) {
	s := open(t, `
params: {strict: flag}
sources:
  hot: {type: list, key: hot}
  lenient: {type: list, key: lenient, on_error: degrade}
  sound: {type: list, key: cf_7}
  vital: {type: list, key: vital, on_error: fail}
scenes:
  home:
    timeout: 1m
    recall: [hot, {from: vital, when: params.strict}]
    never: ['concat(lenient, sound)']
`, flowData())
	s.main.failing = []string{"lenient", "vital"}
	s.expect("h | lenient") // the rest of the expression still holds
	s.expect("error: vital failed, and the scene cannot be served without it", "strict=1")
	if got := s.metric("recod_requests_total", "unavailable", "home"); got != 1 {
		t.Errorf("%v requests are counted as unavailable", got)
	}
}

func TestANeverThatErrsRefusesTheRequest(t *testing.T) {
	s := open(t, `
params: {n: number}
sources: {hot: {type: list, key: hot}}
scenes: {home: {timeout: 1m, recall: [hot], never: ['take(hot, params.n)']}}`, flowData())
	s.expect("a", "n=1")
	s.expect("error: an expression in \"never\" failed, and the scene cannot be served without it", "n=-1")
}

func TestAFailureIsNotCached(t *testing.T) {
	inFlow(t, func(t *testing.T, s *site) {
		s.main.failing = []string{"hot"}
		s.expect("| hot")
		s.main.change(func() { s.main.failing, s.main.data["hot"] = nil, []byte("garbage") })
		s.expect("| hot")
		s.main.change(func() { s.main.data["hot"] = list("h") })
		s.expect("h")
		s.expect("h")
		for labels, want := range map[string]float64{"failure hot main": 2, "hit hot main": 1, "miss hot local": 3, "hit hot local": 1} {
			if got := s.metric("recod_source_reads_total", strings.Fields(labels)...); got != want {
				t.Errorf("%s is counted %v times, want %v", labels, got, want)
			}
		}
	}, "recall: [hot]")
}

func TestStorageTiers(t *testing.T) {
	s := open(t, `
params: {k: text}
sources: {a: {type: list, key: "k{params.k}", tiers: [{store: local, ttl: 1m}, main, other]}}
scenes: {home: {timeout: 1m, recall: [a]}}`, map[string][]byte{"k1": list("near")})
	s.other.data = map[string][]byte{"k1": list("far"), "k2": list("far"), "k3": list("far")}
	s.main.failing = []string{"k3", "k4"}
	s.expect("near", "k=1")
	s.expect("far", "k=2")
	s.expect("far", "k=3")
	s.expect("| a", "k=4") // the tier that failed might have had it
	s.other.expect(t, "k2", "k3", "k4")
}

func TestExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, `
params: {k: text}
sources: {a: {type: list, key: "k{params.k}", tiers: [{store: local, ttl: 10s}, main], stale: 20s, absent_ttl: 1h}}
scenes: {home: {recall: [a]}}`, map[string][]byte{"k1": list("one")})
		s.main.delay = 10 * ms
		s.expect("one", "k=1")
		s.expect("", "k=2")
		s.main.change(func() { s.main.data["k1"], s.main.data["k2"] = list("two"), list("new") })

		time.Sleep(8 * time.Second)
		s.expectAfter(0, "one", "k=1")
		time.Sleep(3 * time.Second)
		s.expectAfter(0, "one", "k=1") // stale, and being refreshed
		time.Sleep(20 * ms)
		s.expectAfter(0, "two", "k=1")
		s.expectAfter(0, "", "k=2")
		s.main.expect(t, "k1", "k2", "k1")

		s.main.change(func() { s.main.failing = []string{"k"} })
		time.Sleep(25 * time.Second)
		s.expect("two", "k=1")
		time.Sleep(5 * time.Second)
		s.expect("| a", "k=1")
	})
}

func TestAValueTooLargeToCacheIsStillServed(t *testing.T) {
	s := open(t, `
params: {k: text}
sources: {a: {type: list, key: "k{params.k}"}}
scenes: {home: {timeout: 1m, recall: [a], limit: 1}}`,
		map[string][]byte{"klong": list(numbered("a", 2000)), "khuge": list(numbered("b", 50_000))})
	for range 2 {
		s.expect("a0", "k=long") // past freecache's limit, but not the table's
		s.expect("b0", "k=huge")
	}
	s.main.expect(t, "klong", "khuge", "khuge")
	if got := s.metric("recod_cache_too_large_total", "a", "local"); got != 2 {
		t.Errorf("%v values are counted as too large", got)
	}
}

func TestEachIsLimited(t *testing.T) {
	s := open(t, `
params: {n: number}
sources:
  all: {type: list, key: all}
  a: {type: list, each: 'take(all, params.n)', key: "k_{each.id}"}
scenes: {home: {timeout: 1m, recall: [a]}}`, map[string][]byte{"all": list(numbered("", 1001)), "k_999": list("last")})
	s.expect("last", "n=1000")
	s.expect("| a", "n=1001")
}

func TestAStoreThatIgnoresItsContextIsGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, `
sources: {a: {type: list, key: hot, tiers: [{store: local, ttl: 1m}, main, other]}}
scenes: {home: {recall: [a]}}`, flowData())
		s.main.delay, s.main.deaf = time.Hour, true
		s.expect("| a")
		time.Sleep(2 * time.Second)
		s.expectAfter(0, "h a") // the next tier has warmed the cache
		start := time.Now()
		if err := s.Close(); err != nil || time.Since(start) > 0 {
			t.Errorf("Close returned %v after %v", err, time.Since(start))
		}
		time.Sleep(time.Hour) // for the call to end, as the bubble requires
	})
}

func TestTheAnswerDoesNotDependOnWhichReadFinishesFirst(t *testing.T) {
	for _, delay := range []time.Duration{ms, 20 * ms} {
		synctest.Test(t, func(t *testing.T) {
			s := open(t, `
sources:
  empty: {type: list, key: empty}
  label: {type: text, key: label, tiers: [other]}
scenes: {home: {recall: [empty], fields: {label: label}}}`, nil)
			s.main.delay, s.other.delay, s.other.failing = 10*ms, delay, []string{"label"}
			s.expect("| label")
		})
	}
}
