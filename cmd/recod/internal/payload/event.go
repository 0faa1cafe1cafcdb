package payload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// NamedEvent is like Event, for params that have the event's name in the member "event".
func NamedEvent(params map[string]any, isParam func(name string) bool) (engine.Event, error) {
	name, ok := params["event"].(string)
	if !ok {
		return engine.Event{}, errors.New(`it needs the event's name as text, such as "event": "watch"`)
	}
	delete(params, "event")
	return Event(name, params, isParam)
}

// Event takes an event's own members out of params, and makes an event of them and the rest.
func Event(name string, params map[string]any, isParam func(name string) bool) (event engine.Event, err error) {
	member := func(name string) any {
		if isParam(name) { // The rules' own names win.
			return nil
		}
		given := params[name]
		delete(params, name)
		return given
	}
	event = engine.Event{Name: name, Params: params}
	// A client may send the same params that it sent for the page, so the page's own are ignored.
	for _, name := range []string{"limit", "seed", "cursor"} {
		delete(params, name)
	}
	var errs [5]error
	event.Item, errs[0] = oneID("item", member("item"))
	event.Items, errs[1] = idList(member("items"))
	event.ID, errs[2] = oneID("event_id", member("event_id"))
	event.PageID, errs[3] = oneID("page_id", member("page_id"))
	event.Time, errs[4] = eventTime(member("time"))
	return event, cmp.Or(errs[:]...)
}

// oneID reads an id that is given as text or as a number.
func oneID(name string, given any) (string, error) {
	switch given := given.(type) {
	case nil:
		return "", nil
	case string:
		return given, nil
	case json.Number:
		id, err := spelling.Whole(string(given))
		if err != nil {
			return "", fmt.Errorf("%s: %w; send it as text", name, err)
		}
		return id, nil
	}
	return "", fmt.Errorf("%s must be one id, as text or a number", name)
}

// idList reads `items`, as a list param is read. It returns nil only if items was not given.
func idList(given any) ([]string, error) {
	if given == nil {
		return nil, nil
	}
	list, _, err := (&plan.Param{Type: value.ListType}).Parse(value.Heap, given)
	if err != nil {
		return nil, fmt.Errorf("items: %w", err)
	}
	return list.List().IDs(), nil
}

// eventTime reads `time`, which is a date with a time, or a Unix time.
func eventTime(given any) (time.Time, error) {
	text := fmt.Sprint(given)
	if given == nil || text == "" {
		return time.Time{}, nil
	}
	at, err := new(spelling.Times).Parse(text)
	if err != nil && strings.Contains(text, " ") {
		return at, fmt.Errorf("time must be such as 2024-01-31T18:30:00+02:00, and it is %.60q; in a query string, write + as %%2B", text)
	}
	if err != nil {
		return at, fmt.Errorf("time must be such as 2024-01-31T18:30:00Z, or a Unix time, and it is %.60q", text)
	}
	return at, nil
}
