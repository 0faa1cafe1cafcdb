package rules

import (
	"cmp"
	"fmt"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/value"
)

var eventOptions = []spec.Option{
	{Name: "prepend", Is: spec.Name, Doc: "the list source that gets the item at its front", Required: true},
	{Name: "keep", Is: spec.Whole, Doc: "how many entries that list keeps; by default as many as its build does, or else all, up to the limit of a list"},
}

func (l *loader) loadEvents(pairs []spec.Pair) {
	for _, pair := range pairs {
		o := pair.Value.Options(eventOptions...)
		e := &plan.Event{Name: pair.Key.Name(), Keep: o["keep"].Int(1, limit.ListEntries)}
		if _, err := l.plan.Param("item"); err == nil {
			pair.Key.Mistake("an event carries its item as item, and there is a param of that name", "rename the param")
		}
		if o["prepend"].Choice("source", names(l.sources)...) >= 0 {
			e.Source = l.sources[o["prepend"].String()].Source
			checkEventSource(e.Source, o["prepend"])
			l.fitToBuild(e, o)
		}
		l.plan.Events = append(l.plan.Events, e)
	}
}

// fitToBuild has an event agree with the build of its history, if there is one.
func (l *loader) fitToBuild(e *plan.Event, o spec.Options) {
	built := 0
	if recipe := l.plan.RecipeOf(e.Source); recipe != nil {
		built = recipe.History
	}
	e.Keep = cmp.Or(e.Keep, built, limit.ListEntries)
	if e.Keep < built {
		o["keep"].WarnAt(0, fmt.Sprintf("%s is built with up to %d entries, and one event cuts it to %d", e.Source.Name, built, e.Keep),
			"remove keep here; to shorten the history, give keep to its build")
	}
}

func checkEventSource(s *plan.Source, n *spec.Node) {
	switch {
	case s.Schema == nil: // for a mistake of its own
	case s.Computation != nil:
		n.Mistake(s.Name+" is computed from other sources, and has nothing stored", "name a list that has a key")
	case s.Schema.Type != value.ListType:
		n.Mistake(fmt.Sprintf("%s is of type %s", s.Name, s.Schema.Type), "name a list")
	case s.Each != nil || s.PerItem:
		n.Mistake(s.Name+" reads many keys, and an event changes one", "name a list whose key follows from the params")
	}
	for _, tier := range s.Storage {
		if tier.Format.Kind == format.Set {
			n.Mistake(fmt.Sprintf("%s is a set in %s, which has no front, and no oldest entry to drop", s.Name, tier.Store.Name), "use format: zset")
		}
	}
}
