package eventlog

import (
	"slices"

	"github.com/recod/recod/rules/plan"
)

// WatchEvents returns the names of the log's events that are watches under some rules. That is [Watch]. Rules that have no
// such event may call it something else: then it is also every event that prepends to their only built history.
func (l *Log) WatchEvents(p *plan.Plan) []string {
	histories := slices.DeleteFunc(slices.Clone(p.Sources), func(s *plan.Source) bool {
		return s.Recipe == nil || s.Recipe.HistoryLength == 0 || s.Recipe.Events != nil
	})
	if _, err := p.Event(Watch); err == nil || !l.named || len(histories) != 1 {
		return []string{Watch}
	}
	return append(prepending(p, histories[0]), Watch)
}

// EventsFor returns the names of the events that a built source learns from. Unless its recipe names them, a history has
// the events that prepend to it, and any other source has the watches.
func (l *Log) EventsFor(p *plan.Plan, s *plan.Source) []string {
	switch own := prepending(p, s); {
	case s.Recipe.Events != nil:
		return s.Recipe.Events
	case s.Recipe.HistoryLength == 0 || own == nil || !l.named:
		return l.WatchEvents(p)
	case slices.Equal(append(slices.Clone(own), Watch), l.WatchEvents(p)):
		return l.WatchEvents(p)
	default:
		return own
	}
}

// prepending returns the names of the events that prepend to a list.
func prepending(p *plan.Plan, list *plan.Source) (names []string) {
	for _, e := range p.Events {
		prepends := func(a *plan.Action) bool { return a.Keep > 0 && p.Sources[a.Source.Index].SharesKeysWith(list) }
		if slices.ContainsFunc(e.Actions, prepends) {
			names = append(names, e.Name)
		}
	}
	return names
}
