package value

import (
	"math/bits"
)

// shortList is the longest list that is searched by scanning, which at this length is quicker than a hash table.
const shortList = 8

// Entry is one id of a List, with its score.
type Entry struct {
	ID    string
	Hash  uint64
	Score float64
}

// NewEntry returns an entry with its hash.
func NewEntry(id string, score float64) Entry { return Entry{ID: id, Hash: Hash(id), Score: score} }

// List is an ordered set of ids with scores. A list that requests share must already be indexed, as a list from NewList
// is. Otherwise Arena.Index would write to it while other requests read.
type List struct {
	entries  []Entry      // if the list is numbered, these may not be filled in yet
	numbered *numberedIDs // nil if the ids have no numbers

	// because has, for a source with `each`, the element that brought each entry, as a position in elements. Otherwise it is nil.
	because  []int32
	elements []string

	// under, in a list from Overlay, has the scores of the ids that entries lacks, which are to be multiplied by factor.
	under  *List
	factor float64
	// isScaled marks a list from Scaled or Edited whose entries are not filled in yet. They will be those of under, multiplied
	// by factor, with any edits.
	isScaled bool
	edits    *edits

	slots []int32 // a hash table with open addressing; a slot holds an entry's position + 1, or 0 if free
	// members, in a list from WithMembers, takes the place of slots.
	members map[string]struct{}
}

// Entries returns the list's entries, in order.
func (l *List) Entries() []Entry {
	if l.isScaled || l.isUnfilled() {
		l.fill()
	}
	return l.entries
}

// At returns the entry at a position. Unlike Entries, it seldom has to fill in the other entries.
func (l *List) At(position int) Entry {
	switch {
	case l.edits != nil && position > 0:
		l.fill()
	case l.isScaled && l.edits == nil:
		e := l.under.entries[position]
		e.Score *= l.factor
		return e
	case l.isUnfilled():
		id := l.numbered.table.ids[l.numbered.numbers[position]]
		return Entry{id.id, id.hash, l.numbered.scores[position]}
	}
	return l.entries[position]
}

// Len returns the number of entries.
func (l *List) Len() int { return len(l.entries) }

// HasBecause reports whether the list comes from a source with `each`.
func (l *List) HasBecause() bool { return l.because != nil }

// Because returns the element of an `each` that brought the entry at a position, or "" if none did. The list must have such elements.
func (l *List) Because(position int) string { return l.elements[l.because[position]] }

// Inherit gives each entry the score and the Because that its id has in origin, if origin has the id. l must be a new list on the heap.
func (l *List) Inherit(origin *List) {
	Heap.Index(origin)
	if origin.HasBecause() && !l.HasBecause() {
		l.because = Heap.Sequence(l.Len())
		l.elements = Heap.Texts(l.Len())
	}
	for i, e := range l.entries {
		if at := origin.Find(e.ID, e.Hash); at >= 0 {
			l.entries[i].Score = origin.At(at).Score
			if origin.HasBecause() {
				l.elements[i] = origin.Because(at)
			}
		}
	}
}

// Empty is the list with no entries.
var Empty = &List{}

// NewList returns an empty, indexed list with room for capacity ids.
func (a *Arena) NewList(capacity int) *List {
	l := a.ListOf(a.Entries(capacity)[:0])
	l.slots = a.slotsFor(capacity)
	return l
}

// WithMembers returns a list that is never indexed, for a caller that keeps the set of a changing list's ids. Find takes
// constant time for an id that the list lacks, and scans for any other.
func WithMembers(entries []Entry, members map[string]struct{}) *List {
	return &List{entries: entries, members: members}
}

// Unscored makes a list from ids that have no scores: the nth entry scores 1/n. It skips empty and repeated ids.
func (a *Arena) Unscored(ids []string) *List {
	l := a.NewList(len(ids))
	for _, id := range ids {
		if id != "" {
			l.Add(NewEntry(id, 1/float64(len(l.entries)+1)))
		}
	}
	return l
}

// Take returns the first n entries of l.
func (a *Arena) Take(l *List, n int) *List {
	if n >= len(l.entries) {
		return l
	}
	if l.isScaled {
		return a.takeScaled(l, n)
	}
	head := a.ListOf(l.entries[:n])
	if l.numbered != nil {
		a.setNumbers(head, l.numbered.head(n))
	}
	if l.because != nil {
		head.because = l.because[:n]
		head.elements = l.elements
	}
	return head
}

// Pick returns the entries of l at the given positions.
func (a *Arena) Pick(l *List, positions []int32) *List {
	picked := a.ListOf(a.Entries(len(positions)))
	if !l.isUnfilled() {
		gather(picked.entries, l.Entries(), positions)
	}
	if l.numbered != nil {
		a.setNumbers(picked, l.numbered.pick(a, positions))
	}
	if l.because != nil {
		picked.because = gather(a.Ints(len(positions)), l.because, positions)
		picked.elements = l.elements
	}
	return picked
}

// BestFirst returns a copy of l sorted by descending score. Ties keep their order.
func (a *Arena) BestFirst(l *List) *List { return a.Pick(l, a.descendingOrder(a.ScoresOf(l))) }

// descendingOrder returns the positions of some scores, from the largest score to the smallest.
func (a *Arena) descendingOrder(scores []float64) []int32 {
	order := a.Sequence(len(scores))
	sorter := radixSorter{arena: a}
	sorter.sort(order, [][]float64{scores})
	return order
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
	return l.slots != nil || len(l.entries) <= shortList || l.members != nil || l.isScaled && l.edits == nil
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
	if l.isScaled && l.edits == nil {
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

// IDs returns the ids in order.
func (l *List) IDs() []string {
	ids := make([]string, len(l.entries))
	for i, e := range l.Entries() {
		ids[i] = e.ID
	}
	return ids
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
