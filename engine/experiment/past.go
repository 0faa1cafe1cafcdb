package experiment

import (
	"time"

	"github.com/recod/recod/engine/experiment/internal/stats"
	"github.com/recod/recod/rules/plan"
)

// A user's past is what they did before their first exposure. If the journal lacks that exposure, the past has some of the
// arm's effect, and CUPED would subtract it. This file has the two checks for that, and these are their notes.
const (
	startMayBeDeleted = "The journal's keep may have deleted the start of the experiment. Users count from their first page that is left, and CUPED is not used."
	armsHadOtherPasts = "CUPED is not used, because the arms already differ in what their users did before their first page. " +
		"The journal probably lacks earlier pages. Judge the journals of all the nodes together, from before the experiment began."
)

// mayLackStart reports whether the journal's keep may have deleted the experiment's first pages. That is so if the journal is
// about as old as keep allows, and already has the experiment when it begins.
func (a *activity) mayLackStart(j *plan.Journal) bool {
	if j == nil || a.firstExposed.IsZero() {
		return false
	}
	margin := j.Keep / 10
	age := time.Since(a.firstLogged)
	// A node with no traffic goes on deleting. But a journal that is far older than keep is a copy, from which nothing is deleted.
	isFull := a.lastLogged.Sub(a.firstLogged) > j.Keep-margin || (age-j.Keep).Abs() < margin
	return isFull && a.firstExposed.Sub(a.firstLogged) < margin
}

// pastsDiffer reports whether an arm's past differs from the control's by more than chance explains, on any measure.
// It must be called before looks.
func (t *tally) pastsDiffer() bool {
	amount := 0
	for index := range t.records.length {
		amount = t.addUp(index, amount)
	}
	defer t.rewind()
	comparisons := (len(t.phase.split.Arms) - 1) * len(t.measures)
	for measure := range t.measures {
		arms := make([]stats.Sample, len(t.phase.split.Arms))
		for at, m := range t.members {
			arms[m.arm].Add(stats.Observation{Value: t.totalsOf(at)[measure].before, Per: 1})
		}
		for arm := 1; arm < len(arms); arm++ {
			if stats.Compare(&arms[0], &arms[arm], comparisons).Verdict != stats.Undecided {
				return true
			}
		}
	}
	return false
}
