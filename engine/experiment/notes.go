package experiment

import "fmt"

// notes returns what a reader should know about how the figures came about. isLatest says that no phase was asked for.
func notes(t *tally, phases []*phase, isLatest bool) (all []string) {
	notef := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	if isLatest && len(phases) > 0 && !t.phase.split.Equal(&t.experiment.Split) {
		notef("The rules now divide the users differently. Their first page will begin a new phase.")
	}
	if t.moved > 0 {
		notef("Another arm has also served %s of this phase's users. If its effect on them lasts, the arms look more alike than they are.", count(t.moved))
	}
	if t.withoutCUPED != "" {
		all = append(all, t.withoutCUPED)
	}
	if t.phase.isGuess {
		notef("This phase's pages do not record their shares, and their arms do not fit the present rules. Judge it with the rules that served it.")
	}
	if t.unidentified > 0 && t.experiment.ReadsStores {
		notef("The report leaves out %s that an older release served, since those do not record their user.", plural(t.unidentified, "page"))
	}
	for _, g := range t.goals {
		m := t.measures[g.measure]
		switch {
		case len(t.members) == 0:
		case m.lines == 0:
			notef("The goal %s has nothing to measure: the journal has none of its events from a known user.", g.Name)
		case g.per >= 0 && t.measures[g.per].lines == 0:
			notef("The goal %s has nothing to divide by: the journal has none of its `per` events from a known user.", g.Name)
		case m.unusable > 0:
			notef("For %s, %s gives no number for %s of %s. Those add 0.", g.Name, m.Amount.Text, count(m.unusable), plural(m.lines, "event"))
		}
	}
	return all
}
