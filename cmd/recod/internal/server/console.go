package server

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules"
)

// consoleAPI is the prefix of the routes that only the console uses. They are not a stable API.
const consoleAPI = "/console/api/"

//go:embed console
var console embed.FS

func consoleFiles() http.Handler {
	files := http.FileServerFS(console)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The policy forbids content from other origins, inline scripts, and text that becomes markup.
		w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		files.ServeHTTP(w, r)
	})
}

func (a admin) serveRules(w http.ResponseWriter, r *http.Request) {
	current, err := a.engine.Live()
	if err != nil {
		answer(w, r, nil, err)
		return
	}
	var files []editorText
	for _, file := range current.Editable() {
		files = append(files, editorText{file.Path, string(file.Data)})
	}
	answer(w, r, struct {
		explain.Outline
		Digest string       `json:"digest"`
		Files  []editorText `json:"files"`
	}{explain.OutlineOf(current.Plan), current.Plan.Digest, files}, nil)
}

// consoleInquiry is the body of the console's request for an explanation.
type consoleInquiry struct {
	Scene  string
	Params map[string]json.RawMessage
	Why    string
	Arms   map[string]string
	Now    time.Time
	Draft  []editorText
}

func (a admin) serveInquiry(w http.ResponseWriter, r *http.Request) {
	var in consoleInquiry
	body, err := readBody(w, r, limit.DraftBytes)
	if err != nil {
		fail(w, r, err)
		return
	}
	if err := json.Unmarshal(body, &in); err != nil {
		fail(w, r, fmt.Errorf("the body is not valid JSON: %w", err))
		return
	}
	params := map[string]any{}
	if err := addDecoded(params, in.Params); err != nil {
		fail(w, r, err)
		return
	}
	request, err := NewRequest(in.Scene, params)
	if err != nil {
		fail(w, r, err)
		return
	}
	request.Now = in.Now
	q := engine.Inquiry{Request: request, Why: in.Why, Arms: in.Arms}
	for _, file := range in.Draft {
		q.Draft = append(q.Draft, rules.File{Path: file.Path, Data: []byte(file.Text)})
	}
	x, err := a.engine.Explain(r.Context(), q)
	if problems, ok := errors.AsType[rules.Problems](err); ok {
		answer(w, r, map[string]any{"errors": explain.ProblemsOf(problems)}, nil)
	} else if err != nil {
		answer(w, r, nil, err)
	} else {
		answer(w, r, withSeedAsText(x), nil)
	}
}

// withSeedAsText returns an explanation whose seed is a JSON string, since JavaScript would round a large number.
func withSeedAsText(x *engine.Explanation) any {
	out := struct {
		*engine.Explanation
		Seed string `json:"seed"`
	}{Explanation: x}
	if x.Page != nil {
		out.Seed = fmt.Sprint(x.Seed)
	}
	return out
}

// editorText is the text of a rule file in the console's editor.
type editorText struct {
	Path string `json:"path"`
	Text string `json:"text"`
}
