package value

// Keys is a column of texts, with the Hash of each. Keys that are numbered ids may start with only their numbers, because a
// request often needs the texts of just its page. Such Keys belong to one request.
type Keys struct {
	// Numbering, unless it is nil, gave the Numbers, which are by row. A text that it lacks has NoNumber.
	Numbering *Numbering
	Numbers   []int32

	texts  []string
	hashes []uint64
	union  Union    // what made the Keys, if they have numbers
	table  *idTable // nil once the texts and hashes are filled in
}

// KeysOf hashes the texts at the given rows.
func (a *Arena) KeysOf(texts []string, rows []int32) *Keys {
	hashes := a.Words(len(texts))
	for _, row := range rows {
		hashes[row] = Hash(texts[row])
	}
	return a.newKeys(Keys{texts: texts, hashes: hashes})
}

func (a *Arena) newKeys(keys Keys) *Keys {
	k := &a.keys.take(a, 1)[0]
	*k = keys
	return k
}

// Len returns the number of rows.
func (k *Keys) Len() int { return len(k.texts) }

// Text returns the text at one row.
func (k *Keys) Text(row int32) string {
	if k.table != nil {
		return k.table.ids[k.Numbers[row]].id
	}
	return k.texts[row]
}

// Hash returns the hash at one row.
func (k *Keys) Hash(row int32) uint64 {
	if k.table != nil {
		return k.table.ids[k.Numbers[row]].hash
	}
	return k.hashes[row]
}

// Texts returns the texts, by row.
func (k *Keys) Texts() []string {
	k.fill()
	return k.texts
}

// Hashes returns the hashes, by row.
func (k *Keys) Hashes() []uint64 {
	k.fill()
	return k.hashes
}

// Gave reports whether a column is the one that Texts returns.
func (k *Keys) Gave(texts []string) bool {
	return len(texts) > 0 && k.Len() > 0 && &texts[0] == &k.texts[0]
}

func (k *Keys) fill() {
	if k.table == nil {
		return
	}
	ids := k.table.ids
	texts := k.texts[:len(k.Numbers)]
	hashes := k.hashes[:len(k.Numbers)]
	for row, number := range k.Numbers {
		if number != NoNumber {
			texts[row] = ids[number].id
			hashes[row] = ids[number].hash
		}
	}
	k.table = nil
}
