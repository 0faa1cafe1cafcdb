package plan

// Event is something that callers can report, which puts an item at the front of a list.
type Event struct {
	Name   string
	Source *Source
	Keep   int
}

// Event returns the named event, or an error that suggests one.
func (p *Plan) Event(name string) (*Event, error) {
	return find("event", name, p.Events, func(e *Event) string { return e.Name })
}
