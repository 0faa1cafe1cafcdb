package experiment

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/recod/recod/engine/experiment/internal/stats"
)

const ramped = "control: 40, new: 60"

// visitAndWatch has each user watch as much as is their habit. Their page is in the journal unless isLost says otherwise.
func visitAndWatch(s *site, rng *rand.Rand, users []string, isLost func(user string) bool) {
	for i, user := range users {
		if !isLost(user) {
			s.page(user)
		}
		for range i%4 + rng.IntN(2) {
			s.event("watch", user)
		}
	}
	s.wait(day)
}

func (s *site) expectUndecided(r *Report, goal string) {
	s.Helper()
	if got := r.Arms["new"].Goals[goal]; got.Verdict != stats.Undecided || !got.Low.IsKnown() {
		s.Errorf("arms that are the same give %+v: %s", got, r.Conclusion)
	}
}

func TestAnArmThatLosesSomeFirstPagesGetsNoVerdict(t *testing.T) {
	for _, loss := range []float64{0, 0.2} {
		s := newSite(t, "params.uid", even, watches)
		rng := rand.New(rand.NewPCG(1, 2))
		for range 4 {
			visitAndWatch(s, rng, userIDs(2000), func(user string) bool { return s.armOf(user) == "new" && rng.Float64() < loss })
		}
		r := s.judge(0)
		if loss == 0 {
			s.expectUndecided(r, "watches")
			continue
		}
		s.expectText(r.Conclusion, "There is no verdict. The users of the arm new got their first page later")
		if got := r.Arms["new"].Goals["watches"]; r.SampleRatioP < mismatchP || got.Low.IsKnown() {
			t.Errorf("the sample ratio has p = %v, and the result is %+v", r.SampleRatioP, got)
		}
	}
}

func TestPagesThatAnEarlierPhaseLostDoNotLengthenAPast(t *testing.T) {
	s := newSite(t, "params.uid", even, watches)
	rng := rand.New(rand.NewPCG(3, 4))
	users := userIDs(3000)
	visitAndWatch(s, rng, users, func(string) bool { return true })
	visitAndWatch(s, rng, users, func(user string) bool { return s.armOf(user) == "new" && rng.Float64() < 0.3 })
	s.deploy(ramped)
	visitAndWatch(s, rng, users, func(string) bool { return false })
	r := s.judge(0)
	s.expectUndecided(r, "watches")
	if got := r.Arms["new"].Goals["watches"]; got.VarianceRemoved < 0.5 {
		t.Errorf("CUPED is not used: %+v", got)
	}
}

func TestAnArmThatBringsUsersBackIsNotCalledWorseInTheNextPhase(t *testing.T) {
	for _, newcomers := range []int{0, 1000} {
		s := newSite(t, "params.uid", even, "watched: {any: watch}")
		users := userIDs(3000 + newcomers)
		s.visit(users[:3000])
		// Every third user comes back and watches. The new arm also brings back some who do not watch.
		var second []int
		for i, user := range users {
			if i >= 3000 || i%3 == 0 || i%3 == 1 && s.armOf(user) == "new" {
				second = append(second, i)
			}
		}
		s.wait(day)
		s.deploy(ramped)
		for _, i := range second {
			s.page(users[i])
			if i%3 == 0 {
				s.event("watch", users[i])
			}
		}
		r := s.judge(0)
		s.expectText(fmt.Sprint(r.Notes), "the arms of phase 1 brought users back at different rates")
		if r.users() != newcomers {
			t.Errorf("%d users count, want %d", r.users(), newcomers)
		}
		if newcomers > 0 {
			s.expectUndecided(r, "watched")
		} else {
			s.expectText(r.Withheld, "no users who are new")
		}
	}
}

func TestAnExperimentThatHasEndedKeepsItsResult(t *testing.T) {
	for want, end := range map[string]func(s *site, user string){
		"No scene uses the experiment any more": func(s *site, user string) {
			s.plan.Scenes = nil
			s.page(user, unassigned, members{"experiments": nil})
		},
		"In phase 2, all users are in control": func(s *site, user string) {
			if len(s.plan.Experiments[0].Experiment.Split.Arms) > 1 {
				s.deploy("control: 100, new: 0")
			}
			s.page(user)
		},
	} {
		s := newSite(t, "params.uid", even, "watched: {any: watch}")
		for i, user := range userIDs(400) {
			if s.page(user) == "control" || i%2 == 0 {
				s.event("watch", user)
			}
		}
		for _, user := range userIDs(400) {
			end(s, user)
			s.event("watch", user)
		}
		r := s.judge(0)
		s.expectText(r.Conclusion, "new is worse than control")
		s.expectText(strings.Join(r.Notes, " "), want)
	}
}

func TestAnExperimentThatNoPageComesToSaysSo(t *testing.T) {
	s := newSite(t, "params.uid", even, watches)
	s.visit(userIDs(10))
	s.page("u1", unassigned, members{"experiments": nil})
	s.wait(2 * day)
	s.event("watch", "u1")
	r := s.judge(0)
	s.expectWatches(r, 10, 1)
	s.expectText(fmt.Sprint(r.Notes), "No page has come to the experiment since 2020-01-01")
}
