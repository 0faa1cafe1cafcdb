package explain

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/spec"
	"github.com/recod/recod/rules"
)

// Live is the rules that an engine runs, and how its last attempt to load them went.
type Live struct {
	Plan  *plan.Plan
	Files []rules.File

	TriedAt    time.Time
	TriedFiles []rules.File
	Failure    error // nil if they are those in force
}

// File is a rule file as the console has it.
type File struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// Problem is a mistake or a warning as the console has it.
type Problem struct {
	Path    string `json:"path,omitempty"`
	Line    int    `json:"line,omitempty"`
	Column  int    `json:"column,omitempty"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	Warning bool   `json:"warning,omitempty"`
}

// ProblemsOf converts problems, and leaves out the text of their lines.
func ProblemsOf(problems rules.Problems) []Problem {
	all := []Problem{}
	for _, p := range problems {
		all = append(all, Problem{p.File, p.Line, p.Column, p.Message, p.Hint, p.Warning})
	}
	return all
}

// Editable returns the files without the sections that may hold secrets. The other lines keep their numbers.
func (l Live) Editable() (files []File) {
	for _, file := range l.Files {
		lines, ok := spec.Blank(file.Data, plan.OperatorSections...)
		if !ok {
			lines = []string{"# This file cannot be shown: its top-level keys have to start their lines."}
		}
		files = append(files, File{file.Path, strings.ReplaceAll(strings.Join(lines, "\n"), "\r", "")})
	}
	return files
}

// Problems returns why the last attempt failed. A message may quote its line, so it is left out where Editable would hide that.
func (l Live) Problems() []Problem {
	problems, ok := errors.AsType[rules.Problems](l.Failure)
	if l.Failure != nil && !ok {
		return []Problem{{Message: l.Failure.Error()}}
	}
	all := ProblemsOf(problems)
	for i, p := range all {
		var lines []string
		if at := slices.IndexFunc(l.TriedFiles, func(f rules.File) bool { return f.Path == p.Path }); at >= 0 {
			lines, ok = spec.Blank(l.TriedFiles[at].Data, plan.OperatorSections...)
		}
		if !ok || p.Line > len(lines) || lines[max(p.Line, 1)-1] == "" {
			all[i].Message, all[i].Hint = "there is a mistake here, in a line that may hold a secret", "the daemon's log has it, and so does recod check"
		}
	}
	return all
}
