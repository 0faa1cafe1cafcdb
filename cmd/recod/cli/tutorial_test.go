package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
)

var fencedBlock = regexp.MustCompile("(?ms)^```(\\w+) ?(\\S*)\n(.*?)^```")

// The tutorial's sh blocks are run, its diff blocks applied to the files that they name, and its text blocks
// looked for in what was printed last. In those, … is anything.
func TestTheTutorial(t *testing.T) {
	t.Parallel()
	s, bin, printed, blocks := &site{t: t}, t.TempDir(), "", fencedBlock.FindAllStringSubmatch(readDoc(t, "docs/tutorial.md"), -1)
	dir := t.TempDir()
	script := "#!/bin/sh\nRECOD_TEST_AS_MAIN=1 exec " + shellescape.Quote(os.Args[0]) + ` "$@"`
	s.must(os.WriteFile(filepath.Join(bin, "recod"), []byte(script), 0o700))
	for _, block := range blocks {
		switch kind, path, text := block[1], filepath.Join(dir, block[2]), block[3]; {
		case text == "recod demo\n":
			start(t, "demo", "--data", filepath.Join(dir, "recod-data"))
			dir = filepath.Join(dir, "recod-data", "demo")
		case kind == "sh":
			shell := exec.CommandContext(t.Context(), "sh", "-c", strings.TrimPrefix(text, "cd recod-data/demo\n"))
			shell.Dir, shell.Env = dir, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
			output, err := shell.CombinedOutput()
			printed = string(output)
			if (err != nil) != (block[2] == "fails") {
				t.Fatalf("%s%v\n%s", text, err, printed)
			}
		case kind == "diff":
			old, err := os.ReadFile(path)
			s.must(err)
			before, after := sideOf(text, '-'), sideOf(text, '+')
			if strings.Count(string(old), before) != 1 {
				t.Fatalf("%s does not have this once:\n%s", path, before)
			}
			s.must(os.WriteFile(path, []byte(strings.Replace(string(old), before, after, 1)), 0o600))
		case !regexp.MustCompile("(?s)" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(text)), "…", ".*")).MatchString(printed):
			t.Errorf("the tutorial says\n%sbut this was printed:\n%s", text, printed)
		}
	}
	if len(blocks) < 15 {
		t.Errorf("only %d blocks were found", len(blocks))
	}
}

func sideOf(diff string, mark byte) (text string) {
	for line := range strings.Lines(diff) {
		if line[0] == ' ' || line[0] == mark {
			text += line[1:]
		}
	}
	return text
}
