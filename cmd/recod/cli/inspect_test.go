package cli

import (
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/plugins/plugintest"
	"github.com/recod/recod/rules/spec"
)

// toyKind is a runtime whose plugins have no files.
var toyKind = host.Kind{
	Name:      "toy",
	Example:   "{toy: NAME}",
	Options:   []spec.Option{{Name: "toy", Doc: "the name of the toy", Required: true}},
	Configure: func(o spec.Options) host.Config { return toy(o["toy"].String()) },
	Inspection: &host.Inspection{
		Recognizes: func(file string) bool { return strings.HasPrefix(file, "toy:") },
		Help:       "A FILE that starts with toy: is a toy plugin.",
		Options: func(line host.CommandLine) (map[string]any, error) {
			if len(line.Args) > 0 {
				return nil, host.UsageError("a toy has no arguments")
			}
			return map[string]any{"toy": strings.TrimPrefix(line.File, "toy:")}, nil
		},
	},
}

// toy is both the config and the runtime of a plugin that keeps only the first item.
type toy string

func (t toy) Identity() string                         { return "toy " + string(t) }
func (toy) Files() []string                            { return nil }
func (toy) MaxFileBytes() int64                        { return 0 }
func (t toy) Start(host.Setting) (host.Runtime, error) { return t, nil }
func (t toy) Description() []byte                      { return []byte("about: I am " + t) }
func (toy) Close() error                               { return nil }

func (toy) Call(_ context.Context, _ time.Time, x abi.Exchange) error {
	chunk := plugintest.Keeps(0)
	header := binary.LittleEndian.AppendUint64(nil, abi.Version<<32|uint64(8+len(chunk)))
	return x.Read(append(header, chunk...))
}

// runWithToy runs a command line with toyKind at the end of the table of runtimes.
func runWithToy(s *site, line string) (output string, err error) {
	var out strings.Builder
	a := &app{catalog: catalog.New(), stdout: &out, stderr: &out}
	a.catalog.Runtimes = append(a.catalog.Runtimes, toyKind)
	command := a.root()
	command.SetArgs(append(strings.Fields(line), "-r", s.rules, "--data", s.data))
	err = command.Execute()
	return out.String(), err
}

func TestInspectKnowsEveryRuntimeInTheCatalog(t *testing.T) {
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	for line, want := range map[string]string{
		"plugin inspect toy:top": "toy:top is a toy plugin, for version 1 of the ABI\n\nI am top\n",
		"plugin inspect --help":  "is a toy plugin.\nAny other FILE",
	} {
		if output, err := runWithToy(s, line); err != nil || !strings.Contains(output, want) {
			t.Errorf("recod %s: %v\n%s", line, err, output)
		}
	}
	for line, want := range map[string]string{
		"plugin inspect toy:top spin":        "a toy has no arguments",
		"plugin inspect p.WASM spin":         "a WASM plugin has no arguments",
		"plugin inspect model --memory 1MiB": "--memory is for a WASM plugin",
	} {
		_, err := runWithToy(s, line)
		if _, isUsage := errors.AsType[usageError](err); !isUsage || !strings.Contains(err.Error(), want) {
			t.Errorf("recod %s: %v", line, err)
		}
	}
}

func TestAPluginWithNoFilesRunsButCannotBePinned(t *testing.T) {
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("scene.yaml", `
params: {ids: list}
scenes: {home: {recall: [params.ids], steps: [plugin: p]}}
tests: {first: {scene: home, params: {ids: [a, b]}, expect: {ids: [a]}}}
`)
	s.save("plugins.yaml", "plugins: {p: {toy: top}}")
	if output, err := runWithToy(s, "test"); err != nil || !strings.Contains(output, "1 passed") {
		t.Errorf("%v\n%s", err, output)
	}
	s.save("plugins.yaml", "plugins: {p: {toy: top, sha256: "+strings.Repeat("ab", 32)+"}}")
	if _, err := runWithToy(s, "check"); err == nil || !strings.Contains(err.Error(), "has no file to pin") {
		t.Errorf("with sha256: %v", err)
	}
}
