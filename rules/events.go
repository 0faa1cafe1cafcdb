package rules

import (
	"fmt"
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// eventForm returns the form of an event, which has the options of one kind of action.
func eventForm(catalog plan.Catalog) spec.Form {
	var forms []spec.Form
	for _, kind := range catalog.Actions {
		forms = append(forms, spec.Object(kind.Options[0].Name+" event", kind.Options))
	}
	return spec.Either(forms...)
}

// eventKeys returns every key that an event can have. None is required until the kind of action is known.
func eventKeys(catalog plan.Catalog) (keys []spec.Option) {
	for _, kind := range catalog.Actions {
		for _, option := range kind.Options {
			keys = append(keys, spec.Option{Name: option.Name})
		}
	}
	return keys
}

func (l *loader) loadEvents(pairs []spec.Pair) {
	for _, pair := range pairs {
		e := &plan.Event{Name: pair.Key.Name()}
		if _, err := l.plan.Param("item"); err == nil {
			pair.Key.ReportError("an event carries its item as item, and there is a param of that name", "rename the param")
		}
		if kind, ok := l.actionKindOf(pair.Value); ok {
			l.configureAction(e, kind, pair.Value.Options(kind.Options...))
		}
		l.plan.Events = append(l.plan.Events, e)
	}
}

// actionKindOf returns the kind of action that an event chooses. It reports an event that chooses none.
func (l *loader) actionKindOf(event *spec.Node) (_ plan.ActionKind, ok bool) {
	given := event.Options(eventKeys(l.catalog)...)
	var keys []string
	for _, kind := range l.catalog.Actions {
		key := kind.Options[0].Name
		if given[key] != nil {
			return kind, true
		}
		keys = append(keys, key)
	}
	if event.IsMap() || event.IsNull() {
		event.ReportError("the event does nothing", "add "+strings.Join(keys, " or ")+", with the name of a list source")
	}
	return plan.ActionKind{}, false
}

func (l *loader) configureAction(e *plan.Event, kind plan.ActionKind, o spec.Options) {
	target := o[kind.Options[0].Name]
	var recipe *plan.Recipe
	if target.Choice("source", sortedKeys(l.sources)...) >= 0 {
		e.Source = l.sources[target.String()].Source
		checkEventSource(e.Source, target)
		recipe = l.plan.RecipeOf(e.Source)
	}
	e.Action = kind.Configure(o, e.Source, recipe)
}

// checkEventSource reports a source that is not a stored list with one key for each request.
func checkEventSource(s *plan.Source, n *spec.Node) {
	switch {
	case s.Schema == nil: // The source has an error of its own.
	case s.Computation != nil:
		n.ReportError(s.Name+" is computed from other sources, and has nothing stored", "name a list that has a key")
	case s.Schema.Type != value.ListType:
		n.ReportError(fmt.Sprintf("%s is of type %s", s.Name, s.Schema.Type), "name a list")
	case s.Each != nil || s.PerItem:
		n.ReportError(s.Name+" reads many keys, and an event changes one", "name a list whose key follows from the params")
	}
}
