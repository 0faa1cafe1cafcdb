package experiment

import (
	"fmt"
	"math"
	"slices"
)

const startAfresh = " Once that is fixed, rename the experiment to start afresh."

// whyWithheld returns why arms with these numbers of users must get no verdict, or "" if they may.
func (r *Report) whyWithheld(users []int) string {
	total := 0
	for _, n := range users {
		total += n
	}
	switch {
	case total == 0:
		return "No page in the journal has come to the experiment. A page counts only if its scene uses experiments." + r.Experiment + ", and its request has a user."
	case len(users) == 1:
		return fmt.Sprintf("Only %s has a share in this phase, so there is nothing to compare it with.", r.ArmNames[0])
	case r.SampleRatioP < mismatchP:
		return r.describeMismatch(users, total)
	case slices.Contains(users, 0):
		return fmt.Sprintf("The arm %s has no users yet.", r.ArmNames[slices.Index(users, 0)])
	case len(r.Goals) == 0:
		return "The experiment has no goals. Add some to the rules, as in goals: {watched: {any: watch}}. They apply to what the journal already has."
	}
	return ""
}

// describeMismatch names the arm that falls furthest short of its share.
func (r *Report) describeMismatch(users []int, total int) string {
	expected := func(arm int) float64 { return r.shares[arm] * float64(total) }
	shortfall := func(arm int) float64 { return (expected(arm) - float64(users[arm])) / math.Sqrt(expected(arm)) }
	short := 0
	for arm := range users {
		if shortfall(arm) > shortfall(short) {
			short = arm
		}
	}
	return fmt.Sprintf("The arm %s has %s, where its share should give about %s. Chance explains that less than once in a thousand times, "+
		"so the arms' users may not be alike. Look for requests that fail in one arm, or for a caller that asks only for some users' pages."+startAfresh,
		r.ArmNames[short], plural(users[short], "user"), count(int(math.Round(expected(short)))))
}

// whyIncomparable returns a reason for no verdict that the numbers of users do not show, or "".
func (t *tally) whyIncomparable() string {
	switch {
	case t.carriedOverFrom > 0 && len(t.members) == 0:
		return "This phase has no users who are new to the experiment."
	case t.lateArm != "":
		return fmt.Sprintf("The users of the arm %s got their first page later than the others. Chance explains that less than once in ten thousand times, "+
			"so the arm probably loses pages, and its users count for a shorter time. Look for requests that fail in that arm."+startAfresh, t.lateArm)
	}
	return ""
}
