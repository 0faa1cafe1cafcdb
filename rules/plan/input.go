package plan

import "github.com/recod/recod/sources/input"

// EventInput is a queue from which the daemon takes events.
type EventInput struct {
	Name  string
	Queue input.Queue
	// Event is the event of a message that names none. It may be nil.
	Event *Event
	// Members says where a message has a param, or a value such as item, that it does not have under that name.
	// Each is a path of members, from the outermost object inwards.
	Members map[string][]string
}

// EventValues are the names of what an event in a batch or a message can carry besides params.
var EventValues = []string{"event", "item", "items", "time", "event_id", "page_id"}

// Input returns the input with the given name, or an error that suggests a similar name.
func (p *Plan) Input(name string) (*EventInput, error) {
	return find("input", name, p.Inputs, func(in *EventInput) string { return in.Name })
}
