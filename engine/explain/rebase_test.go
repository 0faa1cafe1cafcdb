package explain

import (
	"slices"
	"testing"

	"github.com/recod/recod/rules"
)

func TestADraftFollowsTheDisk(t *testing.T) {
	const base = "a: 1\nb: 1\nc: 1\n"
	for name, test := range map[string]struct {
		text, disk string
		want       string // the new text, or "" for a conflict
	}{
		"unedited":                 {base, "a: 2\n", "a: 2\n"},
		"the disk is as it was":    {"a: 2\n", base, "a: 2\n"},
		"saved":                    {"a: 2\n", "a: 2\n", "a: 2\n"},
		"saved with more":          {"a: 2\nb: 1\nc: 1\n", "a: 2\nb: 1\nc: 2\n", "a: 2\nb: 1\nc: 2\n"},
		"saved in part":            {"a: 2\nb: 1\nc: 2\n", "a: 2\nb: 1\nc: 1\n", "a: 2\nb: 1\nc: 2\n"},
		"neighbouring lines":       {"a: 2\nb: 1\nc: 1\n", "a: 1\nb: 2\nc: 1\n", "a: 2\nb: 2\nc: 1\n"},
		"a comment":                {"# new\n" + base, "a: 1\nb: 1\nc: 2\n", "# new\na: 1\nb: 1\nc: 2\n"},
		"a comment, and a secret":  {"a: 1\n# new\nb: 1\nc: 1\n", base + "stores: {}\n", "a: 1\n# new\nb: 1\nc: 1\n# (hidden)\n"},
		"the same line":            {"a: 2\nb: 1\nc: 1\n", "a: 3\nb: 1\nc: 1\n", ""},
		"a line that was deleted":  {"a: 1\nb: 2\nc: 1\n", "c: 1\n", ""},
		"new lines in one place":   {base + "d: 1\n", base + "d: 2\n", ""},
		"a line in a deleted part": {"a: 1\nx: 1\nb: 1\nc: 1\n", "c: 1\n", ""},
	} {
		r := Rules{Files: []rules.File{{Path: "a.yaml", Data: []byte(test.disk)}}}
		want := EditedFile{Path: "a.yaml", Base: string(r.Editable()[0].Data), Text: test.want}
		if test.want == "" {
			want = EditedFile{Path: "a.yaml", Base: base, Text: test.text, Conflict: true}
		}
		got, err := r.Rebase([]EditedFile{{Path: "a.yaml", Base: base, Text: test.text, Conflict: true}})
		if err != nil || !slices.Equal(got, []EditedFile{want}) {
			t.Errorf("%s: got %#v, %v", name, got, err)
		}
	}
}

func TestADraftFollowsFilesThatComeAndGo(t *testing.T) {
	r := Rules{Files: []rules.File{{Path: "new.yaml", Data: []byte("a: 1\n")}}}
	got, err := r.Rebase([]EditedFile{{Path: "unedited.yaml", Base: "x", Text: "x"}, {Path: "edited.yaml", Base: "x", Text: "y"}})
	want := []EditedFile{{Path: "new.yaml", Base: "a: 1\n", Text: "a: 1\n"}, {Path: "edited.yaml", Base: "x", Text: "y", Conflict: true}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
	if _, err := r.Rebase([]EditedFile{{Path: "a"}, {Path: "a"}}); err == nil {
		t.Error("a repeated file is accepted")
	}
}
