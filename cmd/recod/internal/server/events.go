package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/spelling"
)

const eventsPath = "/v1/events/"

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
		if err := a.record(w, r, name); err != nil {
			fail(w, r, err)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}
}

func (a api) record(w http.ResponseWriter, r *http.Request, name string) error {
	params, err := readParams(w, r)
	if err != nil {
		return err
	}
	event := engine.Event{Name: name, Params: params}
	switch item := params["item"].(type) {
	case nil:
	case string:
		event.Item = item
	case json.Number:
		event.Item, err = spelling.Whole(string(item))
		if err != nil {
			return fmt.Errorf("item: %w; send it as text", err)
		}
	default:
		return errors.New("item must be one id, as text or a number")
	}
	// A client may send the same params that it sent for the page, so the page's own are ignored.
	for _, name := range []string{"item", "limit", "seed", "cursor"} {
		delete(params, name)
	}
	// The event is recorded even if the client does not wait for the answer.
	return a.engine.Record(context.WithoutCancel(r.Context()), event)
}
