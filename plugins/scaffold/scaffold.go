// Package scaffold writes a new plugin project, which has its own copy of an SDK.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/recod/recod/plugins/sdk"
)

//go:embed all:templates
var templates embed.FS

// language names a language's directory of templates, the directory of its SDK, and where a project keeps its copy of the SDK.
type language struct{ templates, sdk, sdkAt string }

var languages = map[string]language{
	"go":             {"go", "go/recod", "recod"},
	"process":        {"go", "go/recod", "recod"},
	"rust":           {"rust", "rust", "src"},
	"assemblyscript": {"assemblyscript", "assemblyscript", "recod"},
	"python":         {"python", "python/recod", "recod"},
	"c":              {"c", "c", "."},
}

// Languages returns the names of the languages that Write takes.
func Languages() []string { return slices.Sorted(maps.Keys(languages)) }

// project is the data that the templates are executed with.
type project struct {
	Name, Lang string
	File       string // the plugin: what make builds, or the script
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

func newProject(dir, lang string) (project, error) {
	dir, err := filepath.Abs(dir)
	p := project{Name: strings.Trim(notInName.ReplaceAllString(filepath.Base(dir), "_"), "_"), Lang: lang}
	if p.Name == "" || p.Name[0] <= '9' {
		p.Name = strings.TrimSuffix("plugin_"+p.Name, "_")
	}
	switch lang {
	case "process":
		p.File = p.Name + ".plugin"
	case "python":
		p.File = "plugin.py" // A script with the project's name could hide a module, such as random.
	default:
		p.File = p.Name + ".wasm"
	}
	return p, err
}

// Write makes a project in a directory that is empty or does not exist, and returns the path of the
// plugin's file, which can be run after make.
func Write(dir, lang string) (built string, err error) {
	entries, err := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != ".git" }) {
		return "", fmt.Errorf("%s is not empty, and nothing was written: name a new directory", dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	p, err := newProject(dir, lang)
	if err != nil {
		return "", err
	}
	l := languages[lang]
	library, err := fs.Sub(sdk.Files, l.sdk)
	if err != nil {
		return "", err
	}
	if err := os.CopyFS(filepath.Join(dir, l.sdkAt), library); err != nil {
		return "", err
	}
	return filepath.Join(dir, p.File), errors.Join(p.render(dir, "common"), p.render(dir, l.templates))
}

// render writes the templates of one directory. Their names end in .tmpl so that tools leave them alone.
func (p project) render(dir, from string) error {
	root := path.Join("templates", from)
	return fs.WalkDir(templates, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		t, err := template.ParseFS(templates, name)
		if err != nil {
			return err
		}
		var text bytes.Buffer
		if err := t.Execute(&text, p); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, strings.TrimSuffix(strings.TrimPrefix(name, root), ".tmpl")), text.Bytes(), 0o666)
	})
}
