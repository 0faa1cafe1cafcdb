package experiment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine/journal"
)

func TestWhatEachGoalAddsUp(t *testing.T) {
	s := newSite(t, "params.uid", "control: 1", `
    watched: {any: watch}, watches: {count: watch}, minutes: {sum: params.seconds / 60, of: watch}, pages: {count: pages},
    long: {count: watch, when: (params.seconds ?? 0) > 100}, acted: {any: [watch, dislike]},
    clicks: {count: watch, per: shown}, perPage: {count: watch, per: pages}`)
	s.event("watch", "ann") // before her first page
	s.visit([]string{"ann", "bob", "cho", "dee"})
	s.page("ann", unassigned, members{"experiments": nil}) // of another scene
	s.event("shown", "ann", members{"items": []string{"a", "b", "c", "d", "e"}})
	s.event("shown", "bob", members{"items": []string{"a", "b", "c"}})
	s.event("shown", "cho", members{"items": []string{}})
	s.event("watch", "ann", withParams("uid", "ann", "seconds", 120), members{"items": []string{"a", "b"}})
	s.event("watch", "ann", withParams("uid", "ann", "seconds", 60))
	s.event("watch", "bob", members{"items": []string{}})
	s.event("dislike", "cho")
	s.event("watch", "saw no page")
	r := s.judge(0)
	for goal, want := range map[string]Figure{
		"watched": 2. / 4, "watches": 4. / 4, "minutes": 3. / 4, "pages": 5. / 4, "long": 2. / 4, "acted": 3. / 4, "clicks": 4. / 8, "perPage": 4. / 5,
	} {
		if got := r.Arms["control"].Goals[goal].Mean; got != want {
			t.Errorf("%s is %v, want %v", goal, got, want)
		}
	}
	s.expectText(fmt.Sprint(r.Notes), "params.seconds / 60 gives no number")
	s.expectText(r.Withheld, "Only control has a share")
}

func TestEventsCountByTheirTimeAndOnce(t *testing.T) {
	s := newSite(t, "params.uid", even, watches)
	before := s.now.Add(-2 * time.Minute)
	s.visit(userIDs(100))
	after := s.now.Add(time.Second)
	s.wait(time.Hour)
	s.event("watch", "u1", members{"time": before})
	s.event("watch", "u2", members{"time": after})
	for _, s.file = range []string{"b.jsonl", "c.jsonl.gz"} {
		s.event("watch", "u3", members{"event_id": "retried"})
		s.event("watch", "u4")
	}
	s.expectWatches(s.judge(0), 100, 4)
}

func TestAComputedUserIsFoundInLinesThatRecordNone(t *testing.T) {
	s := newSite(t, "lowered", even, watches)
	s.page("ann", unassigned, withParams("uid", "Ann"))
	s.page("", unassigned, withParams()) // An older release put an anonymous visitor in the first arm.
	s.event("watch", "ann", unassigned, withParams("uid", "ANN"))
	s.event("watch", "ann")
	s.event("watch", "", unassigned, withParams())
	s.expectWatches(s.judge(0), 1, 2)
}

func TestAStoredUserIsFoundByAnyOfTheirParams(t *testing.T) {
	s := newSite(t, "ukey", even, watches)
	s.page("7", withParams("passport", "ann", "uid", "1", "region", "us"), members{"page_id": "p"})
	s.page("7", withParams("uid", "7"))
	s.page("8", unassigned)
	s.event("watch", "7", withParams("passport", "ann@work"))
	s.event("watch", "", unassigned, withParams("passport", "ann")) // The store was down.
	s.event("watch", "", unassigned, withParams(), members{"page_id": "p"})
	s.event("watch", "", unassigned, withParams(), members{"page_id": "unknown"})
	s.event("watch", "", unassigned, withParams("passport", "bob"))
	s.event("watch", "9", members{"page_id": "p"}) // Another user has followed a link.
	r := s.judge(0)
	s.expectWatches(r, 1, 3)
	s.expectText(fmt.Sprint(r.Notes), "leaves out 1 page")
}

// habits has users watch from 0 to 9 videos, each user about as many in every period. past writes a watch of the period
// before, and is told whether the user has been exposed by then.
func habits(s *site, past func(user string, isExposed bool)) *Report {
	random := rand.New(rand.NewPCG(1, 2))
	users := userIDs(400)
	for _, isExposed := range []bool{false, true} {
		for i, user := range users {
			if isExposed {
				s.page(user, withParams("passport", user))
			}
			for range i % 10 {
				past(user, isExposed)
			}
		}
	}
	for i, user := range users {
		n := i%10 + random.IntN(2)
		if s.armOf(user) == "new" {
			n += random.IntN(2)
		}
		for range n {
			s.event("watch", user)
		}
	}
	return s.judge(0)
}

func TestCUPEDUsesOnlyWhatWasKnownBeforeTheFirstExposure(t *testing.T) {
	longAgo := members{"time": time.Date(2019, 1, 1, 0, 0, 0, 0, time.UTC)}
	for name, test := range map[string]struct {
		past   func(s *site, user string, isExposed bool)
		isUsed bool
	}{
		"before the experiment was declared": {func(s *site, user string, isExposed bool) {
			if !isExposed {
				s.event("watch", user, unassigned, withParams("passport", user))
			}
		}, true},
		"with other params": {func(s *site, user string, isExposed bool) {
			if !isExposed {
				s.event("watch", user)
			}
		}, true},
		"logged after the exposure": {func(s *site, user string, isExposed bool) {
			if isExposed {
				s.event("watch", user, longAgo)
			}
		}, false},
		"known to be the user's only after the exposure": {func(s *site, user string, isExposed bool) {
			if !isExposed {
				s.event("watch", user, unassigned)
			}
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "ukey", even, watches)
			got := habits(s, func(user string, isExposed bool) { test.past(s, user, isExposed) }).Arms["new"].Goals["watches"]
			if test.isUsed && (got.VarianceRemoved < 0.8 || got.Verdict != "better" || got.Low > 0.5 || got.High < 0.5) {
				t.Errorf("the past does not reveal the effect of 0.5: %+v", got)
			}
			if !test.isUsed && got.VarianceRemoved != 0 {
				t.Errorf("the past is used: %+v", got)
			}
		})
	}
}

func TestCUPEDIsNotUsedIfKeepHasCutOffTheStart(t *testing.T) {
	s := newSite(t, "params.uid", even, watches)
	s.page("first")
	s.wait(89 * day)
	r := habits(s, func(user string, isExposed bool) {
		if !isExposed {
			s.event("watch", user)
		}
	})
	if got := r.Arms["new"].Goals["watches"]; got.VarianceRemoved != 0 {
		t.Errorf("events that may follow an exposure are used: %+v", got)
	}
	s.expectText(fmt.Sprint(r.Notes), "keep may have deleted")
}

func TestCUPEDIsNotUsedIfTheJournalLacksTheFirstPages(t *testing.T) {
	s := newSite(t, "params.uid", even, watches)
	users := userIDs(1000)
	random := rand.New(rand.NewPCG(1, 2))
	watch := func() { // The arm new adds 2 watches for each user.
		for i, user := range users {
			n := i%5 + random.IntN(2)
			if s.armOf(user) == "new" {
				n += 2
			}
			for range n {
				s.event("watch", user)
			}
		}
	}
	watch() // The pages that led to these are in a file that was not given.
	s.visit(users)
	watch()
	r := s.judge(0)
	if got := r.Arms["new"].Goals["watches"]; got.Low > 2 || got.High < 2 || got.Verdict != "better" {
		t.Errorf("the effect of 2 is taken for the users' habit: %+v", got)
	}
	s.expectText(fmt.Sprint(r.Notes), "probably lacks earlier pages")
}

// chances has 2,000 users see a page over 20 days, and then send each event with their arm's chance.
func chances(s *site, byEvent map[string]map[string]float64) *Report {
	random := rand.New(rand.NewPCG(3, 4))
	for _, user := range userIDs(2000) {
		s.wait(day / 100)
		arm := s.page(user)
		for _, event := range []string{"watch", "dislike"} {
			if random.Float64() < byEvent[event][arm] {
				s.event(event, user)
			}
		}
	}
	return s.judge(0)
}

func TestTheConclusion(t *testing.T) {
	type byArm = map[string]float64
	same, more, less := byArm{"control": 0.3, "new": 0.3}, byArm{"control": 0.3, "new": 0.5}, byArm{"control": 0.5, "new": 0.3}
	for _, test := range []struct {
		watch, dislike byArm
		want           []string
	}{
		{more, same, []string{"On watched, new is better than control: +", "It may still be worse on dislikes (-"}},
		{more, nil, []string{"new is better", "It may still be worse on dislikes (no interval yet)."}},
		{more, more, []string{"new is better", "But it is worse on dislikes (+"}},
		{less, same, []string{"new is worse than control: -", "Keep control."}},
		{same, same, []string{"new is not yet known to differ from control.", "more users"}},
		{same, more, []string{"not yet known to differ", "But it is worse on dislikes", "so consider stopping it."}},
		{nil, nil, []string{"too few users"}},
	} {
		s := newSite(t, "params.uid", even, "watched: {any: watch}, dislikes: {count: dislike, less_is_better: true}")
		r := chances(s, map[string]byArm{"watch": test.watch, "dislike": test.dislike})
		for _, want := range test.want {
			s.expectText(r.Conclusion, want)
		}
	}
}

func TestTheConclusionNamesEveryArm(t *testing.T) {
	s := newSite(t, "params.uid", "control: 1, good: 1, best: 1, bad: 1", "watched: {any: watch}")
	r := chances(s, map[string]map[string]float64{"watch": {"control": 0.4, "good": 0.7, "best": 0.8, "bad": 0.1}})
	for _, want := range []string{"good is better", "best is better", "bad is worse", "not compared with each other"} {
		s.expectText(r.Conclusion, want)
	}
}

func TestAnEventThatFollowsAPageCountsThoughItsClockIsSlow(t *testing.T) {
	s := newSite(t, "params.uid", even, watches)
	for _, user := range userIDs(100) {
		s.event("watch", user)
		s.page(user)
		s.event("watch", user, members{"time": s.now.Truncate(time.Second)})
		s.event("watch", user, members{"time": s.now.Add(-30 * time.Second)})
	}
	s.expectWatches(s.judge(0), 100, 200)
}

func TestARobotIsNamedAsTheCauseOfAWideInterval(t *testing.T) {
	s := newSite(t, "params.uid", even, "seconds: {sum: params.seconds, of: watch}")
	for _, user := range userIDs(300) {
		s.page(user)
		s.event("watch", user, withParams("seconds", 60))
	}
	if notes := s.judge(0).Notes; notes != nil {
		t.Errorf("with no robot, the notes are %q", notes)
	}
	s.event("watch", "u0", withParams("seconds", 18000))
	s.expectText(fmt.Sprint(s.judge(0).Notes), "One user accounts for 50% of what seconds counts")
}

func TestTheHistoryIsEvenlySpacedAndEndsInThePresent(t *testing.T) {
	s := newSite(t, "params.uid", even, watches)
	r := chances(s, map[string]map[string]float64{"watch": {"control": 0.3, "new": 0.5}})
	if len(r.History) != maxLooks {
		t.Fatalf("there are %d looks", len(r.History))
	}
	for i, look := range r.History {
		users := look.Arms["control"].Users + look.Arms["new"].Users
		wantTime := r.Phases[0].From.Add(20 * day / maxLooks * time.Duration(i+1))
		if want := 2000 * (i + 1) / maxLooks; users < want-1 || users > want+1 || look.Time.Sub(wantTime).Abs() > time.Hour {
			t.Errorf("look %d has %d users at %v", i, users, look.Time)
		}
	}
	last, _ := json.Marshal(r.History[maxLooks-1].Arms)
	present, _ := json.Marshal(r.Arms)
	s.expectText(string(last), string(present))
}

func TestAMismatchWithholdsTheVerdictAndEveryInterval(t *testing.T) {
	s := newSite(t, "params.uid", even, watches)
	for i, user := range userIDs(4000) {
		if s.armOf(user) == "new" && i > 1000 && i%3 == 0 {
			continue // The arm has begun to fail for some users.
		}
		if s.page(user) == "new" || i%2 == 0 {
			s.event("watch", user)
		}
	}
	r := s.judge(0)
	s.expectText(r.Withheld, "The arm new has")
	s.expectText(r.Conclusion, "There is no verdict. The arm new has")
	text, _ := json.Marshal(r)
	if r.SampleRatioP >= 0.001 || strings.Contains(string(text), `"low"`) || strings.Contains(string(text), `"better"`) {
		t.Errorf("the report is %s", text)
	}
}

func TestOtherReasonsForNoVerdict(t *testing.T) {
	for want, prepare := range map[string]func(*site){
		"No page in the journal": func(s *site) { s.event("watch", "ann") },
		"has no users yet":       func(s *site) { s.page("ann") },
		"has no goals": func(s *site) {
			s.goals = ""
			s.deploy(even)
			s.visit(userIDs(100))
		},
	} {
		s := newSite(t, "params.uid", even, watches)
		prepare(s)
		s.expectText(s.judge(0).Withheld, want)
	}
}

func TestAJudgementEndsWithItsContextOrItsMemory(t *testing.T) {
	s := newSite(t, "params.uid", even, watches)
	s.visit(userIDs(200))
	s.event("watch", "", unassigned, withParams(), members{"page_id": "p"})
	o := Options{Journal: journal.Files{s.save()}}
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Judge(canceled, s.plan, s.plan.Experiments[0], o); !errors.Is(err, context.Canceled) {
		t.Errorf("a canceled judgement gives %v", err)
	}
	needed := 0
	o.Reserve = func(bytes int) error {
		needed += bytes
		return nil
	}
	_, err := Judge(t.Context(), s.plan, s.plan.Experiments[0], o)
	s.must(err)
	full := errors.New("full")
	for _, left := range []int{0, needed / 2, needed - 1} {
		o.Reserve = func(bytes int) error {
			left -= bytes
			if left < 0 {
				return full
			}
			return nil
		}
		if _, err := Judge(t.Context(), s.plan, s.plan.Experiments[0], o); !errors.Is(err, full) {
			t.Errorf("with too little memory, a judgement gives %v", err)
		}
	}
}
