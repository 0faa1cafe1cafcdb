package rules_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/rules"
)

// FuzzLoad checks that a file gives either a plan or mistakes, the same each time, and that each
// mistake says where it is. Loading starts no plugin here, and never talks to a store.
func FuzzLoad(f *testing.F) {
	seeds := append(examples(f),
		base+"scenes: {home: {recall: [hot], never: [hot], steps: [score: video.quality * 2, spread: {by: video.genre, window: 3}], paging: true}}",
		base+"steps: {s: &s [filter: not dirty, use: t], t: [limit: 3]}\nexperiments: {e: {by: params.uid, arms: {a: 1, b: 2}}}",
		moving("old: mc, new: rd"),
	)
	for _, text := range seeds {
		// A seed with a mistake would leave what lies behind the mistake untried.
		if _, _, err := load(text); err != nil {
			f.Fatalf("a seed does not load: %v", err)
		}
		f.Add(text)
	}
	f.Fuzz(checkLoad)
}

// examples returns each example rule set as one file.
func examples(t testing.TB) (texts []string) {
	dirs, _ := filepath.Glob("../examples/rules/*")
	for _, dir := range dirs {
		files, _ := filepath.Glob(dir + "/*.yaml")
		var documents []string
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			documents = append(documents, string(text))
		}
		texts = append(texts, strings.Join(documents, "\n---\n"))
	}
	if len(texts) == 0 {
		t.Fatal("there are no examples")
	}
	return texts
}

func checkLoad(t *testing.T, text string) {
	p, warnings, err := load(text)
	mistakes, _ := errors.AsType[rules.Problems](err)
	if (p == nil) == (len(mistakes) == 0) {
		t.Fatalf("got the plan %v and the error %v, for:\n%s", p, err, text)
	}
	for _, m := range append(mistakes, warnings...) {
		if m.File != "a.yaml" || m.Line < 1 || m.Column < 1 || m.Message == "" {
			t.Errorf("a mistake lacks its place or its message: %+v", m)
		}
	}
	if _, again, itsErr := load(text); fmt.Sprint(again, itsErr) != fmt.Sprint(warnings, err) {
		t.Errorf("it says\n%v%v\nand then\n%v%v", warnings, err, again, itsErr)
	}
}
