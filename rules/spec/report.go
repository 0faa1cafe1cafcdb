// Package spec reads YAML that people write. Its nodes report what is wrong with them, with a
// position and a hint, and then carry on with a zero value, so that one run finds every mistake.
package spec

import (
	"cmp"
	"slices"
	"unicode"

	"github.com/recod/recod/rules/resource"
)

// Report collects problems.
type Report struct {
	// LoadFile loads the files that Node.File asks for.
	LoadFile func(format resource.Format, path string) (resource.File, error)

	problems []Problem
	seen     map[Problem]bool
	mistakes int // with those that repeat
}

// Problems returns the problems in file order, each once: an alias or a step list that is used
// twice is also checked twice.
func (r *Report) Problems() []Problem {
	return slices.SortedStableFunc(slices.Values(r.problems), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
	})
}

func (r *Report) add(p Problem) {
	if !p.Warning {
		r.mistakes++
	}
	key := p
	key.Hint = ""
	if r.seen == nil {
		r.seen = map[Problem]bool{}
	}
	if !r.seen[key] {
		r.seen[key] = true
		r.problems = append(r.problems, p)
	}
}

// file is the text that nodes point into.
type file struct {
	name   string
	lines  []string
	report *Report

	cachedLine  int // flow style can put a whole file on one line
	cachedRunes []rune
}

// position is a line and a column in runes, both from 1.
type position struct{ line, column int }

func (f *file) line(n int) string {
	if n < 1 || n > len(f.lines) {
		return ""
	}
	return f.lines[n-1]
}

// from returns the runes of a line from a position on.
func (f *file) from(at position) []rune {
	if f.cachedLine != at.line {
		f.cachedLine, f.cachedRunes = at.line, []rune(f.line(at.line))
	}
	return f.cachedRunes[min(max(at.column-1, 0), len(f.cachedRunes)):]
}

func (f *file) problem(at position, message, hint string) Problem {
	return Problem{File: f.name, Line: at.line, Column: at.column, Source: f.line(at.line), Message: message, Hint: hint}
}

func (f *file) mistake(at position, message, hint string) { f.report.add(f.problem(at, message, hint)) }

// locate finds where the last rune of prefix stands in the file, given where its scalar starts.
// Quotes, escapes and folded lines only add runes or change spaces, so it skips what does not match.
func (f *file) locate(start position, prefix []rune) (position, bool) {
	const mostSkipped = 8
	at, skipped := start, 0
	for at.line <= len(f.lines) {
		for _, r := range f.from(at) {
			for len(prefix) > 0 && unicode.IsSpace(prefix[0]) {
				prefix = prefix[1:]
			}
			switch {
			case len(prefix) == 0 || len(prefix) == 1 && r == prefix[0]:
				return at, true
			case r == prefix[0]:
				prefix = prefix[1:]
				skipped = 0
			case !unicode.IsSpace(r):
				skipped++
				if skipped > mostSkipped {
					return start, false
				}
			}
			at.column++
		}
		at = position{at.line + 1, 1}
	}
	return start, false
}
