// Package spec reads YAML that people write. Reading an invalid Node reports an error, with a position and a hint, and
// returns a zero value. The caller carries on, so one run finds every error.
package spec

import (
	"cmp"
	"slices"
	"unicode"

	"github.com/recod/recod/rules/resource"
)

// Report collects the errors and warnings found in a set of rule files. The zero Report is ready to use.
type Report struct {
	// LoadFile loads the files that Node.File asks for. If it is nil, each file is simply read.
	LoadFile func(format resource.Format, path string) (resource.File, error)

	problems   []Problem
	seen       map[Problem]bool
	errorCount int // the number of errors, including repeats
}

// Problems returns the problems in file order, without repeats. Repeats arise because an alias or a step list is
// checked each time that it is used.
func (r *Report) Problems() []Problem {
	return slices.SortedStableFunc(slices.Values(r.problems), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
	})
}

func (r *Report) add(p Problem) {
	if !p.Warning {
		r.errorCount++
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
	// refusal is the error with which the YAML library refused the text, or nil.
	refusal error

	// The runes of the last line read are cached, because flow style can put a whole file on one line.
	cachedLine  int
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

// from returns the runes from a position to the end of its line.
func (f *file) from(at position) []rune {
	if f.cachedLine != at.line {
		f.cachedLine = at.line
		f.cachedRunes = []rune(f.line(at.line))
	}
	return f.cachedRunes[min(max(at.column-1, 0), len(f.cachedRunes)):]
}

func (f *file) problem(at position, message, hint string) Problem {
	return Problem{File: f.name, Line: at.line, Column: at.column, Source: f.line(at.line), Message: message, Hint: hint}
}

func (f *file) addError(at position, message, hint string) {
	f.report.add(f.problem(at, message, hint))
}

// locate returns the position in the file of the last rune of prefix. prefix is the start of a scalar's parsed text,
// and start is where that scalar begins. Quotes, escapes and folded lines only add runes or change spaces, so locate
// skips the runes of the file that do not match.
func (f *file) locate(start position, prefix []rune) (position, bool) {
	const maxSkipped = 8
	at := start
	skipped := 0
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
				if skipped > maxSkipped {
					return start, false
				}
			}
			at.column++
		}
		at = position{at.line + 1, 1}
	}
	return start, false
}
