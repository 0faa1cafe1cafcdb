package experiment

import (
	"slices"
	"strings"

	"github.com/recod/recod/rules/plan"
)

// exposure is a page that came to the experiment.
type exposure struct {
	record int // its index in activity.records
	clock  int64
	user   plan.UserHash
	arm    string
	split  *plan.Split // nil if the line does not record it
	rules  string
}

// exposures has the pages that came to the experiment, in order.
type exposures struct {
	experiment *plan.Experiment
	meter      *meter

	pages list[exposedPage]
	runs  list[run]
	// armNames has every arm that a page was in.
	armNames []string
	versions []*version
}

type exposedPage struct {
	record uint32
	arm    int32 // an index into exposures.armNames
}

// run is consecutive exposures that have one version.
type run struct {
	version  *version
	from, to int64
	pages    int
	// phase is set once the phases have been found.
	phase *phase
}

// version is a split that pages record. For the pages of older releases, which record none, it is the rules that made them.
type version struct {
	split *plan.Split
	rules string
	// differs marks rules that put some user in another arm than the present rules do.
	differs bool
}

func (x *exposures) add(e exposure) {
	arm := slices.Index(x.armNames, e.arm)
	if arm < 0 {
		arm = len(x.armNames)
		x.armNames = append(x.armNames, strings.Clone(e.arm))
	}
	x.pages.add(x.meter, exposedPage{uint32(e.record), int32(arm)})

	v := x.versionOf(e)
	if e.split == nil && e.arm != x.experiment.Arms[x.experiment.ArmOf(e.user)] {
		v.differs = true
	}
	if x.runs.length == 0 || x.runs.at(x.runs.length-1).version != v {
		x.runs.add(x.meter, run{version: v, from: e.clock})
	}
	last := x.runs.at(x.runs.length - 1)
	last.to = e.clock
	last.pages++
}

func (x *exposures) versionOf(e exposure) *version {
	for _, v := range slices.Backward(x.versions) {
		if v.split != nil && e.split != nil && v.split.Equal(e.split) || v.split == nil && e.split == nil && v.rules == e.rules {
			return v
		}
	}
	v := &version{split: e.split, rules: strings.Clone(e.rules)}
	x.versions = append(x.versions, v)
	return v
}

// splitOf returns a version's split. If the pages record none, it is taken to be the present split. isGuess says that their arms
// show otherwise.
func (x *exposures) splitOf(v *version) (split *plan.Split, isGuess bool) {
	if v.split != nil {
		return v.split, false
	}
	return &x.experiment.Split, v.differs
}

// all is an iter.Seq2 of each page with its phase.
func (x *exposures) all(yield func(*exposedPage, *phase) bool) {
	next := 0
	for _, r := range x.runs.all() {
		for range r.pages {
			if !yield(x.pages.at(next), r.phase) {
				return
			}
			next++
		}
	}
}
