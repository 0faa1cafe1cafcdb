// Package server is the daemon: the public API, the admin listener, and reloading.
package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/served"
)

const recommendPath = "/v1/recommend/"

// api is the public listener's handler. It routes by hand so that every error is a problem document.
type api struct {
	engine *engine.Engine
	events access
	served *served.Log // nil for none
}

func (a api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	scene, ok := strings.CutPrefix(r.URL.Path, recommendPath)
	if !ok {
		if name, ok := strings.CutPrefix(r.URL.Path, eventsPath); ok {
			a.serveEvent(w, r, name)
		} else {
			problem(w, http.StatusNotFound, "there is nothing here; ask for "+recommendPath+"SCENE, or post to "+eventsPath+"EVENT")
		}
		return
	}
	if r.Method != http.MethodGet && r.Method != http.MethodPost && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD, POST")
		problem(w, http.StatusMethodNotAllowed, "use GET or POST")
		return
	}
	if page, err := a.recommend(w, r, scene); err != nil {
		problem(w, status(err), err.Error())
	} else {
		writePage(w, page)
	}
}

// answer sends a body as JSON or, if there is an error, that.
func answer(w http.ResponseWriter, body any, err error) {
	if err != nil {
		problem(w, status(err), err.Error())
		return
	}
	w.Header()["Content-Type"] = jsonType
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
}

var jsonType = []string{"application/json"}

func (a api) recommend(w http.ResponseWriter, r *http.Request, scene string) (*engine.Page, error) {
	params, err := readParams(w, r)
	if err != nil {
		return nil, err
	}
	request, err := NewRequest(scene, params)
	if err != nil {
		return nil, err
	}
	if !a.served.Wants() {
		return a.engine.Recommend(r.Context(), request)
	}
	request.Now = time.Now() // so that the log has the very time, to ask again with
	page, err := a.engine.Recommend(r.Context(), request)
	if err == nil {
		a.served.Add(lineOf(request, page))
	}
	return page, err
}

func lineOf(request engine.Request, page *engine.Page) served.Line {
	maps.DeleteFunc(request.Params, func(name string, _ any) bool { return strings.HasPrefix(name, "_") })
	ids := make([]string, len(page.Items))
	for i, item := range page.Items {
		ids[i] = item.ID
	}
	return served.Line{
		Time: request.Now.UTC(), Scene: request.Scene, Params: request.Params, Limit: request.Limit, Seed: &page.Seed, Cursor: request.Cursor,
		Experiments: page.Experiments, IDs: ids, Degraded: page.Degraded, Rules: page.Rules,
	}
}

// readParams returns what is in the query string and, for a POST, the body.
func readParams(w http.ResponseWriter, r *http.Request) (map[string]any, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the query string cannot be read: %w", err)
	}
	params := Params(query)
	if r.Method == http.MethodPost {
		err = addBody(params, http.MaxBytesReader(w, r.Body, limit.RequestBytes))
	}
	return params, err
}

func addBody(params map[string]any, body io.Reader) error {
	data, err := io.ReadAll(body)
	if err != nil {
		return fmt.Errorf("the body cannot be read, within the limit of %d bytes: %w", limit.RequestBytes, err)
	}
	if data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))); len(data) == 0 {
		return nil
	}
	if !utf8.Valid(data) { // encoding/json would replace the bytes, and so change an id
		return errors.New("the body is not UTF-8")
	}
	var members map[string]any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // an id must keep its digits
	switch err := decoder.Decode(&members); {
	case data[0] != '{':
		return errors.New(`the body must be a JSON object, such as {"name": "value"}`)
	case err != nil:
		return fmt.Errorf("the body is not valid JSON: %w", err)
	case decoder.InputOffset() < int64(len(data)):
		return errors.New("the body has more after its JSON object")
	}
	for name, member := range members {
		if _, ok := params[name]; ok && !strings.HasPrefix(name, "_") {
			return fmt.Errorf("%.100q is in both the query string and the body", name)
		}
		params[name] = member
	}
	return nil
}

func status(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, engine.ErrUnknownScene), errors.Is(err, engine.ErrUnknownEvent):
		return http.StatusNotFound
	case errors.Is(err, engine.ErrUnavailable), errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// problem answers with an RFC 9457 document.
func problem(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct {
		Type   string `json:"type"`
		Title  string `json:"title"`
		Status int    `json:"status"`
		Detail string `json:"detail"`
	}{"about:blank", http.StatusText(status), status, detail})
}
