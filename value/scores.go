package value

// Score returns the score of id, or 0 if the list does not have it. It indexes the list if that is needed.
func (l *List) Score(a *Arena, id string) float64 {
	if l.Len() > 0 && l.At(0).ID == id { // Rules often ask for the top score, which needs no index.
		return l.At(0).Score
	}
	hash := Hash(id)
	own := l.ownScores()
	a.Index(own)
	if at := own.Find(id, hash); at >= 0 {
		return own.At(at).Score
	}
	if l.under != nil {
		if at := l.under.Find(id, hash); at >= 0 {
			return l.under.entries[at].Score * l.factor
		}
	}
	return 0
}

// Scores returns a column that has the Score of the row's id at each of the rows. It is quicker than calling Score for each.
func (l *List) Scores(a *Arena, keys *Keys, rows []int32) []float64 {
	out := a.Zeros(keys.Len())
	if l.under != nil {
		l.under.copyScores(a, out, keys, rows, l.factor)
	}
	if own := l.ownScores(); own.Len() > 0 {
		own.copyScores(a, out, keys, rows, 1)
	}
	return out
}

// IndexScores is like Index, for a list that will be read only through Score and Scores. It can be much cheaper.
func (a *Arena) IndexScores(l *List) { a.Index(l.ownScores()) }

// ownScores returns a list with the scores that do not come from the list under l.
func (l *List) ownScores() *List {
	switch {
	case l.edits != nil:
		return l.edits.scores
	case l.isScaled:
		return Empty
	}
	return l
}

// copyScores sets out[row] to the score of the row's id times a factor, for each of the rows whose id the list has.
func (l *List) copyScores(a *Arena, out []float64, keys *Keys, rows []int32, factor float64) {
	positions := l.positionsByNumber(a, keys, rows)
	if positions == nil {
		positions = l.positionsByHash(a, keys, rows)
	}
	if l.isUnfilled() {
		scores := l.numbered.scores
		for _, row := range rows {
			if at := positions[row]; at >= 0 {
				out[row] = scores[at] * factor
			}
		}
		return
	}
	for _, row := range rows {
		if at := positions[row]; at >= 0 {
			out[row] = l.entries[at].Score * factor
		}
	}
}

// positionsByHash returns, at each of the rows, the position of the row's id in the list, or -1.
func (l *List) positionsByHash(a *Arena, keys *Keys, rows []int32) []int32 {
	a.Index(l)
	positions := a.Ints(keys.Len())
	texts := keys.Texts()
	hashes := keys.Hashes()
	for _, row := range rows {
		if l.slots != nil { // Find is too large to be inlined.
			positions[row] = *l.slot(texts[row], hashes[row]) - 1
		} else {
			positions[row] = int32(l.Find(texts[row], hashes[row]))
		}
	}
	return positions
}

// positionsByNumber is like positionsByHash, but marks the rows' numbers and then goes through the list's. It returns nil if the
// list lacks those numbers, or if its index would be quicker. Keys that have numbers must be distinct.
func (l *List) positionsByNumber(a *Arena, keys *Keys, rows []int32) []int32 {
	const entriesPerProbe = 24 // To probe the index costs as much as to pass this many entries.
	if keys.Numbering == nil || keys.Numbering != l.numbering() || l.slots != nil && l.Len() > entriesPerProbe*len(rows) {
		return nil
	}
	table := keys.Numbering.table.Load()
	if table == nil {
		return nil
	}
	spare := uint32(keys.Len()) // the row of any id that is not wanted, so that the last loop has no branch
	positions := a.Ints(int(spare) + 1)
	m := spareMarks.Get().(*marks)
	defer spareMarks.Put(m)
	m.reset(len(table.ids), int(spare))
	byNumber := m.byNumber
	first := m.first
	for _, row := range rows {
		positions[row] = -1
		number := keys.Numbers[row]
		if number == NoNumber { // The id may have been numbered since, along with the list.
			number = table.find(keys.Text(row), keys.Hash(row))
		}
		if number != NoNumber {
			byNumber[number] = first + row
		}
	}
	for at, number := range l.numbered.numbers {
		positions[min(uint32(byNumber[number]-first), spare)] = int32(at)
	}
	return positions
}
