package spec

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func problemsOf(text string) []Problem {
	var report Report
	Parse("a.yaml", []byte(text), &report)
	return report.Problems()
}

// expectAtMark checks the one problem of a text, which must be where the text has §.
func expectAtMark(t *testing.T, marked, want string) {
	t.Helper()
	before, _, _ := strings.Cut(marked, "§")
	lines := strings.Split(before, "\n")
	at := fmt.Sprintf("a.yaml:%d:%d: ", len(lines), len([]rune(lines[len(lines)-1]))+1)
	got := problemsOf(strings.Replace(marked, "§", "", 1))
	if len(got) != 1 || !strings.HasPrefix(got[0].String(), at) || !strings.Contains(got[0].Message, want) || !got[0].QuotesNothing {
		t.Errorf("%s\ngives %v\nwant %s%s", marked, got, at, want)
	}
}

func TestWhatIsNotClosedIsMarkedWhereItOpens(t *testing.T) {
	for name, texts := range map[string][]string{
		"bracket": {
			"a: §[x, y",
			"a: §[x, y\nb: 1\nc: 2\n",
			"a: §[x,\n\n# why\nb:\n  - c\n",
			"a: §[x,\nb: >-\n  text\n",
			"a: §[x,\nb: {c: 1}\nd: [2]\n",
			"a: {b: §[x, y}\nc: 1\n",
			"a:\n  - from: §[x\n    when: y\n",
			"a: {\n  b: §[x, y\n  c: 1,\n}\n",
			"a: §[x\n---\nb: 1\n",
			"追剧: §[x\r\nb: 1\r\n",
			"a: it's\nb: |\n  [ \"\nc: §['x]', y\nd: 1\n",
		},
		"brace": {
			"a: §{b: [x]\nc: 1\n",
			"a:\n  - §{b: 1\n  - {b: 2}\n",
			"a: [§{b: 1, {b: 2}]\n",
			"a: §{\n  b: 1,\nc:\n  d: 1\n",
		},
		"quote": {
			"a: §'x\nb: 1\n",
			"a: §\"x\n---\nb: 1\n",
			"a: §'x\nb: 1\nc: 'y'\n",
			"a: §\"x\nb: 1\nc: \"{y}\"\n",
			"a: §\"x\nb: '\\d'\n",
			"a: §'x\n# the users' list\nb: 1\n",
			"a:\n  b: §'x\n  # the users' list\n  c:\n    d: 1\n",
			"a: {b: §'x}\nc: {d: 'y'}\n",
			"a: [§'x]\nc: [', ', y]\nd: 1\n",
			"a: {b: §'x, c: 'y'}\n",
			"a: §'it's'\n",
			"§\"a:\n  b: \"x\"\n",
			"a: 'one\n  two'\nb: §'x\nc: 'y'\n",
		},
	} {
		for _, text := range texts {
			expectAtMark(t, text, "this "+name+" is not closed")
		}
	}
}

func TestOtherMistakesAreNotBlamedOnAnOpening(t *testing.T) {
	for text, want := range map[string]string{
		"a: [\n  {b: 1}\n  §{b: 2}\n]\n":         "expected ',' or ']'",
		"a: {b: 'x' §c: 1}\n":                    "expected ',' or '}'",
		"a: 'x' §== y\n":                         "expected key",
		"a: 'one\n  two'\nb: c§: d\n":            "mapping values are not allowed",
		"a: \"one\n  §\\d\"\n":                   "unknown escape",
		"a: [x]\nb:\n    c: 1\n  §d: 1\n":        "expected key",
		"a:\n  - [x,\n    y, §@z]\n":             "cannot start any token",
		"a: [\n# why\n  x,\n  y §[0]\n]\nb: 1\n": "expected ',' or ']'",
		"a: §*hunter2\n":                         "starts an alias",
	} {
		expectAtMark(t, text, want)
	}
}

// Each closing sign of the example rules is left out in turn.
func TestASignThatIsLeftOutOfAnExampleIsFoundOnItsLine(t *testing.T) {
	paths, _ := filepath.Glob("../../examples/rules/*/*.yaml")
	broken := 0
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		text := string(data)
		for at, sign := range text {
			if !strings.ContainsRune(`]}'"`, sign) || isQuote(sign) && !strings.ContainsAny(text[at+1:at+2], ",]}\n") {
				continue
			}
			problems := problemsOf(text[:at] + text[at+1:])
			if len(problems) == 0 || !strings.HasPrefix(problems[0].Message, "not valid YAML") {
				continue // The sign was in a comment or a text.
			}
			broken++
			line := 1 + strings.Count(text[:at], "\n")
			// The lines from the mark to the sign must parse alone, once they have no aliases.
			spanned := strings.Join(strings.Split(text, "\n")[min(problems[0].Line, line)-1:line], "\n")
			isOneEntry := len(problemsOf(strings.ReplaceAll(strings.ReplaceAll(spanned, "<<: *", "base: "), "*", ""))) == 0
			if problems[0].Line > line || !isOneEntry || !strings.Contains(problems[0].Message, "is not closed") {
				t.Errorf("%s without the %c of line %d gives %v", path, sign, line, problems[0])
			}
		}
	}
	t.Log(broken, "files were broken")
	if broken < 100 {
		t.Errorf("only %d files were broken", broken)
	}
}

// A problem that claims to quote nothing has no word of the file, and an unclosed sign is marked at such a sign.
func FuzzSyntaxErrors(f *testing.F) {
	for _, seed := range []string{"a: [§,\nb: 1", "a: '§\nb: '§'", "a: *§", "a: !§^ x", "%§\n---", "a: \"\\§\"", "{§: 1, §: 2}", "[f(§, 1)]", "!§!x y"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, p := range problemsOf(strings.ReplaceAll(text, "§", "hunter2")) {
			if p.QuotesNothing && strings.Contains(p.Message+p.Hint, "hunter2") {
				t.Errorf("the text is quoted: %v", p)
			}
			if strings.HasSuffix(p.Message, "is not closed") && !strings.ContainsRune(`[{'"`, []rune(p.Source)[p.Column-1]) {
				t.Errorf("the mark is not at an opening: %v", p)
			}
		}
	})
}
