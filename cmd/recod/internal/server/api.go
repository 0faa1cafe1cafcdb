// Package server is the daemon: the public API, the admin listener, and reloading.
package server

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/recod/recod/cmd/recod/internal/payload"
	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/engine/served"
	"github.com/recod/recod/internal/limit"
)

const recommendPath = "/v1/recommend/"

// api is the public listener's handler. It routes by hand so that every error is a problem document.
type api struct {
	engine *engine.Engine
	events access
	served *journal.ServedLog // nil if no pages are logged
}

func (a api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if scene, ok := strings.CutPrefix(r.URL.Path, recommendPath); ok {
		a.servePage(w, r, scene)
		return
	}
	if rest, ok := strings.CutPrefix(r.URL.Path, eventsPath); ok && (rest == "" || rest[0] == '/') {
		a.serveEvent(w, r, strings.TrimPrefix(rest, "/"))
		return
	}
	problem(w, http.StatusNotFound, "there is nothing here; ask for "+recommendPath+"SCENE, or post to "+eventsPath+"/EVENT")
}

// answer sends body as JSON, or a problem document if err is not nil.
func answer(w http.ResponseWriter, r *http.Request, body any, err error) {
	if err != nil {
		fail(w, r, err)
		return
	}
	w.Header()["Content-Type"] = jsonType
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

// jsonType is a Content-Type header that all responses share, which saves an allocation.
var jsonType = []string{"application/json"}

// appendPage appends the JSON of the page that r asks for, and adds the page to the served log.
func (a api) appendPage(buffer []byte, w http.ResponseWriter, r *http.Request, scene string) ([]byte, error) {
	params, err := readParams(w, r)
	if err != nil {
		return nil, err
	}
	request, err := NewRequest(scene, params)
	if err != nil {
		return nil, err
	}
	request.RequestID = requestIDOf(w)
	if !a.served.Wants() {
		return a.engine.AppendPage(r.Context(), buffer, request, nil)
	}
	request.Now = time.Now() // so that the log has the exact time, for a replay
	var summary engine.Page
	buffer, err = a.engine.AppendPage(r.Context(), buffer, request, &summary)
	if err == nil {
		a.served.Add(lineOf(request, &summary))
	}
	return buffer, err
}

// lineOf returns a page's line for the served log. It deletes the ignored params, which start with _, from the request.
func lineOf(request engine.Request, page *engine.Page) served.Line {
	maps.DeleteFunc(request.Params, func(name string, _ any) bool { return strings.HasPrefix(name, "_") })
	return served.Line{
		Time: request.Now.UTC(), Scene: request.Scene, Params: request.Params, Limit: request.Limit, Seed: &page.Seed, Cursor: request.Cursor,
		Experiments: page.Experiments, IDs: page.IDs(), Degraded: page.Degraded, Rules: page.Rules,
	}
}

// readQuery returns the params in the query string, and charges the request's memory allowance for them.
func readQuery(r *http.Request) (map[string]any, error) {
	if err := chargeParsing(r, r.URL.RawQuery); err != nil {
		return nil, err
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the query string cannot be read: %w", err)
	}
	return Params(query), nil
}

// readParams returns the params in the query string and, for a POST, the body.
func readParams(w http.ResponseWriter, r *http.Request) (map[string]any, error) {
	params, err := readQuery(r)
	if err != nil {
		return nil, err
	}
	if r.Method != http.MethodPost {
		return params, nil
	}
	body, err := readBody(w, r, limit.RequestBytes)
	if err != nil {
		return nil, err
	}
	return params, payload.AddMembers(params, body)
}
