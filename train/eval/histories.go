package eval

import (
	"slices"

	"github.com/recod/recod/rules/actions"
	"github.com/recod/recod/rules/plan"
)

// withHistoryEvents returns the site's plan, with an action that prepends to each built history which no event of the log
// prepends to. Such rules keep their histories current by building often. A history that stood still from the cut on would
// treat every later user as a stranger, and recommend what they have since watched.
func (s *site) withHistoryEvents() *plan.Plan {
	p := *s.plan
	p.Events = slices.Clone(p.Events)
	for _, history := range p.Sources {
		isRead := slices.ContainsFunc(s.needed, history.SharesKeysWith)
		if history.Recipe == nil || history.Recipe.HistoryLength == 0 || !isRead || s.logPrependsTo(history) {
			continue
		}
		if s.By == ByTime {
			s.Note("no event of the log prepends to " + history.Name + ", so it is kept current as if it were built again after every watch")
		}
		prepend := &plan.Action{
			Target: plan.Target{Source: history}, Effect: actions.Prepend(history.Recipe.HistoryLength), Needs: history.Needs, NeedsItem: true,
		}
		for _, name := range s.Training.EventsFor(s.plan, history) {
			addAction(&p, name, prepend)
		}
	}
	return &p
}

func (s *site) logPrependsTo(list *plan.Source) bool {
	prepends := func(a *plan.Action) bool { return a.Inserts() && a.Source.SharesKeysWith(list) }
	return slices.ContainsFunc(s.plan.Events, func(e *plan.Event) bool { return s.rows[e.Name] > 0 && slices.ContainsFunc(e.Actions, prepends) })
}

// addAction replaces one of a plan's events by a copy that has another action. It adds the event if the plan lacks it.
func addAction(p *plan.Plan, name string, action *plan.Action) {
	i := slices.IndexFunc(p.Events, func(e *plan.Event) bool { return e.Name == name })
	if i < 0 {
		p.Events = append(p.Events, &plan.Event{Name: name, Actions: []*plan.Action{action}})
		return
	}
	event := *p.Events[i]
	event.Actions = append(slices.Clip(event.Actions), action)
	p.Events[i] = &event
}
