// Package plugintest builds plugins for tests.
package plugintest

import (
	"bytes"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/scaffold"
)

const module = "github.com/recod/recod/"

// Run runs a build tool, which must succeed.
func Run(t testing.TB, env []string, command ...string) {
	t.Helper()
	tool := exec.CommandContext(t.Context(), command[0], command[1:]...)
	// The tests' own GOFLAGS may have -race, which WASM does not.
	tool.Env = append(append(os.Environ(), "GOFLAGS=-buildvcs=false"), env...)
	if output, err := tool.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(command, " "), err, output)
	}
}

// WASM builds a package of this module as a WASM plugin, and returns its path. It needs only Go.
func WASM(t testing.TB, pkg string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), path.Base(pkg)+".wasm")
	Run(t, []string{"GOOS=wasip1", "GOARCH=wasm"}, "go", "build", "-buildmode=c-shared", "-o", file, module+pkg)
	return file
}

// Program builds a package of this module as a program, and returns its path.
func Program(t testing.TB, pkg string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), path.Base(pkg))
	Run(t, nil, "go", "build", "-o", file, module+pkg)
	return file
}

// Need skips a test, as testservers.Missing does, unless the build tools for these languages are installed.
func Need(t testing.TB, langs ...string) {
	t.Helper()
	// outputOf returns what a tool prints, or "" if the tool is not installed.
	outputOf := func(command ...string) string {
		output, _ := exec.CommandContext(t.Context(), command[0], command[1:]...).Output()
		return string(bytes.TrimSpace(output))
	}
	exists := func(file string) bool {
		_, err := os.Stat(file)
		return err == nil
	}
	if outputOf("make", "--version") == "" {
		testservers.SkipMissing(t, "make")
	}
	for _, lang := range langs {
		switch {
		case lang == "rust" && !exists(outputOf("rustc", "--print", "target-libdir", "--target", "wasm32-unknown-unknown")):
			testservers.SkipMissing(t, "Rust with the target wasm32-unknown-unknown")
		case lang == "c" && !exists(outputOf("clang", "--target=wasm32", "--print-prog-name=wasm-ld")):
			testservers.SkipMissing(t, "clang with wasm-ld")
		case lang == "assemblyscript" && outputOf("npm", "--version") == "":
			testservers.SkipMissing(t, "npm")
		case lang == "python":
			testservers.NeedPython(t, "numpy", "grpc")
		}
	}
}

var sources = map[string]string{"rust": "src/lib.rs", "assemblyscript": "plugin.ts", "c": "plugin.c", "python": "plugin.py"}

// Project scaffolds a project, builds it with make, and returns the path of its plugin. If source is not empty,
// that file replaces the project's own source.
func Project(t testing.TB, lang, source string) string {
	t.Helper()
	Need(t, lang)
	dir := filepath.Join(t.TempDir(), "project")
	file, err := scaffold.Write(dir, lang)
	if err == nil && source != "" {
		var text []byte
		text, err = os.ReadFile(source)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, sources[lang]), text, 0o600)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	if lang != "python" { // Need has found the packages that make would install.
		Run(t, nil, "make", "-C", dir)
	}
	return file
}
