package value

// Entry is one id of a List, with its score.
type Entry struct {
	ID    string
	Hash  uint64
	Score float64
}

// NewEntry returns an entry with its hash.
func NewEntry(id string, score float64) Entry { return Entry{ID: id, Hash: Hash(id), Score: score} }

// List is an ordered set of ids with scores.
//
// Reading a list can write to it: Entries fills in a lazy list, and Arena.Index adds an index. So a list that requests share must
// be plain and already indexed, as a list from NewList is.
type List struct {
	form form
	// entries always has the list's length. While the form is lazy, read it only through Entries or At.
	entries  []Entry
	numbered *numberedIDs // nil if the ids have no numbers; a list of any form may have them

	// because has, for a source with `each`, the element that brought each entry, as a position in elements. Otherwise it is nil.
	because  []int32
	elements []string

	// These are set only for the forms that name them.
	under  *List // always plain
	factor float64
	edits  *edits

	slots []int32 // a hash table with open addressing; a slot holds an entry's position + 1, or 0 if free
	// members, in a list from WithMembers, takes the place of slots.
	members map[string]struct{}
}

// form says where a List has its ids and scores.
type form uint8

const (
	// A plain list has them in entries.
	plain form = iota
	// An overlay has some in entries, and the others in under, multiplied by factor. Only its scores may be read.
	overlay

	// The remaining forms are lazy: entries has room, but is not filled in. Filling it in makes the list plain.

	// A numbersOnly list has them in numbered. The local cache gives such lists, and a merge needs no more.
	numbersOnly
	// A scaled list has those of under, multiplied by factor. It is a counter list that has faded.
	scaled
	// An edited list is like a scaled list, but with edits. It is a counter list that has also been added to.
	edited
)

// Entries returns the list's entries, in order.
func (l *List) Entries() []Entry {
	if l.form >= numbersOnly {
		l.fill()
	}
	return l.entries
}

// fill makes a lazy list plain.
func (l *List) fill() {
	switch l.form {
	case numbersOnly:
		l.numbered.fill(l.entries)
	case scaled:
		copy(l.entries, l.under.entries)
		for i := range l.entries {
			l.entries[i].Score *= l.factor
		}
		l.slots = l.under.slots
	case edited:
		l.mergeInto(l.entries)
	}
	l.form = plain
	l.under = nil
	l.edits = nil
}

// At returns the entry at a position. Unlike Entries, it seldom has to fill in the other entries.
func (l *List) At(position int) Entry {
	switch {
	case l.form == numbersOnly:
		id := l.numbered.table.ids[l.numbered.numbers[position]]
		return Entry{id.id, id.hash, l.numbered.scores[position]}
	case l.form == scaled:
		e := l.under.entries[position]
		e.Score *= l.factor
		return e
	case l.form == edited && position > 0: // Edited has filled in the first entry.
		l.fill()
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
	switch l.form {
	case scaled:
		return a.Scaled(a.Take(l.under, n), l.factor)
	case edited:
		return a.takeEdited(l, n)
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
	if l.form != numbersOnly {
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

// IDs returns the ids in order.
func (l *List) IDs() []string {
	ids := make([]string, len(l.entries))
	for i, e := range l.Entries() {
		ids[i] = e.ID
	}
	return ids
}
