package value

// numberedIDs is the part of a List that has its ids as numbers.
type numberedIDs struct {
	numbering *Numbering
	numbers   []int32

	// These two are nil unless the list's form is numbersOnly.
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
	return a.numbersOnlyList(numberedIDs{n, numbers, scores, table})
}

func (a *Arena) numbersOnlyList(ids numberedIDs) *List {
	l := a.ListOf(a.Entries(len(ids.numbers)))
	a.setNumbers(l, ids)
	return l
}

// setNumbers gives numbers to a new list. If they come with their table, they stand in for its entries.
func (a *Arena) setNumbers(l *List, ids numberedIDs) {
	l.numbered = &a.numbered.take(a, 1)[0]
	*l.numbered = ids
	if ids.table != nil {
		l.form = numbersOnly
	}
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

// ScoresOf returns the score of each of a list's entries. The result must not be changed.
func (a *Arena) ScoresOf(l *List) []float64 {
	if l.form == numbersOnly {
		return l.numbered.scores
	}
	scores := a.Nums(len(l.entries))
	for i, e := range l.Entries() {
		scores[i] = e.Score
	}
	return scores
}

// fill sets the entries of a numbersOnly list.
func (ids *numberedIDs) fill(entries []Entry) {
	known := ids.table.ids
	scores := ids.scores
	for i, number := range ids.numbers {
		entries[i] = Entry{known[number].id, known[number].hash, scores[i]}
	}
	ids.scores = nil
	ids.table = nil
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
