package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// sharedActionOptions are the keys that every kind of action has.
var sharedActionOptions = []spec.Option{
	{Name: "when", Is: spec.Expression, Doc: "a condition; if it is false, the action is skipped"},
	{Name: "id", Is: spec.Expression, Doc: "the id, or a list of ids, to use in place of the item"},
	{Name: "key", Is: spec.Expression, Doc: "what fills the placeholder in the source's key, or a list of such; by default the placeholder's own value"},
}

// eventForm returns the form of an event, which is a list of actions.
func eventForm(catalog plan.Catalog) spec.Form {
	var forms []spec.Form
	for _, kind := range catalog.Actions {
		forms = append(forms, spec.Object(kind.Options[0].Name+" action", slices.Concat(kind.Options, sharedActionOptions)))
	}
	return spec.ListOf(spec.Either(forms...))
}

func (l *loader) loadEvents(pairs []spec.Pair) {
	for _, pair := range pairs {
		e := &plan.Event{Name: pair.Key.Name()}
		if _, err := l.plan.Param("item"); err == nil {
			pair.Key.ReportError("an event carries its item as item, and there is a param of that name", "rename the param")
		}
		written := pair.Value.List()
		if len(written) == 0 && l.plan.Journal == nil {
			pair.Value.ReportError("the event has no action and the rules have no journal, so nothing would record it",
				"add "+l.actionNames()+", or add a journal section")
		}
		for i, n := range written {
			b := &actionBuilder{loader: l, place: fmt.Sprintf("events.%s.%d.", e.Name, i)}
			if b.build(n) {
				e.Actions = append(e.Actions, &b.Action)
			}
		}
		e.Params = l.plan.ParamsOf(e.Actions)
		l.plan.Events = append(l.plan.Events, e)
	}
	l.checkExpiries()
}

// actionNames lists the kinds of action for a hint.
func (l *loader) actionNames() string {
	var names []string
	for _, kind := range l.catalog.Actions {
		names = append(names, kind.Options[0].Name)
	}
	return strings.Join(names, " or ") + ", with the name of a source"
}

// actionKindOf returns the kind that an action chooses. It reports an action that chooses none, or several.
func (l *loader) actionKindOf(action *spec.Node) (chosen plan.ActionKind, ok bool) {
	known := slices.Clone(sharedActionOptions)
	for _, kind := range l.catalog.Actions {
		for _, option := range kind.Options {
			known = append(known, spec.Option{Name: option.Name}) // No option is required until the kind is known.
		}
	}
	given := action.Options(known...)
	for _, kind := range l.catalog.Actions {
		n := given[kind.Options[0].Name]
		if n != nil && ok {
			n.ReportError("an action does one thing", "write the event as a list, such as [prepend: history, add: trending]")
			return chosen, false
		}
		if n != nil {
			chosen = kind
			ok = true
		}
	}
	if !ok && (action.IsMap() || action.IsNull()) {
		action.ReportError("the action does nothing", "add "+l.actionNames())
	}
	return chosen, ok
}

// actionBuilder compiles one action. It implements [plan.ActionBuilder].
type actionBuilder struct {
	*loader
	plan.Action
	place string
}

// build compiles the action at n. It returns false if the action has no usable target.
func (b *actionBuilder) build(n *spec.Node) bool {
	kind, ok := b.actionKindOf(n)
	if !ok {
		return false
	}
	o := n.Options(slices.Concat(kind.Options, sharedActionOptions)...)
	target := o[kind.Options[0].Name]
	if !b.findTarget(target) {
		return false
	}
	b.Effect = kind.Configure(o, b.Target, b)
	b.When = b.Expression(o["when"], value.FlagType)
	b.IDs = b.Expression(o["id"], value.ListType)
	b.Keys = b.Expression(o["key"], value.ListType)
	b.NeedsItem = b.NeedsItem || b.Field == nil && o["id"] == nil
	b.chooseKeys(o, target)
	return true
}

// findTarget resolves LIST or RECORD.FIELD, and reports whether it can be written.
func (b *actionBuilder) findTarget(n *spec.Node) bool {
	text, ok := n.Text()
	if !ok {
		return false
	}
	name, field, hasField := strings.Cut(text, ".")
	s, err := b.plan.Source(name)
	n.Report(err)
	switch {
	case s == nil || s.Schema == nil:
	case s.Computation != nil:
		n.ReportError(s.Name+" is computed from other sources, and has nothing stored", "name a list that has a key")
	case s.Key == nil: // The source has an error of its own.
	case s.QueryTier() != nil:
		n.ReportError(s.Name+" is read by a query, so events cannot change it", "name a source whose tiers have no query")
	case s.Schema.Type == value.ListType && !hasField:
		b.Target = plan.Target{Source: s}
	case s.Schema.FieldIndex(field) >= 0:
		b.Target = plan.Target{Source: s, Field: &s.Schema.Fields[s.Schema.FieldIndex(field)]}
	case s.Schema.Type == value.RecordType && hasField:
		n.ReportError(fmt.Sprintf("%s has no field %q", s.Name, field), "its fields are "+strings.Join(s.Schema.FieldNames(), ", "))
	case s.Schema.Type == value.ListType:
		n.ReportError(s.Name+" is a list, which has no fields", "write "+s.Name)
	default:
		n.ReportError(fmt.Sprintf("%s is of type %s", s.Name, s.Schema.Type), "name a list, or a counter in a record as RECORD.FIELD")
	}
	return b.Source != nil
}

// chooseKeys checks how the action finds its keys: by its `key`, by its `id`, or by the source's own key.
func (b *actionBuilder) chooseKeys(o spec.Options, target *spec.Node) {
	s := b.Source
	placeholders := s.Key.Placeholders
	if b.Field != nil && o["id"] != nil {
		// A record has no ids but the one in its key.
		if o["key"] != nil || len(placeholders) != 1 || strings.TrimSpace(placeholders[0].Text) != "item.id" {
			o["id"].ReportError("for a field, id can only replace {item.id} as the key's one placeholder", "use only key to choose the record")
		}
		b.Keys = b.IDs
		b.IDs = nil
		return
	}
	switch {
	case o["key"] != nil && len(placeholders) == 0:
		o["key"].ReportError(fmt.Sprintf("the key %q of %s has no placeholder to fill", s.Key.Text, s.Name), "remove key")
	case o["key"] != nil:
	case s.Each != nil:
		target.ReportError(s.Name+" reads many keys, so the action must say which to change", `add key: EXPRESSION, such as key: "take(history, 3)"`)
	default:
		for _, placeholder := range placeholders {
			b.use(scope{loader: b.loader}.withSources(placeholder))
		}
	}
}

// Expression implements [plan.ActionBuilder].
func (b *actionBuilder) Expression(n *spec.Node, t value.Type) *plan.Expr {
	b.place += "+" // so that each expression draws its own random numbers
	e := scope{loader: b.loader, mode: forSource}.compile(n, b.place, t)
	if e != nil {
		b.use(e)
	}
	return e
}

// Recipe implements [plan.ActionBuilder].
func (b *actionBuilder) Recipe() *plan.Recipe { return b.plan.RecipeOf(b.Source) }

// use records what an expression of the action depends on.
func (b *actionBuilder) use(e *plan.Expr) {
	b.Needs = appendNew(b.Needs, e.Sources...)
	b.NeedsItem = b.NeedsItem || e.PerRow
}
