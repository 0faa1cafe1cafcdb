package explain

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func readRules(t *testing.T, paths ...string) Rules {
	t.Helper()
	files, err := rules.Read(paths...)
	must(t, err)
	return Rules{Files: files}
}

// draftOf returns a draft in which each file has been through edit.
func draftOf(r Rules, edit func(string) string) (draft []EditedFile) {
	for _, file := range r.Editable() {
		draft = append(draft, EditedFile{Path: file.Path, Base: string(file.Data), Text: edit(string(file.Data))})
	}
	return draft
}

func replacing(oldNew ...string) func(string) string { return strings.NewReplacer(oldNew...).Replace }

// apply saves a patch in a folder of its own, and runs its command there. It returns what the command printed if it failed.
func apply(t *testing.T, p Patch) error {
	t.Helper()
	if _, err := exec.LookPath("patch"); err != nil {
		testservers.SkipMissing(t, "patch")
	}
	command := exec.CommandContext(t.Context(), "sh", "-c", p.Command)
	command.Dir = t.TempDir()
	writeFile(t, filepath.Join(command.Dir, "draft.patch"), p.Diff)
	output, err := command.CombinedOutput()
	if err != nil || strings.Contains(string(output), "Hunk") { // It mentions a hunk that was not where the patch said.
		return fmt.Errorf("%s\n%s\n%s", p.Command, p.Diff, output)
	}
	return nil
}

func TestAPatchLeavesHiddenLinesAlone(t *testing.T) {
	const secret = "stores:\n  r: {password: hunter2}\n"
	const markers = "# (hidden)\n# (hidden)\n"
	for name, test := range map[string]struct {
		file string
		edit func(string) string
		want string
	}{
		"a line beside them":      {secret + "a: 1\n", replacing("a: 1", "a: 2"), secret + "a: 2\n"},
		"deleted markers":         {"a: 1\n" + secret + "b: 1\n", replacing(markers, "", "b: 1", "b: 2"), "a: 1\n" + secret + "b: 2\n"},
		"a key among markers":     {secret + "a: 1\n", replacing(markers, "# (hidden)\nb: 1\n# (hidden)\n"), secret + "b: 1\na: 1\n"},
		"a member below markers":  {"a:\n  x: 1\n" + secret, replacing(markers, markers+"  y: 1\n"), "a:\n  x: 1\n  y: 1\n" + secret},
		"the next key deleted":    {"a:\n" + secret + "b:\n  x: 1\n", replacing("b:\n", ""), "a:\n  x: 1\n" + secret},
		"everything deleted":      {"a: 1\n" + secret, func(string) string { return "" }, secret},
		"a file emptied":          {"a: 1\n", func(string) string { return "" }, ""},
		"an empty file filled":    {"", func(string) string { return "a: 1\n" }, "a: 1\n"},
		"only hidden lines":       {secret, replacing(markers, markers+"a: 1\n"), secret + "a: 1\n"},
		"CRLF":                    {"a: 1\r\nstores: {}\r\nb: 1\r\n", replacing("b: 1", "b: 2\nc: 3"), "a: 1\r\nstores: {}\r\nb: 2\r\nc: 3\r\n"},
		"mixed line ends":         {"a: 1\r\nb: 1\nc: 1\n", replacing("c: 1", "c: 2"), "a: 1\r\nb: 1\nc: 2\n"},
		"a byte order mark":       {"\ufeffa: 1\n", replacing("a: 1", "b: 1\na: 1"), "\ufeffb: 1\na: 1\n"},
		"a hidden mark":           {"\ufeff" + secret, replacing(markers, "a: 1\n"+markers), "\ufeff" + secret + "a: 1\n"},
		"no final newline":        {secret + "a: 1", replacing("a: 1", "a: 1\nb: 1"), secret + "a: 1\nb: 1"},
		"a hidden last line":      {"a: 1\nstores: {}", replacing(hiddenLine, hiddenLine+"\nb: 1\n"), "a: 1\nb: 1\nstores: {}"},
		"around a hidden comment": {"a: 1 # token=hunter2\nb: 1\n", replacing(" "+hiddenLine, "", "b: 1", "b: 2"), "a: 1 # token=hunter2\nb: 2\n"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "a.yaml")
			writeFile(t, path, test.file)
			r := readRules(t, path)
			p, err := r.Patch(draftOf(r, test.edit))
			must(t, err)
			must(t, apply(t, p))
			if got := string(readRules(t, path).Files[0].Data); got != test.want || strings.Contains(p.Diff, "hunter2") {
				t.Errorf("got %q, want %q, from\n%s", got, test.want, p.Diff)
			}
		})
	}
}

func TestAPatchThatWouldHarmAHiddenLineIsRefused(t *testing.T) {
	for _, test := range []struct {
		file string
		edit func(string) string
		want string
	}{
		{"a: 1\nb: 1 # token=x\n", replacing("b: 1", "b: 2"), "line 2 has a hidden comment"},
		{"a: 1\nb: 1 # token=x", replacing(hiddenLine, hiddenLine+"\nc: 1"), "below the last line"},
		{"\ufeffa: 1 # token=x\n", replacing("a: 1", "b: 1\na: 1"), "byte order mark"},
		{"{a: 1, stores: {}}\n", replacing("# This", "a: 2 #"), "cannot be shown"},
		{"a: 1\rb: 1\r", replacing("a: 1", "a: 2"), "LF or CRLF"},
		{"a: 1\nstores: {}\n", replacing("a: 1", "a: [1"), "fix its errors first"},
		{"a: 1\nstores: {}\n", replacing("a: 1", "alarms: {}"), "cannot declare alarms"},
		{"a: &x 1\nstores: {r: *x}\n", replacing("&x 1", "&x 2"), "would not mean what the draft does"},
	} {
		r := Rules{Files: []rules.File{{Path: "a.yaml", Data: []byte(test.file)}}}
		if _, err := r.Patch(draftOf(r, test.edit)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q gives %v, want %q", test.file, err, test.want)
		}
	}
}

func TestAPatchIsForTheFilesAsTheyAreNow(t *testing.T) {
	now := []rules.File{{Path: "a.yaml", Data: []byte("a: 1\nb: 2\n")}}
	draft := []EditedFile{{Path: "a.yaml", Base: "a: 1\nb: 1\n", Text: "a: 2\nb: 1\n"}}
	if p, err := (Rules{Files: now}).Patch(draft); err != nil || !strings.HasSuffix(p.Diff, "@@\n-a: 1\n+a: 2\n") {
		t.Errorf("got %q, %v", p.Diff, err)
	}
	for want, r := range map[string]Rules{
		"also changed on disk":        {Files: []rules.File{{Path: "a.yaml", Data: []byte("a: 3\nb: 1\n")}}},
		"not one of the running rule": {Files: []rules.File{{Path: "b.yaml"}}},
		"the reload failed":           {Files: now, TriedFiles: []rules.File{{Path: "a.yaml", Data: []byte("[")}}, Failure: errors.New("no")},
	} {
		if _, err := r.Patch(draft); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPatchFindsItsFilesFromAnyFolder(t *testing.T) {
	root := filepath.Join(t.TempDir(), "it's here")
	for _, name := range []string{"work/near/a b.yaml", "far/a\t\"追\\.yaml", "absolute/a.yaml", "volume/..data/a.yaml"} {
		writeFile(t, filepath.Join(root, name), "a: 1\n")
	}
	must(t, os.Symlink("..data/a.yaml", filepath.Join(root, "volume/a.yaml")))
	t.Chdir(filepath.Join(root, "work"))
	folders := []string{"near", "../far", filepath.Join(root, "absolute"), "../volume"}
	r := readRules(t, folders...)
	p, err := r.Patch(draftOf(r, replacing("1", "2")))
	must(t, err)
	must(t, apply(t, p))
	for _, file := range readRules(t, folders...).Files {
		if string(file.Data) != "a: 2\n" {
			t.Errorf("%s has %q", file.Path, file.Data)
		}
	}
}

func TestAPatchBesideHiddenLinesDoesNotApplyToOtherText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.yaml")
	writeFile(t, path, "a:\n  x: 1\nstores: {}\n")
	r := readRules(t, path)
	p, err := r.Patch(draftOf(r, replacing("x: 1\n", "x: 1\n  y: 1\n")))
	must(t, err)
	const changed = "stores:\n  r: {}\n"
	writeFile(t, path, changed)
	if apply(t, p) == nil || string(readRules(t, path).Files[0].Data) != changed {
		t.Errorf("this was applied:\n%s", p.Diff)
	}
}

// randomFile returns a rule file in which each hidden line that is not blank has the word hunter2, or names an operator section.
func randomFile(random *rand.Rand) string {
	var lines []string
	add := func(chance float64, format string) {
		if random.Float64() < chance {
			lines = append(lines, strings.ReplaceAll(format, "%d", fmt.Sprint(len(lines))))
		}
	}
	names := slices.Concat(plan.OperatorSections, []string{"params", "sources", "scenes", "events"})
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for _, name := range names[:1+random.IntN(len(names))] {
		isSecret := slices.Contains(plan.OperatorSections, name)
		if isSecret {
			add(0.3, "# about hunter2 %d")
		}
		add(1, name+":")
		for range 1 + random.IntN(6) {
			if isSecret {
				add(1, "  s%d: hunter2")
			} else {
				add(1, "  k%d: %d")
				add(0.05, "  k%d: 1 # token=hunter2")
				add(0.05, "  # password: hunter2 %d")
			}
			add(0.2, "")
		}
	}
	end := []string{"\n", "\r\n"}[random.IntN(2)]
	return []string{"", "", byteOrderMark}[random.IntN(3)] + strings.Join(lines, end) + []string{"", end, end}[random.IntN(3)]
}

// randomEdit deletes, moves, changes and adds some lines, whether they are markers or not.
func randomEdit(random *rand.Rand, text string) string {
	lines := strings.Split(text, "\n")
	for n := range 1 + random.IntN(5) {
		if len(lines) == 0 {
			break
		}
		at := random.IntN(len(lines))
		line := lines[at]
		switch random.IntN(5) {
		case 0:
			lines = slices.Delete(lines, at, min(at+1+random.IntN(3), len(lines)))
		case 1:
			lines = slices.Delete(lines, at, at+1)
			lines = slices.Insert(lines, random.IntN(len(lines)+1), line)
		case 2:
			lines[at] = strings.Replace(line, ": ", ": 9", 1)
		default:
			typed := []string{"  new%d: 1", "  new%d: 1", "top%d:", "# note %d", "  # note %d"}[random.IntN(5)]
			lines = slices.Insert(lines, at+random.IntN(2), fmt.Sprintf(typed, n))
		}
	}
	return strings.Join(lines, "\n")
}

// sectionsOf parses a file with no help from recod. It returns nil if the file is not a map.
func sectionsOf(text string) map[string]any {
	sections := map[string]any{}
	if err := yaml.NewDecoder(strings.NewReader(text)).Decode(&sections); err != nil && !errors.Is(err, io.EOF) {
		return nil
	}
	return sections
}

func secretLines(text string) []string {
	return slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
		isHeading := func(section string) bool { return strings.Contains(line, section) }
		return !strings.Contains(line, "hunter2") && !slices.ContainsFunc(plan.OperatorSections, isHeading)
	})
}

func TestRandomDraftsPatchTheirFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	patched, refused := 0, 0
	for range 10 { // Each round is one run of patch.
		folder := t.TempDir()
		var before Rules
		var draft []EditedFile
		for i := range 100 {
			file := rules.File{Path: filepath.Join(folder, fmt.Sprintf("%03d.yaml", i)), Data: []byte(randomFile(random))}
			alone := Rules{Files: []rules.File{file}}
			edited := draftOf(alone, func(text string) string { return randomEdit(random, text) })
			if sectionsOf(edited[0].Text) == nil || redacted([]byte(edited[0].Text)) == nil {
				continue
			}
			if _, err := alone.Patch(edited); err != nil {
				refused++
				if !strings.Contains(err.Error(), "has a hidden comment") && !strings.Contains(err.Error(), "byte order mark") {
					t.Errorf("%v\n%s\n----\n%s", err, file.Data, edited[0].Text)
				}
				continue
			}
			writeFile(t, file.Path, string(file.Data))
			before.Files = append(before.Files, file)
			draft = append(draft, edited...)
		}
		p, err := before.Patch(draft)
		must(t, err)
		if secrets := secretLines(p.Diff); len(secrets) > 0 || strings.Contains(p.Diff, hiddenLine) {
			t.Fatalf("the patch has a marker, or the secrets %q", secrets)
		}
		must(t, apply(t, p))

		after := readRules(t, folder)
		rebased, err := after.Rebase(draft)
		must(t, err)
		for i, file := range after.Editable() {
			patched++
			old, saved := string(before.Files[i].Data), string(after.Files[i].Data)
			want := sectionsOf(old)
			maps.DeleteFunc(want, func(name string, _ any) bool { return !slices.Contains(plan.OperatorSections, name) })
			maps.Copy(want, sectionsOf(draft[i].Text))
			var fault string
			switch {
			case !slices.Equal(secretLines(saved), secretLines(old)):
				fault = "a hidden line has changed"
			case len(secretLines(string(file.Data))) > 0:
				fault = "a hidden line is now shown"
			case !reflect.DeepEqual(sectionsOf(saved), want):
				fault = "the rules are not the draft's"
			case string(file.Data) != draft[i].Base && (rebased[i].Conflict || rebased[i].Text != rebased[i].Base):
				fault = "the draft still counts as edited"
			default:
				continue
			}
			t.Fatalf("%s\n%s\n---- the draft\n%s\n---- the result\n%s", fault, old, draft[i].Text, saved)
		}
	}
	t.Log(patched, "patched,", refused, "refused")
	if patched < 10*refused {
		t.Errorf("%d drafts were refused, and only %d patched", refused, patched)
	}
}

func FuzzPatch(f *testing.F) {
	f.Add("a: 1\nstores: {r: x}\nb: 1 # token=x\n", "a: 2\n# (hidden)\nb: 1 # (hidden)\n")
	f.Add("\ufeff# x\r\nalarms:\r\n\r\n  a: |\r\n    b\r\n---\r\nc: 1", "c: 2\n---\n")
	f.Fuzz(func(t *testing.T, file, text string) {
		o, err := newOriginal([]byte(file))
		if err != nil {
			return
		}
		parts, _ := o.edit(text)
		for _, part := range parts {
			for _, line := range o.shown[part.OldAt:][:len(part.Old)] {
				if strings.Contains(line+"\n", " "+hiddenLine+"\n") || line == hiddenLine {
					t.Errorf("a hunk may quote a hidden line of %q", part.Old)
				}
			}
		}
		r := Rules{Files: []rules.File{{Path: "a.yaml", Data: []byte(file)}}}
		_, _ = r.Patch(draftOf(r, func(string) string { return text }))
	})
}
