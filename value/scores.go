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
	switch l.form {
	case edited:
		return l.edits.scores
	case scaled:
		return Empty
	}
	return l
}

// copyScores sets out[row] to the score of the row's id times a factor, for each of the rows whose id the list has.
func (l *List) copyScores(a *Arena, out []float64, keys *Keys, rows []int32, factor float64) {
	const entriesPerProbe = 16 // To probe an index costs as much as to pass this many numbers.
	var positions []int32
	if l.slots == nil || l.Len() <= entriesPerProbe*len(rows) {
		positions = keys.union.positionsIn(a, l)
	}
	if positions == nil {
		positions = l.positionsByHash(a, keys, rows)
	}
	if l.form == numbersOnly {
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
