package value

// Most requests read only the head of a counter list, and look some ids up. So the lists in this file refer to the stored list,
// and get entries of their own only when something asks for them all.

// Scaled returns a list with the ids of l, and their scores multiplied by a factor. It shares the index of l, so no id
// may be added to it.
func (a *Arena) Scaled(l *List, factor float64) *List {
	result := a.lazyListOver(l, scaled, factor, l.Len())
	result.numbered = l.numbered
	if a.onHeap || !l.Indexed() { // Requests may share a list on the heap, and a look-up must not write to l.
		result.fill()
	}
	return result
}

// lazyListOver returns a scaled or edited list of some length.
func (a *Arena) lazyListOver(under *List, f form, factor float64, length int) *List {
	under.Entries() // makes it plain
	l := a.ListOf(a.Entries(length))
	l.form = f
	l.under = under
	l.factor = factor
	return l
}

// edits is how an edited list differs from the list under it.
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
	result := a.lazyListOver(l, edited, factor, length-cut)
	e := &a.edits.take(a, 1)[0]
	*e = edits{a.Flags(l.Len()), inserted, a.NewList(cut + len(inserted) + len(removed))}
	result.edits = e
	for _, position := range removed {
		e.isRemoved[position] = true
	}
	// An id keeps the first score that is added for it.
	result.zeroLast(cut)
	for _, entry := range inserted {
		e.scores.Add(entry)
	}
	for _, position := range removed {
		e.scores.Add(Entry{ID: l.entries[position].ID, Hash: l.entries[position].Hash})
	}
	result.mergeInto(result.entries[:min(result.Len(), 1)]) // for At
	if a.onHeap {
		result.fill()
	}
	return result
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

// mergeInto fills head with the first entries of an edited list.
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

// takeEdited is Take for an edited list.
func (a *Arena) takeEdited(l *List, n int) *List {
	head := a.ListOf(a.Entries(n))
	l.mergeInto(head.entries)
	a.findNumbers(head, l.under.numbering())
	return head
}

// Overlay returns a list that may be read only through Score and Scores. It has the scores of top, and for other ids those of under
// multiplied by a factor. Both lists must be indexed.
func (a *Arena) Overlay(top, under *List, factor float64) *List {
	l := a.ListOf(top.Entries())
	l.form = overlay
	l.slots = top.slots
	under.Entries() // makes it plain
	l.under = under
	l.factor = factor
	return l
}
