package cli

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/internal/testservers"
)

// askConsole calls one of the console's routes, which must succeed. A nil body makes it a GET.
func askConsole[T any](d *daemon, route string, body any) (answer T) {
	d.t.Helper()
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	sent, _ := json.Marshal(body)
	status, _, text := d.fetch(method, d.admin+"/console/api/"+route, string(sent))
	if err := json.Unmarshal([]byte(text), &answer); status != http.StatusOK || err != nil {
		d.t.Fatalf("%s: %d, %v: %s", route, status, err, text)
	}
	return answer
}

type draftFiles struct {
	Files []explain.EditedFile `json:"files"`
}

// newDraft returns the live files, with some replacements.
func newDraft(d *daemon, oldNew ...string) draftFiles {
	draft := askConsole[draftFiles](d, "rebase", draftFiles{})
	for i, file := range draft.Files {
		draft.Files[i].Text = strings.NewReplacer(oldNew...).Replace(file.Text)
	}
	return draft
}

// explainedPage is an explanation as the console gets it.
type explainedPage struct {
	Items    []struct{ ID string }
	Degraded []string
	Seed     json.Number
	Refused  string
	Explain  explain.Account
	Draft    *explain.Draft
}

func (p *explainedPage) ids() string {
	var ids []string
	for _, item := range p.Items {
		ids = append(ids, item.ID)
	}
	return strings.Join(ids, " ")
}

type comparedPages struct {
	Live, Draft *explainedPage
	Errors      []explain.Problem
}

func comparePages(d *daemon, draft draftFiles, params map[string]string) comparedPages {
	d.t.Helper()
	return askConsole[comparedPages](d, "compare", map[string]any{"scene": "home", "params": params, "draft": draft.Files})
}

func TestADraftIsComparedPatchedAndFollowsTheDisk(t *testing.T) {
	if _, err := exec.LookPath("patch"); err != nil {
		testservers.SkipMissing(t, "patch")
	}
	s := newSite(t)
	d := s.serve()
	params := map[string]string{"uid": "7", "seed": "18446744073709551615"}

	c := comparePages(d, newDraft(d, "[history,", "[histroy,"), params)
	if c.Live.ids() != "a c" || c.Draft != nil || len(c.Errors) != 1 || c.Errors[0].Line != 16 {
		t.Errorf("a draft with an error gives %+v", c)
	}
	c = comparePages(d, newDraft(d, "home:", "away:"), params)
	if !strings.Contains(c.Draft.Refused, "unknown scene") || c.Draft.Draft.Scenes[0].Name != "away" || c.Errors != nil {
		t.Errorf("a draft without the scene gives %+v", c.Draft)
	}
	draft := newDraft(d, "merge: sum", "steps: [filter: item.id != 'a']", "# (hidden)\n", "")
	c = comparePages(d, draft, params)
	if c.Live.ids() != "a c" || c.Draft.ids() != "c" || c.Live.Seed.String() != params["seed"] || c.Draft.Seed.String() != params["seed"] {
		t.Errorf("got %+v and %+v", c.Live, c.Draft)
	}

	patch := askConsole[explain.Patch](d, "patch", draft)
	command := exec.CommandContext(t.Context(), "sh", "-c", patch.Command)
	command.Dir = t.TempDir()
	s.must(os.WriteFile(filepath.Join(command.Dir, "draft.patch"), []byte(patch.Diff), 0o600))
	s.must(command.Run())
	d.awaitPage("b c")
	saved := askConsole[draftFiles](d, "rebase", draft).Files[0]
	if saved.Text != saved.Base || saved.Conflict || !strings.Contains(saved.Text, "# (hidden)") {
		t.Errorf("the saved draft is %+v", saved)
	}
}
