package counter

import (
	"slices"
	"sort"
	"time"

	"github.com/recod/recod/value"
)

// listUpdate is a counter list at some time, as an old list and the counts that sums have changed since.
type listUpdate struct {
	old   *value.List
	faded float64 // the share of each old count that is left
	// changed has the new count of each id that the sums name, the latest id first.
	changed  *value.List
	isGone   []bool  // by position in changed: the id is not in the list, and its count is 0
	replaced []int32 // the positions in old of the ids that are in changed
}

// updateList adds sums to the list in a cell, as of the time now. It takes time only for the ids in the sums.
func updateList(a *value.Arena, halfLife time.Duration, old *value.List, from, now int64, all ...*Sums) listUpdate {
	size := 0
	for _, sums := range all {
		size += sums.size()
	}
	a.Index(old)
	u := listUpdate{old: old, faded: value.Fade(halfLife, from, now), changed: a.NewList(size), isGone: a.Flags(size), replaced: a.Ints(size)[:0]}
	for _, sums := range all {
		for _, total := range slices.Backward(sums.sums) {
			at, isNew := u.changed.Add(value.Entry{ID: total.name, Hash: total.hash})
			count := &u.changed.Entries[at].Score
			if position := old.Find(total.name, total.hash); isNew && position >= 0 {
				*count = old.Entries[position].Score * u.faded
				u.replaced = append(u.replaced, int32(position))
			}
			if total.resets {
				*count = 0
			}
			*count += total.amount * value.Fade(halfLife, total.at, now)
			u.isGone[at] = !total.adds
		}
	}
	return u
}

// changesList reports whether the sums do more than remove ids that the old list lacks.
func (u listUpdate) changesList() bool {
	return len(u.replaced) > 0 || slices.Contains(u.isGone[:len(u.changed.Entries)], false)
}

// parts returns the changed entries that are in the list, and the other entries of the old list. The second slice follows the
// first in memory.
func (u listUpdate) parts(a *value.Arena) (changed, others []value.Entry) {
	entries := a.Entries(len(u.changed.Entries) + len(u.old.Entries))[:0]
	for i, e := range u.changed.Entries {
		if !u.isGone[i] {
			entries = append(entries, e)
		}
	}
	count := len(entries)
	isReplaced := a.Flags(len(u.old.Entries))
	for _, position := range u.replaced {
		isReplaced[position] = true
	}
	for i, e := range u.old.Entries {
		if !isReplaced[i] {
			entries = append(entries, value.Entry{ID: e.ID, Hash: e.Hash, Score: e.Score * u.faded})
		}
	}
	return entries[:count], entries[count:]
}

// recentFirst returns the whole list, with the changed ids first, and then the others in their old order.
func (u listUpdate) recentFirst(a *value.Arena) *value.List {
	changed, others := u.parts(a)
	return a.ListOf(changed[:len(changed)+len(others)])
}

// largest returns the keep largest counts, in order. The old list must be in order, so that it need not be sorted again.
func (u listUpdate) largest(a *value.Arena, keep int) *value.List {
	changed, others := u.parts(a)
	// The merge overwrites the entries from their start, and never overtakes the others that it has yet to read.
	merged := changed[:0]
	for _, e := range a.BestFirst(a.ListOf(changed)).Entries {
		ahead := sort.Search(len(others), func(i int) bool { return others[i].Score <= e.Score })
		merged = append(append(merged, others[:ahead]...), e)
		others = others[ahead:]
	}
	return a.Take(a.ListOf(merged[:len(merged)+len(others)]), keep)
}

// leastWaiting is the least number of ids that a stored list remembers beyond those that it shows.
const leastWaiting = 256

// waitingRoom returns how many ids a stored list remembers beyond the keep that it shows.
func waitingRoom(keep int) int { return max(keep, leastWaiting) }

// arrange returns a list as it is stored. recent has the ids that were added to most recently first.
//
// The keep largest counts come first, in order. The waiting ids follow, most recent first. They keep their exact counts,
// so an id that is added to often enough climbs into a full list, although no single addition would get it there.
func arrange(a *value.Arena, recent *value.List, keep int) *value.List {
	counts := a.Nums(len(recent.Entries))
	for i, e := range recent.Entries {
		counts[i] = e.Score
	}
	var ranking value.Ranking
	ranking.Start(a, a.Sequence(len(counts)), counts)
	shown := ranking.First(min(keep, len(counts)))
	isShown := a.Flags(len(counts))
	for _, at := range shown {
		isShown[at] = true
	}
	positions := append(a.Ints(min(len(counts), keep+waitingRoom(keep)))[:0], shown...)
	for at := 0; len(positions) < cap(positions); at++ {
		if !isShown[at] {
			positions = append(positions, int32(at))
		}
	}
	return a.Pick(recent, positions)
}
