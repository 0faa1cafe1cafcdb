// Package process runs plugins that are programs, as supervised children that speak go-plugin's gRPC
// protocol. They are for code that needs native libraries or a network, and are not confined.
package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/spec"
)

// Kind returns the kind of plugin that is declared with "command". It is for recod's own catalog.
func Kind() host.Kind {
	return host.Kind{
		Name:    "process",
		Example: "{command: [PROGRAM, ARGUMENT, ...]}",
		Options: slices.Concat([]spec.Option{
			{Name: "command", Is: spec.ListOf(spec.Form{}), Doc: "the program to run, and its arguments", Required: true},
		}, sharedOptions("10s")),
		Configure: configure,
		Inspection: &host.Inspection{
			Help:    "Any other FILE is run as a process plugin, with the ARGUMENTs.",
			Options: optionsToInspect,
		},
	}
}

var errMemoryFlag = host.UsageError("--memory is for a WASM plugin, whose name ends in .wasm")

func optionsToInspect(line host.CommandLine) (map[string]any, error) {
	if line.Memory != "" {
		return nil, errMemoryFlag
	}
	file := line.File
	info, err := os.Stat(file)
	exists := err == nil
	if exists && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory: name the file that make builds there", file)
	}
	if exists && !filepath.IsAbs(file) {
		// The prefix runs this file, and not a program of the same name on the PATH.
		file = "./" + file
	}
	return map[string]any{"command": append([]string{file}, line.Args...), "env": line.Env}, nil
}

func configure(o spec.Options) host.Config {
	c := newConfig(o, o["command"].Dir())
	if command := o["command"].List(); len(command) == 0 {
		o["command"].ReportError("the command is empty", "write [PROGRAM, ARGUMENT, ...]")
	} else {
		c.program = program(command[0])
		c.code = c.program
		c.args = o["command"].Texts()[1:]
		if o["watch"] == nil && len(command) > 1 {
			warnIfScript(command[1])
		}
	}
	return c
}

// warnIfScript warns if a command's first argument names a file, as in [python3, model.py]. Only the program is watched.
func warnIfScript(n *spec.Node) {
	name, _ := n.Scalar()
	if isFile(filepath.Join(n.Dir(), name)) {
		n.WarnAt(0, "a change to this file will not restart the plugin", fmt.Sprintf("add watch: [%s], or watch: [] to silence this warning", name))
	}
}

// program finds a program as a shell in the directory of the rule file would.
func program(n *spec.Node) string {
	name, ok := n.Text()
	if !ok {
		return ""
	}
	if path, err := filepath.Abs(n.Path()); err == nil && filepath.Base(name) != name {
		return path
	}
	path, err := exec.LookPath(name)
	if err != nil {
		hint := "install it, or give its path"
		if _, err := os.Stat(n.Path()); err == nil {
			hint = fmt.Sprintf("for the file beside the rules, write %q", "./"+name)
		} else if strings.Contains(name, " ") {
			hint = "no shell runs the command: write [PROGRAM, ARGUMENT, ...]"
		}
		n.ReportError(fmt.Sprintf("there is no program %q on the PATH", name), hint)
	}
	return path
}
