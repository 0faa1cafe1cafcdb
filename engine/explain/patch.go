package explain

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/recod/recod/internal/linediff"
	"github.com/recod/recod/rules"
)

// Patch is a draft's edits as a unified diff of the rule files.
type Patch struct {
	// Diff is empty if the draft changes nothing.
	Diff string `json:"patch"`
	// Command applies Diff, once that has been saved as draft.patch.
	Command string `json:"command"`
}

// Patch returns the patch that gives the active files a draft's edits. It neither changes nor quotes a hidden line. If there is no
// such patch, the error says why.
func (r Rules) Patch(draft []EditedFile) (Patch, error) {
	files, err := r.Rebase(draft)
	if err != nil {
		return Patch{}, err
	}
	folder, names := r.locations()
	var diff strings.Builder
	for _, file := range files {
		if file.Text == file.Base {
			continue
		}
		hunks, err := r.hunksOf(file)
		if err != nil {
			return Patch{}, fmt.Errorf("no patch can be made for %s: %w", file.Path, err)
		}
		if hunks != "" {
			diff.WriteString(linediff.Header(names[file.Path]) + hunks)
		}
	}
	return Patch{diff.String(), "patch --forward --fuzz=0 -p1 -d " + shellescape.Quote(folder) + " < draft.patch"}, nil
}

// hunksOf returns the hunks for one file that has been rebased.
func (r Rules) hunksOf(file EditedFile) (string, error) {
	at := slices.IndexFunc(r.Files, func(active rules.File) bool { return active.Path == file.Path })
	switch {
	case at < 0:
		return "", errors.New("it is not one of the running rule files")
	case file.Conflict:
		return "", errors.New("the lines that the draft changes have also changed on disk")
	case r.Failure != nil && r.TriedFiles != nil && !slices.ContainsFunc(r.TriedFiles, r.Files[at].Equal):
		return "", errors.New("it has changed on disk, and the reload failed; fix the rules on disk first")
	}
	original, err := newOriginal(r.Files[at].Data)
	if err != nil {
		return "", err
	}
	parts, err := original.edit(file.Text)
	if err != nil {
		return "", err
	}
	var hunks strings.Builder
	for _, part := range parts {
		hunks.WriteString(linediff.Hunks(part))
	}
	return hunks.String(), nil
}

// locations returns the deepest folder that has all the active files, and each file's name in that folder, by path. patch refuses a
// name that is absolute, goes up a folder or is a symbolic link.
func (r Rules) locations() (folder string, names map[string]string) {
	names = map[string]string{}
	for _, file := range r.Files {
		path := realPath(file.Path)
		names[file.Path] = path
		if folder == "" {
			folder = filepath.Dir(path)
		}
		for !filepath.IsLocal(relative(folder, path)) && folder != filepath.Dir(folder) {
			folder = filepath.Dir(folder)
		}
	}
	for path, resolved := range names {
		names[path] = filepath.ToSlash(relative(folder, resolved))
	}
	return folder, names
}

// realPath returns a path as an absolute one with no symbolic links, as far as that can be done.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return path
}

// relative returns the way from a folder to a path, or "" if there is none.
func relative(folder, path string) string {
	way, _ := filepath.Rel(folder, path)
	return way
}
