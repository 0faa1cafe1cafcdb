package experiment

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/engine/experiment/internal/stats"
)

// conclude says what to make of each arm.
func (r *Report) conclude() string {
	if r.Withheld != "" {
		return "There is no verdict. " + r.Withheld
	}
	var sentences []string
	verdicts := map[stats.Verdict]int{}
	for _, arm := range r.ArmNames[1:] {
		sentences = append(sentences, r.concludeOn(arm)...)
		verdicts[r.Arms[arm].Goals[r.Goals[0].Name].Verdict]++
	}
	if verdicts[stats.Better] > 1 {
		sentences = append(sentences, "The better arms are not compared with each other.")
	}
	if verdicts[stats.Worse] == len(r.ArmNames)-1 {
		sentences = append(sentences, fmt.Sprintf("Keep %s.", r.ArmNames[0]))
	}
	return strings.Join(sentences, " ")
}

// concludeOn says how an arm did: first on the goal that decides, and then on the guards.
func (r *Report) concludeOn(arm string) []string {
	decider := r.Goals[0]
	result := r.Arms[arm].Goals[decider.Name]
	harmed := r.describeGuards(arm, stats.Worse)
	if result.Verdict == stats.Undecided {
		sentence := fmt.Sprintf("On %s, %s is not yet known to differ from %s.", decider.Name, arm, r.ArmNames[0])
		if harmed != "" {
			return []string{sentence, fmt.Sprintf("But it is worse on %s, so consider stopping it.", harmed)}
		}
		return []string{sentence, forecast(result)}
	}
	change, interval := result.Change(decider)
	sentences := []string{fmt.Sprintf("On %s, %s is %s than %s: %s (%s).", decider.Name, arm, result.Verdict, r.ArmNames[0], change, interval)}
	if result.Verdict == stats.Worse {
		return sentences
	}
	if harmed != "" {
		sentences = append(sentences, fmt.Sprintf("But it is worse on %s, so weigh that before you switch.", harmed))
	}
	if open := r.describeGuards(arm, stats.Undecided); open != "" {
		sentences = append(sentences, fmt.Sprintf("It may still be worse on %s.", open))
	}
	return sentences
}

// describeGuards names the guards on which an arm has a verdict, each with its interval. It returns "" if there are none.
func (r *Report) describeGuards(arm string, verdict stats.Verdict) string {
	var guards []string
	for _, guard := range r.Goals[1:] {
		if result := r.Arms[arm].Goals[guard.Name]; result.Verdict == verdict {
			_, interval := result.Change(guard)
			guards = append(guards, fmt.Sprintf("%s (%s)", guard.Name, cmp.Or(interval, "no interval yet")))
		}
	}
	return english.OxfordWordSeries(guards, "and")
}

// forecast says how soon an undecided result may have a verdict.
func forecast(result Result) string {
	switch {
	case result.MoreUsers > 0:
		return fmt.Sprintf("If the difference holds, a decision needs about %s.", plural(result.MoreUsers, "more user"))
	case result.Low.IsKnown():
		return "The difference so far is too small to say how many more users a decision needs."
	}
	return "There are too few users, or they differ too little, to say more."
}
