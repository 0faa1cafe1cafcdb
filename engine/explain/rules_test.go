package explain

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/rules"
)

const (
	vault  = "{vault: {type: redis, servers: a, username: u, db: hunter2}}\n" // which is a mistake, that quotes it
	stores = "stores: " + vault
	params = "params: {uid: text}\n"
)

func TestNoSecretIsShown(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(stores + params)
	for text, paramsAt := range map[string]int{ // its line, or 0 for a file that is not shown
		stores + params: 2,
		params + "# hunter2\n'stores':\n  " + vault + "# hunter2": 1,
		strings.ReplaceAll(stores+params, "\n", "\r\n"):           2,
		"plugins: {p: {command: [p, hunter2]}}\n---\n" + params:   3,
		"#stores:\n#  r: {user: hunter2}\n" + params:              3,
		params + "blooms: # was password=hunter2\n":               1,
		wide:                                 2,
		"# pasted\u2028\n" + stores + params: 4,
		strings.ReplaceAll(params+stores, "\n", "\r"):                 1,
		strings.ReplaceAll(params+stores+"blooms:\n", "\n", "\r\r\n"): 1,
		"{params: {uid: text}, " + stores + "}":                       0,
		"<<: {" + stores + "}\n" + params:                             0,
		"  " + stores + "  " + params:                                 0,
		params + "stores: {a: [hunter2\n":                             0,
	} {
		files := []rules.File{{Path: "a.yaml", Data: []byte(text)}}
		_, _, err := rules.Load(files, catalog.New())
		r := Rules{Files: files, TriedFiles: files, Failure: err}
		shown := string(r.Editable()[0].Data)
		before, _, found := strings.Cut(shown, strings.TrimSpace(params))
		if strings.Contains(fmt.Sprint(shown, r.Problems()), "hunter2") || found != (paramsAt > 0) || found && strings.Count(before, "\n")+1 != paramsAt {
			t.Errorf("%q is shown as %q, with %v", text, shown, r.Problems())
		}
	}
}

func TestAMistakeThatIsNoSecretIsShown(t *testing.T) {
	files := []rules.File{{Path: "a.yaml", Data: []byte("params: {uid: txt}\n" + stores)}}
	_, _, err := rules.Load(files, catalog.New())
	got := Rules{TriedFiles: files, Failure: err}.Problems()
	if got[0].Message != `unknown type "txt"` || got[1].Line != 2 || !strings.Contains(got[1].Message, "may hold a secret") {
		t.Errorf("got %v", got)
	}
}

func TestHiddenLinesAreMarked(t *testing.T) {
	const file = "# ours\nstores:\n  a: 1\n\n  b: 2\n\n\nparams: # token=x\n  # password: x\n  # API_KEY: x\n  uid: text\nalarms: {}\n\n"
	const want = "# (hidden)\n# (hidden)\n# (hidden)\n# (hidden)\n# (hidden)\n\n\nparams: # (hidden)\n# (hidden)\n# (hidden)\n  uid: text\n# (hidden)\n\n"
	r := Rules{Files: []rules.File{{Path: "a.yaml", Data: []byte(file)}}}
	if got := string(r.Editable()[0].Data); got != want {
		t.Errorf("got %q", got)
	}
}

func TestTheReasonForBrokenYAMLIsShownWithoutItsText(t *testing.T) {
	for text, want := range map[string]string{
		"stores: {r: {password: 'hunter2}}\nparams: {uid: 'text'}\n": "this quote is not closed",
		"params: {uid: text\n" + stores:                              "this brace is not closed",
		"stores:\n  r:\n    password: *hunter2\n":                    "starts an alias",
		"stores:\n  r:\n    password: !hunter2\n":                    "as a tag",
		"stores:\n  r: {hunter2: 1, hunter2: 2}\n":                   "may hold a secret",
	} {
		files := []rules.File{{Path: "a.yaml", Data: []byte(text)}}
		_, _, err := rules.Load(files, catalog.New())
		got := Rules{TriedFiles: files, Failure: err}.Problems()
		if !strings.Contains(fmt.Sprint(got), want) || strings.Contains(fmt.Sprint(got), "hunter2") {
			t.Errorf("%q gives %v", text, got)
		}
	}
}
