// Package watchlog holds in memory who watched what and when, in 16 bytes per watch.
package watchlog

import (
	"cmp"
	"slices"
	"strings"
)

// Log holds each user's watches, with at most one watch of each item. A Log never changes.
//
// Users and items are identified by number, which is a position in Users or Items. The numbers depend only on the
// watches, and not on the order in which they were read. A watch is "counted" if models may learn from it. Every watch
// is counted, except most of a crawler's watches.
type Log struct {
	Users []string // the users' ids, sorted
	// Items holds the ids of the watched items, sorted by most counted watches and then by id. When two items have the
	// same score, the lower number wins.
	Items []string
	// CountedItems is how many leading Items have a counted watch. Only crawlers watched the other items.
	CountedItems int
	// End is the time that windows and half-lives count back from. Times are Unix milliseconds.
	End int64
	// Strays is how many counted watches are after End. They are treated as if they were at End.
	Strays int
	// Crawlers lists the users who have too many watches to be people, most watches first.
	Crawlers []int

	timed     bool
	items     [][]int32        // by user
	times     [][]int64        // by user, parallel to items
	audiences [][]int32        // by item: the users with a counted watch
	capped    map[int]sequence // by crawler: the counted watches

	weights, audienceWeights [][]float32 // parallel to items and audiences; nil in a log with no weights
	weightScale              float64
}

// sequence is some of one user's watches, oldest first.
type sequence struct {
	items   []int32
	times   []int64
	weights []float32
}

// Timed reports whether the log has times. Without times, every watch is at time 0.
func (l *Log) Timed() bool { return l.timed }

// Watched returns a user's items, oldest first. Items with the same time are ordered by a hash of the user and the
// item.
func (l *Log) Watched(user int) []int32 { return l.items[user] }

// Times returns the time of each watch that Watched returns.
func (l *Log) Times(user int) []int64 { return l.times[user] }

// Counted returns the watches of a user that models may learn from. Except for a crawler, that is all of the user's
// watches.
func (l *Log) Counted(user int) (items []int32, times []int64) {
	if s, ok := l.capped[user]; ok {
		return s.items, s.times
	}
	return l.items[user], l.times[user]
}

// Audience returns the users who have a counted watch of an item, in ascending order.
func (l *Log) Audience(item int) []int32 { return l.audiences[item] }

// Len returns the number of watches.
func (l *Log) Len() (n int) {
	for _, items := range l.items {
		n += len(items)
	}
	return n
}

// index sorts and renumbers the items, and computes the fields that derive from the watches.
func (l *Log) index() {
	l.capCrawlers()
	l.findEnd()
	counts := make([]int, len(l.Items))
	for user := range l.items {
		counted, _ := l.Counted(user)
		for _, item := range counted {
			counts[item]++
		}
	}
	order := sortedPositions(len(l.Items), func(a, b int32) int {
		return cmp.Or(counts[b]-counts[a], strings.Compare(l.Items[a], l.Items[b]))
	})
	ids := l.Items
	l.Items = make([]string, len(ids))
	l.audiences = make([][]int32, len(ids))
	numbers := make([]int32, len(ids))
	for number, old := range order {
		l.Items[number] = ids[old]
		l.audiences[number] = make([]int32, 0, counts[old])
		numbers[old] = int32(number)
		if counts[old] > 0 {
			l.CountedItems++
		}
	}
	renumber(numbers, l.items...)
	for _, s := range l.capped {
		renumber(numbers, s.items)
	}
	for user := range l.Users {
		counted, _ := l.Counted(user)
		for _, item := range counted {
			l.audiences[item] = append(l.audiences[item], int32(user))
		}
	}
	l.indexWeights()
}

// renumber replaces each item in the lists by its new number, in place.
func renumber(numbers []int32, lists ...[]int32) {
	for _, items := range lists {
		for i, item := range items {
			items[i] = numbers[item]
		}
	}
}

// sortedPositions returns the numbers from 0 to n-1, sorted by compare.
func sortedPositions(n int, compare func(a, b int32) int) []int32 {
	positions := make([]int32, n)
	for i := range positions {
		positions[i] = int32(i)
	}
	slices.SortFunc(positions, compare)
	return positions
}
