package experiment

import (
	"fmt"
	"math"
	"time"

	"github.com/recod/recod/rules/plan"
)

// notesOnLatest returns what a reader who asked for no phase should know about the one that was chosen.
func notesOnLatest(chosen, latest *phase, e *plan.Experiment) (all []string) {
	if chosen != latest {
		all = append(all, fmt.Sprintf("In phase %d, all users are in %s. So this report is on phase %d.", latest.number, latest.split.Arms[0], chosen.number))
	}
	if !latest.split.Equal(&e.Split) {
		all = append(all, "The rules now divide the users differently. Their first page will begin a new phase.")
	}
	return all
}

// notes returns what a reader should know about how the figures came about. The tally must have added up every record.
func notes(t *tally) (all []string) {
	notef := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	if t.carriedOverFrom > 0 {
		notef("Only users who are new to the experiment count in this phase, because the arms of phase %d brought users back at different rates. "+
			"See that phase's report. To count all users again, rename the experiment.", t.carriedOverFrom)
	}
	if t.phase.until == 0 && t.firstUnexposed > 0 && timeOf(t.clock).Sub(timeOf(t.firstUnexposed)) > 24*time.Hour {
		notef("No page has come to the experiment since %s, but what its users do still counts. If it is over, take it out of the scenes.",
			timeOf(t.firstUnexposed).Format(time.DateOnly))
	}
	if t.moved > 0 && len(t.phase.split.Arms) > 1 {
		notef("Of this phase's users, %s have also been in an arm of another name. Any lasting effect of that arm counts for their present one.", count(t.moved))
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
			notef("For %s, %s gives no number for %s of the journal's %s. Those add 0.", g.Name, m.Amount.Text, count(m.unusable), plural(m.lines, "event"))
		}
		if user, share := t.dominantMember(g); user != nil {
			notef("One user accounts for %.0f%% of what %s counts, which widens its interval. That user's first page is at %s. "+
				"If it is a robot, erase it, and ask again.", 100*share, g.Name, timeOf(user.entryTime).Format(time.RFC3339Nano))
		}
	}
	return all
}

// dominantMember returns a member who has a large share of either of a goal's totals, with that share, or nil.
func (t *tally) dominantMember(g goal) (_ *member, share float64) {
	const largeShare, fewestActive = 0.1, 200 // Among fewer users, such a share is not unusual.
	for _, measure := range []int{g.measure, g.per} {
		if g.Any || measure < 0 {
			continue
		}
		var sum, largest float64
		var active, owner int
		for at := range t.members {
			size := math.Abs(t.totalsOf(at)[measure].since)
			sum += size
			if size > 0 {
				active++
			}
			if size > largest {
				largest, owner = size, at
			}
		}
		if active >= fewestActive && largest > largeShare*sum {
			return &t.members[owner], largest / sum
		}
	}
	return nil, 0
}
