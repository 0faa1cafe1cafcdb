package server

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/recod/recod/cmd/recod/internal/payload"
	"github.com/recod/recod/internal/limit"
)

const erasePath = "/v1/erase"

func (a dataAPI) serveErase(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", "POST")
		problem(w, http.StatusMethodNotAllowed, "use POST")
		return
	}
	params, err := readErasure(w, r)
	if err != nil {
		fail(w, r, err)
		return
	}
	report, err := a.engine.Erase(a.outlasting(r), params)
	answer(w, r, report, err)
}

// readErasure returns the params in an erasure's query string and body.
func readErasure(w http.ResponseWriter, r *http.Request) (map[string]any, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the query string cannot be read: %w", err)
	}
	body, err := readBody(w, r, limit.RequestBytes)
	if err != nil {
		return nil, err
	}
	params := ErasureParams(query)
	return params, payload.AddMembers(params, body)
}

// ErasureParams returns name=value pairs as an erasure takes them. Unlike Params, it never splits a value at its commas,
// because the pieces would be the ids of other users.
func ErasureParams(query url.Values) map[string]any {
	params := make(map[string]any, len(query))
	for name, values := range query {
		if len(values) == 1 {
			params[name] = values[0]
			continue
		}
		ids := make([]any, len(values))
		for i, id := range values {
			ids[i] = id
		}
		params[name] = ids
	}
	return params
}
