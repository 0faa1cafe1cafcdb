package server

import (
	"net/http"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules"
)

// serveComparison answers one request by the live rules and by a draft.
func (a admin) serveComparison(w http.ResponseWriter, r *http.Request) {
	q, draft, err := readConsoleInquiry(w, r)
	if err != nil {
		fail(w, r, err)
		return
	}
	for _, file := range draft {
		q.Draft = append(q.Draft, rules.File{Path: file.Path, Data: []byte(file.Text)})
	}
	c, err := a.engine.Compare(r.Context(), q)
	if err != nil {
		fail(w, r, err)
		return
	}
	answer(w, r, struct {
		Live   *engine.Explanation `json:"live"`
		Draft  *engine.Explanation `json:"draft,omitempty"`
		Errors []explain.Problem   `json:"errors,omitempty"`
	}{c.Live, c.Draft, c.Errors}, nil)
}

// editedFiles is the files of a draft, each with the text that its edits began from.
type editedFiles struct {
	Files []explain.EditedFile `json:"files"`
}

// servePatch turns a draft into a patch for the rule files.
func (a admin) servePatch(w http.ResponseWriter, r *http.Request) {
	current, files, err := a.readEdits(w, r)
	if err != nil {
		fail(w, r, err)
		return
	}
	patch, err := current.Patch(files)
	answer(w, r, patch, err)
}

// serveRebase carries a draft's edits over to the live rule files.
func (a admin) serveRebase(w http.ResponseWriter, r *http.Request) {
	current, files, err := a.readEdits(w, r)
	if err != nil {
		fail(w, r, err)
		return
	}
	files, err = current.Rebase(files)
	answer(w, r, editedFiles{files}, err)
}

// readEdits returns the live rules, and the edited files in a request's body.
func (a admin) readEdits(w http.ResponseWriter, r *http.Request) (explain.Rules, []explain.EditedFile, error) {
	var in editedFiles
	if err := readConsoleBody(w, r, 2*limit.DraftBytes, &in); err != nil { // Each file comes with its base.
		return explain.Rules{}, nil, err
	}
	current, err := a.engine.Live()
	return current, in.Files, err
}
