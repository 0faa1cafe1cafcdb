package counter

import (
	"slices"
	"time"

	"github.com/recod/recod/value"
)

// leastShare is the least share that is left of a stored list's counts. A float64 cannot be halved much more often, and counts that
// had all become 0 would no longer be ordered.
const leastShare = 0x1p-900

// listUpdate is a counter list at some time, as an old list and the counts that sums have changed since.
type listUpdate struct {
	old   *value.List
	faded float64 // the share of each old count that is left
	// changed has the new count of each id that the sums name.
	changed  *value.List
	addedAt  []float64 // by position in changed: when the id was last added to
	isGone   []bool    // by position in changed: the id is not in the list, and its count is 0
	replaced []int32   // the positions in old of the ids that are in changed
}

// updateList adds sums to the list in a cell, as of the time now. It takes time only for the ids in the sums.
func updateList(a *value.Arena, halfLife time.Duration, old *value.List, from, now int64, all ...*keySums) listUpdate {
	size := 0
	for _, sums := range all {
		size += sums.size()
	}
	a.Index(old)
	u := listUpdate{old: old, faded: max(value.Fade(halfLife, from, now), leastShare), changed: a.NewList(size), addedAt: a.Nums(size), isGone: a.Flags(size), replaced: a.Ints(size)[:0]}
	for _, sums := range all {
		for _, total := range slices.Backward(sums.sums) {
			at, isNew := u.changed.Add(value.Entry{ID: total.name, Hash: total.hash})
			count := &u.changed.Entries()[at].Score
			if position := old.Find(total.name, total.hash); isNew && position >= 0 {
				*count = old.Entries()[position].Score * u.faded
				u.replaced = append(u.replaced, int32(position))
			}
			if total.resets {
				*count = 0
			}
			*count += total.amount * value.Fade(halfLife, total.at, now)
			u.addedAt[at] = float64(total.at)
			u.isGone[at] = !total.adds
		}
	}
	return u
}

// changesList reports whether the sums do more than remove ids that the old list lacks.
func (u listUpdate) changesList() bool {
	return len(u.replaced) > 0 || slices.Contains(u.isGone[:u.changed.Len()], false)
}

// present returns the changed entries that are in the list, the latest first. The slice has room for more entries.
func (u listUpdate) present(a *value.Arena, room int) []value.Entry {
	entries := a.Entries(u.changed.Len() + room)[:0]
	var ranking value.Ranking
	ranking.Start(a, a.Sequence(u.changed.Len()), u.addedAt)
	for _, at := range ranking.First(u.changed.Len()) {
		if !u.isGone[at] {
			entries = append(entries, u.changed.Entries()[at])
		}
	}
	return entries
}

// recentFirst returns the whole list, with the changed ids first, and then the others in their old order.
func (u listUpdate) recentFirst(a *value.Arena) *value.List {
	entries := u.present(a, u.old.Len())
	isReplaced := a.Flags(u.old.Len())
	for _, position := range u.replaced {
		isReplaced[position] = true
	}
	for i, e := range u.old.Entries() {
		if !isReplaced[i] {
			entries = append(entries, value.Entry{ID: e.ID, Hash: e.Hash, Score: e.Score * u.faded})
		}
	}
	return a.ListOf(entries)
}

// largest returns the keep largest counts, in order. The old list must be in order, so that it need not be sorted again.
func (u listUpdate) largest(a *value.Arena, keep int) *value.List {
	changed := a.BestFirst(a.ListOf(u.present(a, 0)))
	return a.Edited(u.old, u.faded, u.replaced, changed.Entries(), keep)
}
