package cli

import (
	"encoding/hex"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/plugins/plugintest"
)

const root = "../../.."

var yamlBlock = regexp.MustCompile("(?ms)^```ya?ml\n(.*?)^```")

func readDoc(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, file))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// The examples of one page are the files of one rule set, which must pass check and its own tests.
func TestEveryRuleExampleInTheDocs(t *testing.T) {
	pages, _ := fs.Glob(os.DirFS(root), "docs/*.md")
	checked := 0
	for _, page := range pages {
		s, text := &site{t: t, rules: t.TempDir(), data: t.TempDir()}, readDoc(t, page)
		blocks := yamlBlock.FindAllStringSubmatch(text, -1)
		for i, block := range blocks {
			s.save(fmt.Sprintf("%s-%d.yaml", filepath.Base(page), i+1), block[1])
		}
		if page == "docs/plugins.md" {
			s.must(os.Rename(plugintest.WASM(t, "examples/plugins/duplicates"), filepath.Join(s.rules, "duplicates.wasm")))
			s.must(os.Rename(plugintest.Program(t, "examples/plugins/model"), filepath.Join(s.rules, "model")))
		}
		checked += len(blocks)
		if len(blocks) == 0 {
			continue
		}
		if status, _, stderr := s.run("", "check"); status != 0 || stderr != "" {
			t.Errorf("%s:\n%s", page, stderr)
		}
		if strings.Contains(text, "\ntests:\n") {
			s.expect("test", "0 failed")
		}
	}
	if checked < 8 {
		t.Errorf("only %d examples were found", checked)
	}
}

func TestEveryExampleRuleSetPassesItsTests(t *testing.T) {
	sets, _ := filepath.Glob(filepath.Join(root, "examples/rules/*"))
	if len(sets) == 0 {
		t.Fatal("there are no examples")
	}
	for _, set := range sets {
		s := &site{t: t, rules: set, data: t.TempDir()}
		if status, _, stderr := s.run("", "check"); status != 0 || stderr != "" {
			t.Errorf("%s:\n%s", set, stderr)
		}
		s.expect("test", " 0 failed")
	}
}

func TestTheRulesOfTheDeploymentsPassCheck(t *testing.T) {
	t.Setenv("DATABASE_URL", "postgres://127.0.0.1:1/recod")
	t.Setenv("KAFKA_BROKERS", "127.0.0.1:1")
	s := &site{t: t, rules: filepath.Join(root, "examples/deploy/rules"), data: t.TempDir()}
	if status, _, stderr := s.run("", "check"); status != 0 || stderr != "" {
		t.Error(stderr)
	}
}

// The options of rule files need no such test, because docs/reference.md is generated from their specs.
func TestTheDocsNameEveryCommandAndFlag(t *testing.T) {
	docs := readDoc(t, "docs/commands.md") + readDoc(t, "docs/loading.md") + readDoc(t, "docs/loading-edge-cases.md")
	expect := func(text string) {
		if !strings.Contains(docs, text) {
			t.Errorf("the docs do not have %q", text)
		}
	}
	for _, command := range new(app).root().Commands() {
		expect("## recod " + command.Name())
		for _, command := range append(command.Commands(), command) {
			command.Flags().VisitAll(func(flag *pflag.Flag) { expect("`--" + flag.Name) })
		}
	}
}

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	heading   = regexp.MustCompile(`(?m)^#{1,6} +(.*?) *$`)
	// linkTarget matches the target of an inline link or image, or of a link definition.
	linkTarget = regexp.MustCompile(`(?m)(?:\]\(|^\[[^\]\n]+\]: +)([^)\s]+)`)
	// notInAnchor matches what GitHub leaves out when it makes an anchor from a heading.
	notInAnchor = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN_ -]`)
)

func TestEveryLinkInTheDocsResolves(t *testing.T) {
	pages := []string{"README.md", "CHANGELOG.md", "CONTRIBUTING.md"}
	err := fs.WalkDir(os.DirFS(root), "docs", func(file string, _ fs.DirEntry, err error) error {
		if path.Ext(file) == ".md" {
			pages = append(pages, file)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for _, page := range pages {
		t.Run(page, func(t *testing.T) {
			prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(readDoc(t, page), ""), "")
			for _, link := range linkTarget.FindAllStringSubmatch(prose, -1) {
				checkLink(t, page, link[1])
				checked++
			}
		})
	}
	if checked == 0 {
		t.Error("no links were found")
	}
}

// checkLink fails the test if a relative link on the page leads to no file, or to no heading of that file.
func checkLink(t *testing.T, page, link string) {
	t.Helper()
	target, err := url.Parse(link)
	if err != nil {
		t.Error(err)
		return
	}
	if target.IsAbs() {
		return
	}
	file := page
	if target.Path != "" {
		file = path.Join(path.Dir(page), target.Path)
	}
	if _, err := fs.Stat(os.DirFS(root), file); err != nil {
		t.Errorf("the link %s leads to no file: %v", link, err)
		return
	}
	if target.Fragment != "" && !anchorsOf(readDoc(t, file))[target.Fragment] {
		t.Errorf("the link %s leads to no heading of %s", link, file)
	}
}

// anchorsOf returns the anchors that GitHub gives to the headings of a Markdown page.
func anchorsOf(markdown string) map[string]bool {
	anchors := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(markdown, ""), -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		anchor := name
		for repeat := 1; anchors[anchor]; repeat++ {
			anchor = fmt.Sprintf("%s-%d", name, repeat)
		}
		anchors[anchor] = true
	}
	return anchors
}

func TestThePluginExamplesInTheDocs(t *testing.T) {
	block := func(page, language string) string {
		_, rest, _ := strings.Cut(readDoc(t, page), "```"+language+"\n")
		text, _, found := strings.Cut(rest, "```")
		if !found {
			t.Fatalf("%s has no block of %s", page, language)
		}
		return text
	}
	if _, err := abi.ParseDescription([]byte(block("docs/plugins.md", "yaml description"))); err != nil {
		t.Error(err)
	}
	if !strings.HasSuffix(readDoc(t, "plugins/scaffold/templates/go/main.go.tmpl"), block("docs/plugins.md", "go")) {
		t.Error("the scorer is not that of a new project")
	}
	reply, _ := hex.DecodeString(strings.Join(regexp.MustCompile(`[0-9]{4,}`).FindAllString(block("docs/plugin-abi.md", "text"), -1), ""))
	call := host.Sample(&abi.Description{}, 3, nil)
	if err := call.Read(reply); err != nil || !slices.Equal(call.Reply.Rows, []int32{2, 0}) {
		t.Errorf("the reply keeps %v: %v", call.Reply.Rows, err)
	}
}
