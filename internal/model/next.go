package model

import (
	"slices"
	"time"
)

// Next scores what was watched after an item. Each of the Ahead watches that followed a user's watch
// of it counts Decay times the one before, and the sums are divided by the item's watches + Shrink.
type Next struct {
	Window        time.Duration // before the end of the log; earlier watches do not count
	Ahead         int
	Decay, Shrink float64
}

// Similar returns a list for each item.
func (n Next) Similar(t *Trainer, keep int) [][]Scored {
	type place struct{ user, at int32 }
	places := make([][]place, len(t.Items))
	for user := range t.Users {
		first, _ := slices.BinarySearch(t.Times(user), t.since(n.Window))
		for at, item := range t.Watched(user)[first:] {
			places[item] = append(places[item], place{int32(user), int32(first + at)})
		}
	}
	return t.itemLists("counting", keep, func() func(int, *top) {
		followers := newTally(len(t.Items))
		return func(item int, best *top) {
			for _, p := range places[item] {
				after, weight := t.Watched(int(p.user))[p.at+1:], 1.0
				for _, other := range after[:min(len(after), n.Ahead)] {
					followers.add(other, weight)
					weight *= n.Decay
				}
			}
			for other, sum := range followers.drain {
				best.offer(other, sum/(float64(len(places[item]))+n.Shrink))
			}
		}
	})
}
