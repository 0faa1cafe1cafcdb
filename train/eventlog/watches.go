package eventlog

import (
	"slices"

	"github.com/recod/recod/rules/plan"
)

// WatchEvents returns the names of the log's events that are watches under some rules. That is [Watch], unless neither the log nor
// the rules have such an event. It is then the events that prepend to the rules' only built history.
func (l *Log) WatchEvents(p *plan.Plan) []string {
	if history := soleHistory(p); history != nil && !l.hasWatches && prepending(p, history) != nil {
		return prepending(p, history)
	}
	return []string{Watch}
}

// EventsFor returns the names of the events that a built source learns from. Unless its recipe names them, a history has
// the events that prepend to it, and any other source has the watches.
func (l *Log) EventsFor(p *plan.Plan, s *plan.Source) []string {
	own := prepending(p, s)
	switch history := soleHistory(p); {
	case s.Recipe.Events != nil:
		return s.Recipe.Events
	case s.Recipe.HistoryLength == 0 || own == nil:
		return l.WatchEvents(p)
	case !l.named && (l.forAnyHistory || !hasWatchEvent(p)):
		return l.WatchEvents(p)
	case history != nil && history.Index == s.Index: // The rules have another name for a watch.
		return append(own, Watch)
	}
	return own
}

// WeighedEvents returns the names of the events whose weights can matter to a build of some sources.
func WeighedEvents(p *plan.Plan, sources []*plan.Source) []string {
	names := []string{Watch}
	if history := soleHistory(p); history != nil {
		names = append(names, prepending(p, history)...)
	}
	for _, s := range sources {
		if s.Recipe != nil && s.Recipe.HistoryLength == 0 {
			names = append(names, s.Recipe.Events...)
		}
	}
	return names
}

// Prepending returns the names of the log's events that prepend to a list.
func (l *Log) Prepending(p *plan.Plan, list *plan.Source) []string {
	return slices.DeleteFunc(prepending(p, list), func(name string) bool { return l.Rows()[name] == 0 })
}

func hasWatchEvent(p *plan.Plan) bool {
	_, err := p.Event(Watch)
	return err == nil
}

// soleHistory returns the only built history of rules that have no event named [Watch], or else nil.
func soleHistory(p *plan.Plan) *plan.Source {
	histories := slices.DeleteFunc(slices.Clone(p.Sources), func(s *plan.Source) bool {
		return s.Recipe == nil || s.Recipe.HistoryLength == 0 || s.Recipe.Events != nil
	})
	if hasWatchEvent(p) || len(histories) != 1 {
		return nil
	}
	return histories[0]
}

// prepending returns the names of the events that prepend to a list.
func prepending(p *plan.Plan, list *plan.Source) (names []string) {
	for _, e := range p.Events {
		prepends := func(a *plan.Action) bool { return a.Inserts() && p.Sources[a.Source.Index].SharesKeysWith(list) }
		if slices.ContainsFunc(e.Actions, prepends) {
			names = append(names, e.Name)
		}
	}
	return names
}
