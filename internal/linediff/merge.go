// Package linediff merges edits of a text, and writes them as a unified diff. go-udiff finds the edits.
package linediff

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Merge returns base with the edits that led to mine and those that led to theirs. ok is false if the two change the same
// line in different ways, or insert different lines at one place.
func Merge(base, mine, theirs string) (merged string, ok bool) {
	// With a newline added to each text, a line that is added at the end does not also change the line before it.
	x := udiff.Lines(base+"\n", mine+"\n")
	y := udiff.Lines(base+"\n", theirs+"\n")
	if collide(x, y) {
		return "", false
	}
	edits, ok := udiff.Merge(x, y)
	merged, err := udiff.Apply(base+"\n", edits)
	return strings.TrimSuffix(merged, "\n"), ok && err == nil
}

// collide reports whether two sorted lists have different edits that overlap, or start at one place. udiff.Merge accepts some
// such edits, and would keep both versions of a line.
func collide(x, y []udiff.Edit) bool {
	for len(x) > 0 && len(y) > 0 {
		switch a, b := x[0], y[0]; {
		case a == b:
			x = x[1:]
			y = y[1:]
		case a.Start < b.Start && a.End <= b.Start:
			x = x[1:]
		case b.Start < a.Start && b.End <= a.Start:
			y = y[1:]
		default:
			return true
		}
	}
	return false
}
