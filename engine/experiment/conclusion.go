package experiment

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/engine/experiment/internal/stats"
)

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
		"so the arms' users may not be alike. Look for requests that fail in one arm, or for a caller that asks only for some users' pages.",
		r.ArmNames[short], plural(users[short], "user"), count(int(math.Round(expected(short)))))
}

// conclude says what to make of the report: first of the goal that decides, and then of the guards.
func (r *Report) conclude() string {
	if r.Withheld != "" {
		reason, _, _ := strings.Cut(r.Withheld, ". ")
		return "There is no verdict. " + strings.TrimSuffix(reason, ".") + "."
	}
	control, decider := r.ArmNames[0], r.Goals[0].Name
	better := r.armsThatAre(stats.Better, decider)
	worse := r.armsThatAre(stats.Worse, decider)
	harm := r.describeHarm()
	switch {
	case better != nil && harm != "":
		return fmt.Sprintf("On %s, %s. But %s, so weigh that before you switch.", decider, r.describeChanges(better, "better"), harm)
	case better != nil && len(r.Goals) > 1:
		return fmt.Sprintf("On %s, %s. No guard is known to be worse.", decider, r.describeChanges(better, "better"))
	case better != nil:
		return fmt.Sprintf("On %s, %s.", decider, r.describeChanges(better, "better"))
	case len(worse) == len(r.ArmNames)-1:
		return fmt.Sprintf("On %s, %s. Keep %s.", decider, r.describeChanges(worse, "worse"), control)
	}
	sentence := fmt.Sprintf("On %s, no arm is known to be better than %s yet", decider, control)
	if worse != nil {
		sentence += fmt.Sprintf(", and %s", r.describeChanges(worse, "worse"))
	}
	if harm != "" {
		return fmt.Sprintf("%s. Meanwhile %s, so consider stopping.", sentence, harm)
	}
	return sentence + ". " + r.forecast()
}

func (r *Report) armsThatAre(verdict stats.Verdict, goal string) (names []string) {
	for _, name := range r.ArmNames {
		if r.Arms[name].Goals[goal].Verdict == verdict {
			names = append(names, name)
		}
	}
	return names
}

// describeChanges says how some arms differ from the first on the goal that decides.
func (r *Report) describeChanges(arms []string, verdict string) string {
	var clauses []string
	for _, arm := range arms {
		change, interval := r.Arms[arm].Goals[r.Goals[0].Name].Change(r.Goals[0])
		clauses = append(clauses, fmt.Sprintf("%s is %s than %s: %s (%s)", arm, verdict, r.ArmNames[0], change, interval))
	}
	return strings.Join(clauses, ", and ")
}

// describeHarm names the guards that have got worse, or returns "".
func (r *Report) describeHarm() string {
	var clauses []string
	for _, guard := range r.Goals[1:] {
		if arms := r.armsThatAre(stats.Worse, guard.Name); arms != nil {
			clauses = append(clauses, fmt.Sprintf("%s %s worse on %s", english.WordSeries(arms, "and"), english.PluralWord(len(arms), "is", "are"), guard.Name))
		}
	}
	return english.OxfordWordSeries(clauses, "and")
}

// forecast says how soon the goal that decides may have a verdict.
func (r *Report) forecast() string {
	soonest, hasInterval := 0, false
	for _, name := range r.armsThatAre(stats.Undecided, r.Goals[0].Name) {
		result := r.Arms[name].Goals[r.Goals[0].Name]
		hasInterval = hasInterval || result.Low.IsKnown()
		if result.MoreUsers > 0 && (soonest == 0 || result.MoreUsers < soonest) {
			soonest = result.MoreUsers
		}
	}
	switch {
	case soonest > 0:
		return fmt.Sprintf("If the difference holds, a decision needs about %s.", plural(soonest, "more user"))
	case hasInterval:
		return "The difference so far is too small to say how many more users a decision needs."
	}
	return "There are too few users or events to say more."
}
