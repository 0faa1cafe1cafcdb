package plan

import "time"

// Test is an entry of the `tests` section of the rules: a request, the data for that request, and the expected page.
type Test struct {
	Name string
	// Place is the test's file, line and column.
	Place string
	Scene *Scene
	// Params are the request's params by name, in a form that [Param.Parse] takes.
	Params map[string]any
	// Arms are the arms that the request is forced into, by the name of the experiment.
	Arms map[string]string
	// Limit is the length of the page, or 0 for the scene's own limit.
	Limit int
	Seed  uint64
	// Now is the time of the request. The zero time means the present.
	Now time.Time
	// Data is what storage holds: values in the native format, by key.
	Data map[string][]byte
	// Events are recorded in order, after the data is stored and before the request.
	Events []TestEvent
	// Failing are the sources whose reads fail.
	Failing []*Source
	// FailingSteps are the names of the plugins and models whose steps fail.
	FailingSteps []string
	Expect       Expectation
}

// TestEvent is an event that a test records.
type TestEvent struct {
	Name   string
	Params map[string]any
	Items  []string
	// Time is when the event happens. The zero time means the time of the test's request.
	Time time.Time
	ID   string
}

// Expectation is the result that a test expects. A list that is nil is not checked.
type Expectation struct {
	// IDs are all the ids on the page, in order.
	IDs []string
	// Contains are ids that must be on the page.
	Contains []string
	// Excludes are ids that must not be on the page.
	Excludes []string
	// Degraded are all the names in the response's `degraded`.
	Degraded []string
	Fields   []ExpectedField
	// Rows are all the page's rows, in order. Each row is written as "title: id id".
	Rows []string
	// Unavailable expects the request to be refused because something that it needs has failed.
	Unavailable bool
}

// ExpectedField is the value that a test expects in one field of one item.
type ExpectedField struct {
	// ID is the item's id.
	ID string
	// Name is the field's name.
	Name string
	// Values is the expected value as the rules write it: one text, a text for each element of a list, or none for nil.
	Values []string
}
