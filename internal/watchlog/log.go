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
	// Items has the most watched first, and then goes by id, so that the lower number wins a tie of scores.
	Items []string
	// Known is Items, and then those whose watches have all been held out. No model may see these.
	Known []string
	// End is the time of the latest watch. Times are Unix milliseconds.
	End int64

	items     [][]int32 // by user
	times     [][]int64
	audiences [][]int32 // by item
}

// Watched returns a user's items, oldest first. Those of one time are shuffled, by a hash of the user and the item.
func (l *Log) Watched(user int) []int32 { return l.items[user] }

// Times returns when the user watched each of Watched.
func (l *Log) Times(user int) []int64 { return l.times[user] }

// Audience returns the users who watched an item, in order.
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
	rest = &Log{Users: l.Users, Known: l.Known}
	for user, items := range l.items {
		cut := len(items) - len(items)/5
		items = slices.Clone(items)
		rest.items, rest.times, held = append(rest.items, items[:cut]), append(rest.times, l.times[user][:cut]), append(held, items[cut:])
	}
	renumber(held, rest.index())
	return rest, held
}

// index puts the items in order, and works out all that follows from the watches. It returns each
// item's new number.
func (l *Log) index() (numbers []int32) {
	counts := make([]int, len(l.Known))
	l.End = l.times[0][0]
	for user, items := range l.items {
		for _, item := range items {
			counts[item]++
		}
		l.End = max(l.End, l.times[user][len(items)-1])
	}
	order := sortedPositions(len(l.Known), func(a, b int32) int {
		return cmp.Or(counts[b]-counts[a], strings.Compare(l.Known[a], l.Known[b]))
	})
	ids := l.Known
	l.Known, l.audiences, numbers = make([]string, len(ids)), make([][]int32, len(ids)), make([]int32, len(ids))
	for number, old := range order {
		l.Known[number], l.audiences[number], numbers[old] = ids[old], make([]int32, 0, counts[old]), int32(number)
		if counts[old] > 0 {
			l.Items = l.Known[:number+1]
		}
	}
	renumber(l.items, numbers)
	for user, items := range l.items {
		for _, item := range items {
			l.audiences[item] = append(l.audiences[item], int32(user))
		}
	}
	return numbers
}

func renumber(lists [][]int32, numbers []int32) {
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
