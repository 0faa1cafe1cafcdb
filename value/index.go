package value

import "math/bits"

// shortList is the longest list that is searched by scanning, which at this length is quicker than a hash table.
const shortList = 8

// WithMembers returns a list that is never indexed, for a caller that keeps the set of a changing list's ids. Find takes
// constant time for an id that the list lacks, and scans for any other.
func WithMembers(entries []Entry, members map[string]struct{}) *List {
	return &List{entries: entries, members: members}
}

// Index makes Find on l take constant time.
func (a *Arena) Index(l *List) {
	if l.Indexed() {
		return
	}
	entries := l.Entries()
	l.slots = a.slotsFor(len(entries))
	for i, e := range entries {
		*l.slot(e.ID, e.Hash) = int32(i + 1)
	}
}

// DropRepeats keeps only the first entry for each id, and indexes l. It works in place, so l must not be shared yet.
func (a *Arena) DropRepeats(l *List) {
	entries := l.Entries()
	l.entries = entries[:0]
	l.numbered = nil
	l.slots = a.slotsFor(len(entries))
	for _, e := range entries {
		l.Add(e)
	}
}

// Indexed reports whether Find needs no call of Index to be quick.
func (l *List) Indexed() bool {
	return l.slots != nil || len(l.entries) <= shortList || l.members != nil || l.form == scaled
}

// Add appends e unless its id is already in the list, and returns the position of the id. It panics if the list is
// full.
func (l *List) Add(e Entry) (position int, added bool) {
	if l.slots != nil {
		slot := l.slot(e.ID, e.Hash)
		if *slot != 0 {
			return int(*slot - 1), false
		}
		*slot = int32(len(l.entries) + 1)
	} else if at := l.Find(e.ID, e.Hash); at >= 0 {
		return at, false
	}
	position = len(l.entries)
	l.entries = l.entries[:position+1] // not append: growing past the capacity would fill the hash table
	l.entries[position] = e
	return position, true
}

// Find returns the position of id, or -1. hash must be Hash(id).
func (l *List) Find(id string, hash uint64) int {
	if l.form == scaled {
		return l.under.Find(id, hash)
	}
	if l.slots != nil {
		return int(*l.slot(id, hash) - 1)
	}
	if l.members != nil {
		if _, has := l.members[id]; !has {
			return -1
		}
	}
	for i := range l.Entries() {
		if e := &l.entries[i]; e.Hash == hash && Same(e.ID, id) {
			return i
		}
	}
	return -1
}

// slot returns the slot that holds id, or else the free slot where id belongs.
func (l *List) slot(id string, hash uint64) *int32 {
	mask := uint64(len(l.slots) - 1)
	for i := hash; ; i++ {
		slot := &l.slots[i&mask]
		if *slot == 0 {
			return slot
		}
		if e := &l.entries[*slot-1]; e.Hash == hash && Same(e.ID, id) {
			return slot
		}
	}
}

// slotsFor returns an empty hash table for capacity ids, or nil for a short list. The table stays at most a third full,
// because every probe that collides is a mispredicted branch.
func (a *Arena) slotsFor(capacity int) []int32 {
	if capacity <= shortList {
		return nil
	}
	return a.zeroInts(1 << bits.Len(uint(3*capacity)))
}
