package replay

import (
	"slices"

	"github.com/recod/recod/rules/plan"
)

// NeededSources returns the wanted sources, the sources that the actions which write them read, and all that those depend on.
func NeededSources(p *plan.Plan, wanted []*plan.Source) []*plan.Source {
	return p.WithDependencies(slices.Concat(wanted, p.SourcesReadBy(neededActions(p, wanted, nil))))
}

// neededActions returns the given actions, the actions that write the wanted sources, and every action that those depend on.
func neededActions(p *plan.Plan, wanted []*plan.Source, given []*plan.Action) []*plan.Action {
	needed := slices.Clone(given)
	addWriters := func(sources []*plan.Source) {
		for _, s := range p.WithDependencies(sources) {
			for _, e := range p.Events {
				for _, action := range e.Actions {
					if action.Source.MayShareKeysWith(s) && !slices.Contains(needed, action) {
						needed = append(needed, action)
					}
				}
			}
		}
	}
	addWriters(wanted)
	for done := 0; done < len(needed); { // The list grows as it is read.
		addWriters(needed[done].Needs)
		done++
	}
	return needed
}

// withOnly returns a copy of a plan that has only some actions, and only the events that have those. No param of the copy is
// required, because a log need not have the params that the actions do not use.
func withOnly(p *plan.Plan, actions []*plan.Action) *plan.Plan {
	acting := p.WithOptionalParams()
	acting.Events = nil
	for _, e := range p.Events {
		kept := *e
		kept.Actions = slices.DeleteFunc(slices.Clone(e.Actions), func(a *plan.Action) bool { return !slices.Contains(actions, a) })
		if len(kept.Actions) > 0 {
			acting.Events = append(acting.Events, &kept)
		}
	}
	return acting
}
