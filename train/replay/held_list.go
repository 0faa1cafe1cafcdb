package replay

import (
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// heldList is a list that takes a new id at its front in constant time.
type heldList struct {
	buffer  []value.Entry // the list is buffer[start:]
	start   int
	ids     map[string]struct{} // nil while the list is short enough to search
	written int64               // the time of the last change, in Unix milliseconds
}

func (l *heldList) entries() []value.Entry { return l.buffer[l.start:] }

// apply makes an effect's change, and reports whether the list changed. An event in time order only takes its ids out of a list,
// and may put them in at the front. So the effect is shown only the list's first entry.
func (l *heldList) apply(effect plan.Effect, change plan.ListChange) (changed bool) {
	for _, id := range change.IDs {
		changed = l.remove(id) || changed
	}
	head := value.Heap.ListOf(l.entries()[:min(len(l.entries()), 1)])
	edited := effect.Edit(head, change)
	if edited == head {
		return changed
	}
	if head.Len() > 0 {
		l.remove(head.Entries()[0].ID)
	}
	l.pushFront(edited.Entries())
	for effect.Inserts() && len(l.entries()) > effect.Keep {
		last := len(l.buffer) - 1
		delete(l.ids, l.buffer[last].ID)
		l.buffer = l.buffer[:last]
	}
	return true
}

// remove takes an id out of the list, and reports whether it was there.
func (l *heldList) remove(id string) bool {
	entries := l.entries()
	at := value.WithMembers(entries, l.ids).Find(id, value.Hash(id))
	if at < 0 {
		return false
	}
	copy(entries[1:], entries[:at])
	l.start++
	delete(l.ids, id)
	return true
}

// pushFront puts entries that the list lacks at its front.
func (l *heldList) pushFront(added []value.Entry) {
	const longestSearch = 256
	if l.start < len(added) {
		room := len(added) + len(l.entries())/2
		l.buffer = slices.Concat(make([]value.Entry, room), l.entries())
		l.start = room
	}
	l.start -= len(added)
	copy(l.entries(), added)
	if l.ids == nil && len(l.entries()) > longestSearch {
		l.ids = map[string]struct{}{}
		added = l.entries()
	}
	for i := 0; i < len(added) && l.ids != nil; i++ {
		l.ids[added[i].ID] = struct{}{}
	}
}
