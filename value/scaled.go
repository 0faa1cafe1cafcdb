package value

// Most requests read only the head of a counter list, and look some ids up. So the lists in this file refer to the stored list,
// and get entries of their own only when something asks for them all.

// Scaled returns a list with the ids of l, and their scores multiplied by a factor. It shares the index of l, so no id
// may be added to it.
func (a *Arena) Scaled(l *List, factor float64) *List {
	scaled := a.scaled(l, factor, l.Len())
	scaled.numbered = l.numbered
	if a.onHeap || !l.Indexed() { // Requests may share a list on the heap, and a look-up must not write to l.
		scaled.fillScaled()
	}
	return scaled
}

func (a *Arena) scaled(l *List, factor float64, length int) *List {
	l.Entries() // A look-up reads them.
	scaled := a.ListOf(a.Entries(length))
	scaled.under = l
	scaled.factor = factor
	scaled.isScaled = true
	return scaled
}

// edits is how a list from Edited differs from the list under it.
type edits struct {
	isRemoved []bool  // by position in the list under it
	inserted  []Entry // best first
	// scores has the score of each id that is inserted, and 0 for any other id that is removed or cut off.
	scores *List
}

// Edited is like Scaled, but leaves out the entries at some distinct positions, and merges in others. It keeps the first keep entries.
// Both l and inserted must be best first, and may share only removed ids. In a tie, an inserted entry comes first. l must be indexed.
func (a *Arena) Edited(l *List, factor float64, removed []int32, inserted []Entry, keep int) *List {
	length := l.Len() - len(removed) + len(inserted)
	cut := max(length-keep, 0)
	edited := a.scaled(l, factor, length-cut)
	e := &a.edits.take(a, 1)[0]
	*e = edits{a.Flags(l.Len()), inserted, a.NewList(cut + len(inserted) + len(removed))}
	edited.edits = e
	for _, position := range removed {
		e.isRemoved[position] = true
	}
	// An id keeps the first score that is added for it.
	edited.zeroLast(cut)
	for _, entry := range inserted {
		e.scores.Add(entry)
	}
	for _, position := range removed {
		e.scores.Add(Entry{ID: l.entries[position].ID, Hash: l.entries[position].Hash})
	}
	edited.mergeInto(edited.entries[:min(edited.Len(), 1)]) // for At
	if a.onHeap {
		edited.fillScaled()
	}
	return edited
}

// zeroLast gives the score 0 to the last entries that mergeInto could give.
func (l *List) zeroLast(count int) {
	old := l.under.entries
	inserted := l.edits.inserted
	for range count {
		for len(old) > 0 && l.edits.isRemoved[len(old)-1] {
			old = old[:len(old)-1]
		}
		var last Entry
		if len(old) == 0 || len(inserted) > 0 && inserted[len(inserted)-1].Score < old[len(old)-1].Score*l.factor {
			last = inserted[len(inserted)-1]
			inserted = inserted[:len(inserted)-1]
		} else {
			last = old[len(old)-1]
			old = old[:len(old)-1]
		}
		l.edits.scores.Add(Entry{ID: last.ID, Hash: last.Hash})
	}
}

// mergeInto fills head with the first entries of a list from Edited.
func (l *List) mergeInto(head []Entry) {
	old := l.under.entries
	inserted := l.edits.inserted
	at := 0
	for i := range head {
		for at < len(old) && l.edits.isRemoved[at] {
			at++
		}
		if at == len(old) || len(inserted) > 0 && inserted[0].Score >= old[at].Score*l.factor {
			head[i] = inserted[0]
			inserted = inserted[1:]
			continue
		}
		head[i] = Entry{old[at].ID, old[at].Hash, old[at].Score * l.factor}
		at++
	}
}

// takeScaled is Take for a scaled list.
func (a *Arena) takeScaled(l *List, n int) *List {
	if l.edits == nil {
		return a.Scaled(a.Take(l.under, n), l.factor)
	}
	head := a.ListOf(a.Entries(n))
	l.mergeInto(head.entries)
	a.findNumbers(head, l.under.numbering())
	return head
}

// fillScaled makes the entries of a scaled list.
func (l *List) fillScaled() {
	if l.edits != nil {
		l.mergeInto(l.entries)
	} else {
		copy(l.entries, l.under.entries)
		for i := range l.entries {
			l.entries[i].Score *= l.factor
		}
		l.slots = l.under.slots
	}
	l.under = nil
	l.edits = nil
	l.isScaled = false
}

// Overlay returns a list that may be read only through Score. It has the scores of top, and for other ids those of under
// multiplied by a factor. Both lists must be indexed.
func (a *Arena) Overlay(top, under *List, factor float64) *List {
	l := a.ListOf(top.Entries())
	l.slots = top.slots
	under.Entries() // A look-up reads them.
	l.under = under
	l.factor = factor
	return l
}
