package server

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/recod/recod/cmd/recod/internal/payload"
	"github.com/recod/recod/engine"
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
		"Without a token, use HTTP/1.1, a Host of localhost or a loopback address, no forwarding header, and no host in the request line"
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
	event, err := payload.Event(name, params, a.engine.HasParam)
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
