package plan

import (
	"strings"

	"github.com/recod/recod/sources/input"
)

// EventInput is a queue from which the daemon takes events.
type EventInput struct {
	Name  string
	Queue input.Queue
	// Event is the event of every message, unless Members says where a message names its own. It may be nil.
	Event *Event
	// Members says where a message has a param, or a value such as item, that it does not have under that name.
	Members map[string]MemberPath
	// Optional are the params and values that a message may lack, although they are in Members, or identify its user.
	Optional []string
	// Ignored are the names of members that are not the params or values of the same names.
	Ignored []string
	// Only has the conditions that a message must meet. Other messages are skipped.
	Only []MemberCondition
}

// MemberPath leads to a member of a message, from the outermost object inwards.
type MemberPath []string

// String returns the path as the rules write it.
func (p MemberPath) String() string { return strings.Join(p, ".") }

// MemberCondition holds for a message whose member at Path has one of the Values.
type MemberCondition struct {
	Path   MemberPath
	Values []string
}

// EventValues are the names of what an event in a batch or a message can carry besides params.
var EventValues = []string{"event", "item", "items", "time", "event_id", "page_id"}

// Input returns the input with the given name, or an error that suggests a similar name.
func (p *Plan) Input(name string) (*EventInput, error) {
	return find("input", name, p.Inputs, func(in *EventInput) string { return in.Name })
}
