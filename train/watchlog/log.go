// Package watchlog holds who watched what and when, at 16 bytes a watch.
package watchlog

import (
	"cmp"
	"slices"
	"strings"
)

// Log has each user's watches, with each item once. Users and items go by their positions in Users and
// Items, which depend on the watches and not on the order that they came in. It never changes.
type Log struct {
	Users []string // in the order of their ids
	// Items has the most counted watches first, and then goes by id, so that the lower number wins a tie of scores.
	Items []string
	// CountedItems is how many of Items have a watch that counts. The rest were watched only by crawlers.
	CountedItems int
	// Known is Items, and then those whose watches have all been held out. No model may see these.
	Known []string
	// End is the time that windows and half-lives count back from. Times are Unix milliseconds.
	End int64
	// Strays is how many counted watches are after End. They count as if they were at it.
	Strays int
	// Crawlers are the users who have too many watches for all to count, the heaviest first.
	Crawlers []int

	timed     bool
	items     [][]int32 // by user
	times     [][]int64
	audiences [][]int32        // by item
	capped    map[int]sequence // by crawler
}

// sequence is some of one user's watches, oldest first.
type sequence struct {
	items []int32
	times []int64
}

// Timed reports whether the log has times. If it has none, every time is 0, so each user's watches are one tie.
func (l *Log) Timed() bool { return l.timed }

// Watched returns a user's items, oldest first. Those of one time are shuffled, by a hash of the user and the item.
func (l *Log) Watched(user int) []int32 { return l.items[user] }

// Times returns when the user watched each of Watched.
func (l *Log) Times(user int) []int64 { return l.times[user] }

// Counted returns the watches of a user that models may learn from. Only a crawler has fewer than Watched.
func (l *Log) Counted(user int) (items []int32, times []int64) {
	if s, ok := l.capped[user]; ok {
		return s.items, s.times
	}
	return l.items[user], l.times[user]
}

// Audience returns the users whose watch of an item counts, in order.
func (l *Log) Audience(item int) []int32 { return l.audiences[item] }

// Len returns the number of watches.
func (l *Log) Len() (n int) {
	for _, items := range l.items {
		n += len(items)
	}
	return n
}

// Split holds out the last fifth, rounded down, of each user's watches. The rest has the same users,
// and held goes by its numbers.
func (l *Log) Split() (rest *Log, held [][]int32) {
	rest = &Log{Users: l.Users, Known: l.Known, timed: l.timed}
	for user, items := range l.items {
		cut := len(items) - len(items)/5
		items = slices.Clone(items)
		rest.items = append(rest.items, items[:cut])
		rest.times = append(rest.times, l.times[user][:cut])
		held = append(held, items[cut:])
	}
	renumber(rest.index(), held...)
	return rest, held
}

// index puts the items in order, and works out all that follows from the watches. It returns each
// item's new number.
func (l *Log) index() (numbers []int32) {
	l.capCrawlers()
	l.findEnd()
	counts := make([]int, len(l.Known))
	watched := make([]int, len(l.Known)) // 1 or 0
	for user, items := range l.items {
		for _, item := range items {
			watched[item] = 1
		}
		counted, _ := l.Counted(user)
		for _, item := range counted {
			counts[item]++
		}
	}
	order := sortedPositions(len(l.Known), func(a, b int32) int {
		return cmp.Or(counts[b]-counts[a], watched[b]-watched[a], strings.Compare(l.Known[a], l.Known[b]))
	})
	ids := l.Known
	l.Known = make([]string, len(ids))
	l.audiences = make([][]int32, len(ids))
	numbers = make([]int32, len(ids))
	for number, old := range order {
		l.Known[number] = ids[old]
		l.audiences[number] = make([]int32, 0, counts[old])
		numbers[old] = int32(number)
		if watched[old] > 0 {
			l.Items = l.Known[:number+1]
		}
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
	return numbers
}

func renumber(numbers []int32, lists ...[]int32) {
	for _, items := range lists {
		for i, item := range items {
			items[i] = numbers[item]
		}
	}
}

func sortedPositions(n int, compare func(a, b int32) int) []int32 {
	positions := make([]int32, n)
	for i := range positions {
		positions[i] = int32(i)
	}
	slices.SortFunc(positions, compare)
	return positions
}
