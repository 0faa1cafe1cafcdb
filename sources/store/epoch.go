package store

import (
	"slices"
	"strings"
)

// SameEpoch reports whether two epochs of a store show that it has lost no write between them.
//
// An epoch can have several lines. Each line after the first changes whenever writes may have been lost, and
// also for harmless reasons of its own. One unchanged line therefore proves that nothing was lost.
// The first line is compared only if the earlier epoch has no other.
func SameEpoch(earlier, later string) bool {
	before := strings.Split(earlier, "\n")
	after := strings.Split(later, "\n")
	if len(before) == 1 {
		return earlier == after[0]
	}
	return slices.ContainsFunc(before[1:], func(line string) bool { return slices.Contains(after[1:], line) })
}
