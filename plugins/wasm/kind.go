// Package wasm runs plugins that are WebAssembly modules, inside recod's process. A running module, or guest,
// has its batch, a bounded memory, a log and nothing else. It cannot outlast its deadline.
package wasm

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/spec"
)

const pageSize = 64 << 10

// Kind returns the kind of plugin that is declared with "wasm". It is for recod's own catalog.
func Kind() host.Kind {
	return host.Kind{
		Name:    "WASM",
		Example: "{wasm: FILE}",
		Options: []spec.Option{
			{Name: "wasm", Is: spec.Path, Doc: "the path of the WebAssembly module", Required: true},
			{Name: "memory", Is: spec.Size, Doc: "the most memory that one instance of the module may use", Default: "64MiB"},
			{Name: "instances", Is: spec.Whole, Doc: "how many calls can run at once; by default twice the number of processors"},
		},
		Configure: configure,
		Inspection: &host.Inspection{
			Recognizes: func(file string) bool { return strings.EqualFold(filepath.Ext(file), ".wasm") },
			Help:       "A FILE that ends in .wasm is a WASM plugin.",
			Options:    optionsToInspect,
		},
	}
}

func optionsToInspect(line host.CommandLine) (map[string]any, error) {
	if len(line.Args) > 0 || len(line.Env) > 0 {
		return nil, host.UsageError("a WASM plugin has no arguments and no environment")
	}
	options := map[string]any{"wasm": line.File, "instances": 1}
	if line.Memory != "" {
		options["memory"] = line.Memory
	}
	return options, nil
}

type config struct {
	path      string
	memory    uint64
	instances int
}

func configure(o spec.Options) host.Config {
	c := &config{
		path:      o["wasm"].Path(),
		memory:    o["memory"].Size(pageSize, limit.WASMMemoryBytes) / pageSize * pageSize,
		instances: o["instances"].Int(1, limit.WASMInstances),
	}
	if c.instances == 0 {
		c.instances = 2 * runtime.GOMAXPROCS(0) // a call that is preempted keeps its instance
	}
	return c
}

func (c *config) Identity() string { return fmt.Sprint("wasm ", c.memory, c.instances) }

func (c *config) Files() []string { return []string{c.path} }

func (c *config) MaxFileBytes() int64 { return limit.WASMFileBytes }

func (c *config) Start(s host.Setting) (host.Runtime, error) {
	m, err := load(c, s)
	if err != nil {
		return nil, err
	}
	return newPool(m)
}
