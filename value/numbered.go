package value

// numberedIDs is the part of a List that has its ids as numbers.
//
// A list that a request reads from the local cache starts with only numbers and scores. Merging it needs no more, so its
// entries are filled in when something first asks for them. A list that requests share has its entries from the start.
type numberedIDs struct {
	numbering *Numbering
	numbers   []int32

	// These two are nil once the list's entries are filled in.
	scores []float64
	table  *idTable
}

// NumberedList returns a list of the ids that have the given numbers, or nil if their Numbering has been released. The list
// belongs to one request.
func (a *Arena) NumberedList(n *Numbering, numbers []int32, scores []float64) *List {
	table := n.table.Load()
	if table == nil {
		return nil
	}
	return a.unfilledList(numberedIDs{n, numbers, scores, table})
}

func (a *Arena) unfilledList(ids numberedIDs) *List {
	l := a.ListOf(a.Entries(len(ids.numbers)))
	a.setNumbers(l, ids)
	return l
}

func (a *Arena) setNumbers(l *List, ids numberedIDs) {
	l.numbered = &a.numbered.take(a, 1)[0]
	*l.numbered = ids
}

// findNumbers gives a list the numbers that its ids already have in a Numbering, which may be nil. It gives none if one is missing.
func (a *Arena) findNumbers(l *List, n *Numbering) {
	if n == nil {
		return
	}
	table := n.table.Load()
	if table == nil {
		return
	}
	numbers := a.Ints(l.Len())
	for i, e := range l.Entries() {
		numbers[i] = table.find(e.ID, e.Hash)
		if numbers[i] == NoNumber {
			return
		}
	}
	a.setNumbers(l, numberedIDs{numbering: n, numbers: numbers})
}

// Numbers returns the number of each of the list's ids, or nil if the list has no numbers.
func (l *List) Numbers() []int32 {
	if l.numbered == nil {
		return nil
	}
	return l.numbered.numbers
}

func (l *List) numbering() *Numbering {
	if l.numbered == nil {
		return nil
	}
	return l.numbered.numbering
}

func (l *List) isUnfilled() bool { return l.numbered != nil && l.numbered.table != nil }

// fill makes the entries of a list that has only numbers and scores, or that is scaled.
func (l *List) fill() {
	if l.isScaled {
		l.fillScaled()
		return
	}
	ids := l.numbered.table.ids
	scores := l.numbered.scores
	for i, number := range l.numbered.numbers {
		l.entries[i] = Entry{ids[number].id, ids[number].hash, scores[i]}
	}
	l.numbered.scores = nil
	l.numbered.table = nil
}

// ScoresOf returns the score of each of a list's entries. The result must not be changed.
func (a *Arena) ScoresOf(l *List) []float64 {
	if l.isUnfilled() {
		return l.numbered.scores
	}
	scores := a.Nums(len(l.entries))
	for i, e := range l.Entries() {
		scores[i] = e.Score
	}
	return scores
}

// head returns the first n ids.
func (ids numberedIDs) head(n int) numberedIDs {
	ids.numbers = ids.numbers[:n]
	if ids.table != nil {
		ids.scores = ids.scores[:n]
	}
	return ids
}

// pick returns the ids at the given positions.
func (ids numberedIDs) pick(a *Arena, positions []int32) numberedIDs {
	ids.numbers = gather(a.Ints(len(positions)), ids.numbers, positions)
	if ids.table != nil {
		ids.scores = gather(a.Nums(len(positions)), ids.scores, positions)
	}
	return ids
}

// gather sets to[i] to from[positions[i]], and returns to.
func gather[T any](to, from []T, positions []int32) []T {
	for i, at := range positions {
		to[i] = from[at]
	}
	return to
}
