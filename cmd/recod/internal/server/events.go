package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// eventsPath takes a batch of events. One event is posted to eventsPath/NAME.
const eventsPath = "/v1/events"

// unrecordedHeader names the values that an event carried, and that nothing records.
const unrecordedHeader = "Recod-Unrecorded"

// access says who may send events.
type access uint8

const (
	tokenHolders  access = iota
	localPrograms        // programs on this machine, but not web pages or clients behind a proxy
	nobody
)

const (
	howToAllowEvents  = "events need a token where the listener is not on loopback: set RECOD_TOKEN, or give --token-file"
	howToAllowProxies = "an event that may have come through a proxy needs a token: set RECOD_TOKEN, or give --token-file. " +
		"Without a token, use HTTP/1.1, a Host of localhost or a loopback address, and no forwarding header"
)

var sameOrigin = http.NewCrossOriginProtection()

func (a api) serveEvent(w http.ResponseWriter, r *http.Request, name string) {
	switch {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", "POST")
		problem(w, http.StatusMethodNotAllowed, "use POST")
	case a.events == nobody:
		problem(w, http.StatusForbidden, howToAllowEvents)
	case a.events == localPrograms && sameOrigin.Check(r) != nil:
		problem(w, http.StatusForbidden, "with no token set, cross-origin requests cannot send events")
	case a.events == localPrograms && !isDirect(r):
		problem(w, http.StatusForbidden, howToAllowProxies)
	default:
		unrecorded, err := a.record(w, r, name)
		if err != nil {
			fail(w, r, err)
			return
		}
		if len(unrecorded) > 0 {
			w.Header().Set(unrecordedHeader, strings.Join(unrecorded, ", "))
		}
		w.WriteHeader(http.StatusNoContent)
	}
}

// record records the request's event, or its batch of events if name is empty.
func (a api) record(w http.ResponseWriter, r *http.Request, name string) (unrecorded []string, _ error) {
	// Events are recorded even if the client does not wait for the answer.
	ctx := context.WithoutCancel(r.Context())
	if name == "" {
		return a.recordBatch(ctx, w, r)
	}
	params, err := readParams(w, r)
	if err != nil {
		return nil, err
	}
	event, err := a.eventOf(name, params)
	if err != nil {
		return nil, err
	}
	event.RequestID = requestIDOf(w)
	unrecorded, err = a.engine.RecordAll(ctx, event)
	if failed, ok := errors.AsType[*engine.BatchError](err); ok {
		err = failed.Err
	}
	return unrecorded, err
}

// eventOf takes an event's own members out of params, and makes an event of them and the rest.
func (a api) eventOf(name string, params map[string]any) (event engine.Event, err error) {
	member := func(name string) any {
		if a.engine.HasParam(name) { // The rules' own names win.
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
