package server

import (
	"embed"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/recod/recod/cmd/recod/internal/payload"
	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/internal/limit"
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
	// Draft has the edited files. Only a comparison uses them.
	Draft []editorText
}

// readConsoleInquiry reads the body of a request to explain or to compare.
func readConsoleInquiry(w http.ResponseWriter, r *http.Request) (engine.Inquiry, []editorText, error) {
	var in consoleInquiry
	if err := readConsoleBody(w, r, limit.DraftBytes, &in); err != nil {
		return engine.Inquiry{}, nil, err
	}
	params := map[string]any{}
	if err := payload.AddDecoded(params, in.Params); err != nil {
		return engine.Inquiry{}, nil, err
	}
	request, err := NewRequest(in.Scene, params)
	return engine.Inquiry{Request: request, Why: in.Why, Arms: in.Arms}, in.Draft, err
}

func (a admin) serveInquiry(w http.ResponseWriter, r *http.Request) {
	q, _, err := readConsoleInquiry(w, r)
	if err != nil {
		fail(w, r, err)
		return
	}
	x, err := a.engine.Explain(r.Context(), q)
	answer(w, r, x, err)
}

// readConsoleBody decodes the JSON that the console has sent.
func readConsoleBody(w http.ResponseWriter, r *http.Request, mostBytes int64, into any) error {
	body, err := readBody(w, r, mostBytes)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, into); err != nil {
		return fmt.Errorf("the body is not valid JSON: %w", err)
	}
	return nil
}

// editorText is the text of a rule file in the console's editor.
type editorText struct {
	Path string `json:"path"`
	Text string `json:"text"`
}
