package experiment

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/recod/recod/engine/journal"
)

func TestAChangeOfSharesStartsAPhaseAndRaisesNoAlarm(t *testing.T) {
	s := newSite(t, "params.uid", careful, watches)
	users := userIDs(1500)
	s.visit(users[:1000])
	s.event("watch", "u999")
	during := s.now
	s.wait(time.Hour)
	s.deploy(even)
	s.visit(users[500:])
	s.event("watch", "u999")
	s.event("watch", "u999")
	s.event("watch", "u0")                            // She has had no page in the second phase.
	s.event("watch", "u998", members{"time": during}) // This is late, and from the first phase.

	latest, first := s.judge(0), s.judge(1)
	s.expectPhases(latest, 2, 0.1, 0.5)
	s.expectPhases(first, 1, 0.1, 0.5)
	s.expectWatches(latest, 1000, 2)
	s.expectWatches(first, 1000, 2)
	moved := 0
	for _, user := range users[500:1000] {
		if position := hashOf(user); position >= "8" && position < "e6666666" {
			moved++
		}
	}
	s.expectText(fmt.Sprint(latest.Notes), fmt.Sprintf("%d have also been in an arm", moved))

	_, err := Judge(t.Context(), s.plan, s.plan.Experiments[0], Options{Journal: journal.Files{s.save()}, Phase: 3})
	s.expectText(fmt.Sprint(err), "e has no phase 3: the journal has 2 phases")
}

func TestAnEarlierPhaseIsNotAUsersPast(t *testing.T) {
	s := newSite(t, "params.uid", careful, watches)
	for _, arms := range []string{careful, even} {
		s.deploy(arms)
		for i, user := range userIDs(300) {
			s.page(user)
			for range i % 5 {
				s.event("watch", user)
			}
		}
	}
	if got := s.judge(0).Arms["new"].Goals["watches"]; got.VarianceRemoved != 0 {
		t.Errorf("CUPED uses what an arm may have caused: %+v", got)
	}
}

func TestSharesThatMoveNobodyStartNoPhase(t *testing.T) {
	s := newSite(t, "params.uid", even, watches)
	for _, arms := range []string{"control: 7, new: 3", "control: 0.07, new: 0.03", "off: 0, control: 70%, new: 30%, later: 0"} {
		s.deploy(arms)
		s.visit(userIDs(200))
	}
	r := s.judge(0)
	s.expectPhases(r, 1, 0.3)
	s.expectText(fmt.Sprint(r.ArmNames), "[control new]")
}

func TestOtherChangesOfTheSplitStartAPhase(t *testing.T) {
	s := newSite(t, "params.uid", even, watches)
	s.visit(userIDs(200))
	s.deploy("new: 50, control: 50")
	s.expectText(fmt.Sprint(s.judge(0).Notes), "The rules now divide the users differently")
	s.visit(userIDs(200))
	s.by = "ukey"
	s.deploy("new: 50, control: 50")
	s.visit(userIDs(200))
	s.expectPhases(s.judge(0), 3, 0.5, 0.5, 0.5)
}

func TestAReturnToEarlierSharesIsANewPhase(t *testing.T) {
	for pages, pause := range map[int]time.Duration{200: 0, 30: time.Hour} {
		s := newSite(t, "params.uid", even, watches)
		for _, arms := range []string{even, careful, even} {
			s.deploy(arms)
			s.visit(userIDs(pages))
			s.wait(pause)
		}
		s.expectPhases(s.judge(0), 3, 0.5, 0.1, 0.5)
	}
}

// rollOut serves 3,000 users from two nodes. share gives the part of the traffic that the node with even shares gets, as the
// deploy goes from 0 to 1. rollOut returns how many users that node served.
func rollOut(s *site, share func(progress float64) float64) (served int) {
	random := rand.New(rand.NewPCG(5, 6))
	old := s.plan
	s.deploy(even)
	deployed := s.plan
	for i, user := range userIDs(3000) {
		s.plan, s.file = old, "a.jsonl"
		if random.Float64() < share(float64(i)/3000) {
			s.plan, s.file = deployed, "b.jsonl"
			served++
		}
		s.page(user)
	}
	return served
}

func TestARollingDeployMakesTwoPhases(t *testing.T) {
	s := newSite(t, "params.uid", careful, watches)
	served := rollOut(s, func(progress float64) float64 { return 2*progress - 0.5 })
	s.expectPhases(s.judge(0), 2, 0.1, 0.5)
	s.expectPhases(s.judge(1), 1, 0.1, 0.5)
	s.expectWatches(s.judge(0), served, 0)
	s.expectWatches(s.judge(1), 3000-served, 0)
}

func TestACanaryThatIsWithdrawnDoesNotEndThePhase(t *testing.T) {
	s := newSite(t, "params.uid", careful, watches)
	served := rollOut(s, func(progress float64) float64 { return 0.3 - progress })
	r := s.judge(0)
	s.expectPhases(r, 1, 0.1, 0.5)
	s.expectWatches(r, 3000-served, 0)
}

func TestPagesOfAnOlderReleaseJoinThePhaseThatTheirArmsFit(t *testing.T) {
	s := newSite(t, "params.uid", careful, watches)
	users := userIDs(1500)
	for _, user := range users[:500] {
		s.page(user, unassigned)
	}
	s.deploy(even)
	for _, user := range users[500:1000] {
		s.page(user, unassigned)
	}
	s.visit(users[1000:])
	r := s.judge(0)
	s.expectWatches(r, 1000, 0)
	if r.Phase != 2 || r.Withheld != "" {
		t.Errorf("phase %d is judged: %s", r.Phase, r.Withheld)
	}
	s.expectText(fmt.Sprint(s.judge(1).Notes), "do not record their shares")
}
