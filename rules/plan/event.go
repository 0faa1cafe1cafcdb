package plan

import (
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Event is something that callers can report, such as a watch. Its action changes one list.
type Event struct {
	Name   string
	Source *Source // the list that changes
	Action Action
}

// Event returns the named event, or an error that suggests a known name.
func (p *Plan) Event(name string) (*Event, error) {
	return find("event", name, p.Events, func(e *Event) string { return e.Name })
}

// Action is the change that an event makes to a list.
type Action struct {
	// Edit returns the new list, and must not change the old one. The entry has the event's item, with the event's
	// time in Unix seconds as its score. Edit is called again if another node changes the list first.
	Edit func(old *value.List, entry value.Entry) *value.List
	// Keep is the most entries that the action leaves in the list, or 0 if it does not cut the list.
	Keep int
	// InPlace, if set, is a write by which a store can make the same change to a collection that it holds.
	// The key and the entry are filled in for each event.
	InPlace *store.Write
}

// ActionKind is one kind of action.
type ActionKind struct {
	// Options are the keys of an event of this kind. The first chooses the kind, and names the list to change.
	Options []spec.Option
	// Configure reads the options, and reports errors on their nodes. list is nil if the rules name no known source.
	// recipe says how the list is built, and is nil for a list that is not built.
	Configure func(o spec.Options, list *Source, recipe *Recipe) Action
}
