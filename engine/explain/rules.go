package explain

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
)

// Rules describes an engine's active rules and its last attempt to load rules, for the console and the alarms.
type Rules struct {
	Plan  *plan.Plan
	Files []rules.File

	TriedAt    time.Time
	TriedFiles []rules.File
	Failure    error // why TriedFiles were refused; nil if they are the active rules

	// ProbeStores reads a key from each store in use, so that the metrics also cover stores with no traffic.
	ProbeStores func(context.Context)
}

// Problem is an error or a warning in the rules. Unlike rules.Problem it lacks the text of its line, which may hold a
// secret.
type Problem struct {
	Path    string `json:"path,omitempty"`
	Line    int    `json:"line,omitempty"`
	Column  int    `json:"column,omitempty"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	Warning bool   `json:"warning,omitempty"`
}

// ProblemsOf converts problems for the console. It never returns nil, so the JSON is always a list.
func ProblemsOf(problems rules.Problems) []Problem {
	all := []Problem{}
	for _, p := range problems {
		all = append(all, Problem{p.File, p.Line, p.Column, p.Message, p.Hint, p.Warning})
	}
	return all
}

// Editable returns the active files, with a marker in place of each line that may hold a secret. The other lines keep their numbers.
func (r Rules) Editable() (files []rules.File) {
	for _, file := range r.Files {
		lines := redacted(file.Data)
		if lines == nil {
			lines = []string{"# This file cannot be shown: it needs the usual line ends, with each top-level key at the start of a line."}
		}
		files = append(files, rules.File{Path: file.Path, Data: []byte(strings.Join(lines, "\n"))})
	}
	return files
}

// Unhide puts the active file in the place of each file that a draft has not edited, since the rules may need its hidden lines, as
// for a YAML anchor. unedited has the paths of those files.
func (r Rules) Unhide(draft []rules.File) (files []rules.File, unedited map[string]bool) {
	files = slices.Clone(draft)
	unedited = map[string]bool{}
	editable := r.Editable()
	uses := map[string]int{}
	for _, file := range draft {
		uses[file.Path]++
	}
	for i, file := range draft {
		// A second file with the same path must not pass for the active one.
		if at := slices.IndexFunc(editable, file.Equal); at >= 0 && uses[file.Path] == 1 {
			files[i] = r.Files[at]
			unedited[file.Path] = true
		}
	}
	return files, unedited
}

// ProblemsOfDraft converts the problems of the files that Unhide returned.
func (r Rules) ProblemsOfDraft(problems rules.Problems, unedited map[string]bool) []Problem {
	return withoutSecrets(problems, r.Files, func(path string) bool { return unedited[path] })
}

// Problems returns why the last attempt to load rules failed.
func (r Rules) Problems() []Problem {
	problems, ok := errors.AsType[rules.Problems](r.Failure)
	if r.Failure != nil && !ok {
		return []Problem{{Message: r.Failure.Error()}}
	}
	return withoutSecrets(problems, r.TriedFiles, func(string) bool { return true })
}

// withoutSecrets converts problems. A message may quote its line, so the message is replaced where Editable would hide the line.
// That applies only to the files for which isOnDisk is true, since the others came from the console.
func withoutSecrets(problems rules.Problems, files []rules.File, isOnDisk func(path string) bool) []Problem {
	all := ProblemsOf(problems)
	shown := map[string][]string{}
	for _, file := range files {
		if slices.ContainsFunc(all, func(p Problem) bool { return p.Path == file.Path }) {
			shown[file.Path] = redacted(file.Data)
		}
	}
	for i, p := range problems {
		lines := shown[p.File]
		isHidden := p.Line < 1 || p.Line > len(lines) || isMarker(lines[p.Line-1])
		if isHidden && isOnDisk(p.File) && !p.QuotesNothing {
			all[i].Message = "there is an error here, in a line that may hold a secret"
			all[i].Hint = "see the daemon's log, or run recod check"
		}
	}
	return all
}
