package model

import (
	"slices"
	"sort"
)

// tie is a run of one user's watches that have the same time, as a range of positions. A watch whose time is unique is
// a tie of length 1.
//
// The watches of a tie have no order. Where a weight depends on a watch's position, the watch gets its mean weight over
// every order that the tie could have.
type tie struct{ start, end int }

func (t tie) len() int { return t.end - t.start }

// tieAt returns the tie that contains position. times holds the user's times, sorted.
func tieAt(times []int64, position int) tie {
	at := times[position]
	found := tie{position, position + 1}
	if position > 0 && times[position-1] == at {
		found.start, _ = slices.BinarySearch(times, at)
	}
	if found.end < len(times) && times[found.end] == at {
		found.end = sort.Search(len(times), func(i int) bool { return times[i] > at })
	}
	return found
}
