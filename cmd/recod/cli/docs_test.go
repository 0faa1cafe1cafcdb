package cli

import (
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/plugins/plugintest"
)

const root = "../../.."

var yamlBlock = regexp.MustCompile("(?ms)^```ya?ml\n(.*?)^```")

func readDoc(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// The examples of one page are the files of one rule set, which must pass check and its own tests.
func TestEveryRuleExampleInTheDocs(t *testing.T) {
	pages, _ := fs.Glob(os.DirFS(root), "docs/*.md")
	checked := 0
	for _, page := range append(pages, "README.md") {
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

func TestTheDocsNameEveryCommandFlagAndKind(t *testing.T) {
	commands, reference := readDoc(t, "docs/commands.md")+readDoc(t, "docs/loading.md"), readDoc(t, "docs/rules.md")
	expect := func(doc, text string) {
		if !strings.Contains(doc, text) {
			t.Errorf("the docs do not have %q", text)
		}
	}
	for _, command := range new(app).root().Commands() {
		expect(commands, "## recod "+command.Name())
		for _, command := range append(command.Commands(), command) {
			command.Flags().VisitAll(func(flag *pflag.Flag) { expect(commands, "`--"+flag.Name) })
		}
	}
	for _, kind := range catalog.New().Steps {
		expect(reference, "| `"+kind.Name+":")
	}
	for _, kind := range catalog.New().Methods {
		_, row, _ := strings.Cut(readDoc(t, "docs/building.md"), "| `"+kind.Name+"` |")
		row, _, _ = strings.Cut(row, "\n")
		for _, option := range kind.Options {
			expect(row, "`"+option.Name+"`")
			expect(readDoc(t, "docs/building.md"), "| `"+option.Name+"` |")
		}
	}
	for _, kind := range catalog.New().Runtimes {
		for _, option := range slices.Concat(kind.Options, host.Options) {
			expect(readDoc(t, "docs/plugins.md"), "| `"+option.Name+"` |")
		}
	}
	for _, kind := range catalog.New().Stores {
		for _, option := range kind.Options {
			expect(readDoc(t, "docs/stores.md")+readDoc(t, "docs/migration.md"), "| `"+option.Name+"` |")
		}
	}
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
