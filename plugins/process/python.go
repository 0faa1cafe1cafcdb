package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/resource"
	"github.com/recod/recod/rules/spec"
)

// PythonKind returns the kind of plugin that is declared with "python". It is a process plugin whose code is a script
// and the modules beside it. Those are pinned and watched, and the interpreter is not. It is for recod's own catalog.
func PythonKind() host.Kind {
	return host.Kind{
		Name:    "Python",
		Example: "{python: SCRIPT}",
		Options: slices.Concat([]spec.Option{
			{Name: "python", Is: spec.Path, Doc: "the script to run", Required: true},
			{Name: "interpreter", Doc: "the Python that runs the script; by default .venv/bin/python beside the script, or python3 on the PATH if there is no .venv"},
		}, sharedOptions("1m")), // Importing a framework and loading a model can be slow.
		Configure: configurePython,
		Inspection: &host.Inspection{
			Recognizes: isPythonScript,
			Help:       "A FILE that ends in .py is a Python plugin, unless it is an executable that starts with #!.",
			Options:    pythonOptionsToInspect,
		},
	}
}

func isPythonScript(file string) bool {
	if filepath.Ext(file) != ".py" {
		return false
	}
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return true
	}
	text, _ := os.ReadFile(file) // Opening the plugin reports any error.
	return !strings.HasPrefix(string(text), "#!")
}

func pythonOptionsToInspect(line host.CommandLine) (map[string]any, error) {
	if line.Memory != "" {
		return nil, errMemoryFlag
	}
	if len(line.Args) > 0 {
		return nil, host.UsageError("a Python plugin has no arguments: give it settings with --env")
	}
	return map[string]any{"python": line.File, "env": line.Env}, nil
}

func configurePython(o spec.Options) host.Config {
	c := newConfig(o, o["python"].Dir())
	script, err := filepath.Abs(o["python"].Path())
	if err != nil {
		o["python"].ReportError(err.Error(), "give the script's absolute path")
	}
	c.code = script
	c.program = interpreter(o, filepath.Dir(script))
	// -u sends what the script prints to the log at once. -B writes no bytecode: Python would reuse it after an edit
	// that keeps a module's size and the second of its last change.
	c.args = []string{"-u", "-B", script}
	c.digestOf = digestWithModules
	if dir, err := importDir(script); err == nil { // Opening the plugin reports a missing script.
		c.watch = append(c.watch, modulesIn(dir)...)
	}
	c.exitHint = fmt.Sprintf("its output is in the log; %s must have the packages that it imports, and it must call recod.serve", c.program)
	return pythonConfig{c}
}

// pythonConfig implements host.Bundle.
type pythonConfig struct{ *config }

func (c pythonConfig) CodeDigest() (resource.Digest, error) { return digestWithModules(c.code) }

// interpreter returns the path of the Python that runs a script in dir.
func interpreter(o spec.Options, dir string) string {
	if o["interpreter"] != nil {
		path := program(o["interpreter"])
		if _, err := os.Stat(path); path != "" && err != nil {
			o["interpreter"].ReportError("there is no Python at "+path, "create that environment; a path in a rule file is relative to that file")
		}
		return path
	}
	venv := filepath.Join(dir, ".venv")
	if _, err := os.Lstat(venv); err == nil {
		path := filepath.Join(venv, "bin", "python")
		if _, err := os.Stat(path); err != nil {
			o["python"].ReportError("the virtual environment "+venv+" has no Python",
				"an environment cannot be copied from another machine: delete it, and create it again")
		}
		return path
	}
	path, err := exec.LookPath("python3")
	if err != nil {
		o["python"].ReportError("there is no .venv beside the script, and no python3 on the PATH", "install Python and run make, or set interpreter")
	}
	return path
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
