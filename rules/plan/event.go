package plan

import (
	"slices"

	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Event is something that callers can report, such as a watch. Its actions change lists and counters.
type Event struct {
	Name    string
	Actions []*Action
	// Params are the params that can affect what the actions do.
	Params []*Param
}

// NeedsItem reports whether some action depends on the event's item.
func (e *Event) NeedsItem() bool {
	return slices.ContainsFunc(e.Actions, func(a *Action) bool { return a.NeedsItem })
}

// Event returns the named event, or an error that suggests a known name.
func (p *Plan) Event(name string) (*Event, error) {
	return find("event", name, p.Events, func(e *Event) string { return e.Name })
}

// ActionsOn returns the actions, of all events, that write the keys which s reads.
func (p *Plan) ActionsOn(s *Source) (actions []*Action) {
	for _, e := range p.Events {
		for _, a := range e.Actions {
			if p.Sources[a.Source.Index].SharesKeysWith(s) {
				actions = append(actions, a)
			}
		}
	}
	return actions
}

// Action is one change that an event makes. An event with several items makes the change for each item.
type Action struct {
	Target
	Effect
	// When is a condition, or nil.
	When *Expr
	// IDs gives the ids to put in or take out of a list. It is nil for the item's id, and for a record.
	IDs *Expr
	// Keys gives the key parts of the keys to change. If it is nil, the source's own key is evaluated.
	Keys *Expr
	// Needs are the sources that the action's expressions and key name.
	Needs []*Source
	// NeedsItem marks an action that depends on the event's item.
	NeedsItem bool
}

// Target is the list, or the field of a record, that an action changes.
type Target struct {
	Source *Source
	// Field is nil for a list.
	Field *value.Field
}

// String returns the target as the rules write it.
func (t Target) String() string {
	if t.Field == nil {
		return t.Source.Name
	}
	return t.Source.Name + "." + t.Field.Name
}

// IsCounter reports whether the target has a half-life.
func (t Target) IsCounter() bool {
	if t.Field == nil {
		return t.Source.Schema.HalfLife > 0
	}
	return t.Field.IsCounter()
}

// Effect is what an action does to its target. An effect on a plain list has Edit. An effect on a counter has Amount or Resets.
type Effect struct {
	// Edit returns the new list, or the old list itself if nothing changes. It must not change the old list.
	// Edit is called again if another node changes the list first. Unless the event is late, Edit may only take the change's
	// ids out of the list, put them at its front, and cut it to Keep. A replay relies on that to skip the rest of a long list.
	Edit func(old *value.List, change ListChange) *value.List
	// Keep is the most entries that Edit leaves in the list. It is 0 if Edit adds no entries.
	Keep int
	// InPlace, if set, is a write by which a store can make Edit's change to a collection that it holds, for one id and an
	// event that is not late. The key and the id are filled in for each event.
	InPlace *store.Write

	// Amount gives the number to add to each count.
	Amount *Expr
	// Resets takes the ids out of a counter list.
	Resets bool
}

// Adds reports whether the effect adds to counts.
func (e *Effect) Adds() bool { return e.Amount != nil }

// Inserts reports whether the effect puts ids into a plain list.
func (e *Effect) Inserts() bool { return e.Keep > 0 }

// Removes reports whether the effect only takes ids out of a list, which may be a counter.
func (e *Effect) Removes() bool { return !e.Adds() && !e.Inserts() }

// ListChange is what an event gives to an Effect's Edit.
type ListChange struct {
	IDs []string
	// Seconds is the event's time in Unix seconds.
	Seconds float64
	// Late marks an event that happened before it was recorded.
	Late bool
}

// ActionKind is one kind of action.
type ActionKind struct {
	// Options are the keys that only this kind of action has. The first chooses the kind, and names the target.
	Options []spec.Option
	// Configure reads the options, checks that the target suits the kind, and reports errors on the nodes.
	Configure func(o spec.Options, target Target, b ActionBuilder) Effect
}

// ActionBuilder is what the loader gives an [ActionKind] to configure one action with.
type ActionBuilder interface {
	// Expression compiles an expression that is evaluated for each item of an event. It returns nil if n has an error.
	Expression(n *spec.Node, t value.Type) *Expr
	// Recipe returns how the target is built, or nil if it is not built.
	Recipe() *Recipe
}
