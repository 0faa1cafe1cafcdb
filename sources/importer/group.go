package importer

import (
	"cmp"
	"slices"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// grouper turns the sorted rows into one value for each key.
type grouper struct {
	*layout
	sorted   *sorter
	progress func(done, total int)
	// scoresByPosition gives a list's nth entry the score 1/n. It is set if the file has no scores, or only ranks.
	scoresByPosition bool

	// The state of the current key.
	key       string
	line      int // the line of the key's latest row, or 0 before its first row
	stored    []byte
	entries   []entry
	positions map[string]int // the position in entries of each id

	keys int // how many keys have been finished
}

type entry struct {
	value.Entry
	line int
}

// check finds the errors that involve several rows, such as conflicting values for a key.
func (g *grouper) check() error {
	if g.item == nil && !g.lastWins {
		return g.dryRun()
	}
	if g.orderedBy != "" && !g.score.present() {
		if err := g.checkFileOrder(); err != nil {
			return err
		}
	}
	return g.checkLengths()
}

// checkLengths returns an error if a list would have too many entries.
func (g *grouper) checkLengths() error {
	if g.item == nil || g.sorted.count <= limit.ListEntries {
		return nil
	}
	var key []byte
	rows := 0
	for r, err := range g.sorted.all {
		if err != nil {
			return err
		}
		rows++
		if !slices.Equal(key, r.key) {
			key = append(key[:0], r.key...)
			rows = 1
		}
		if rows > limit.ListEntries {
			break
		}
	}
	// Repeated ids do not count towards the limit, and only a dry run finds the repeats.
	if rows > limit.ListEntries {
		return g.dryRun()
	}
	return nil
}

// dryRun builds every value without storing it, and returns the first error.
func (g *grouper) dryRun() error {
	for _, err := range g.pairs {
		if err != nil {
			return err
		}
	}
	return nil
}

// pairs is an iter.Seq2 that yields each key with its encoded value.
func (g *grouper) pairs(yield func(store.Pair, error) bool) {
	const rowsPerReport = 8192
	done := 0
	for r, err := range g.sorted.all {
		if err == nil && g.line > 0 && string(r.key) != g.key && !yield(g.finish(), nil) {
			return
		}
		if err == nil {
			err = g.add(r)
		}
		if err != nil {
			yield(store.Pair{}, err)
			return
		}
		done++
		if g.progress != nil && (done%rowsPerReport == 0 || done == g.sorted.count) {
			g.progress(done, g.sorted.count)
		}
	}
	if g.emptiesList() {
		g.key = g.source.Key.Key("")
	} else if done == 0 {
		return
	}
	yield(g.finish(), nil)
}

// emptiesList reports whether the file has only a header, and is for a list whose key has no placeholder. Loading such
// a file empties the list.
func (g *grouper) emptiesList() bool {
	return g.sorted.count == 0 && g.item != nil && len(g.layout.keys) == 0
}

// distinctKeys is an iter.Seq2 that yields the same keys as pairs, without building their values.
func (g *grouper) distinctKeys(yield func(string, error) bool) {
	var last string
	for r, err := range g.sorted.all {
		if err != nil {
			yield("", err)
			return
		}
		if string(r.key) != last {
			last = string(r.key)
			if !yield(last, nil) {
				return
			}
		}
	}
	if g.emptiesList() {
		yield(g.source.Key.Key(""), nil)
	}
}

func (g *grouper) add(r keyedRow) error {
	line, payload := cutLine(r.payload)
	earlier := g.line
	g.line = line
	if earlier == 0 {
		g.key = string(r.key)
	}
	if g.item != nil && len(payload) == 0 {
		return nil // the row holds an empty list
	}
	if g.item != nil {
		return g.addEntry(cutMerit(payload))
	}
	if earlier > 0 && !slices.Equal(g.stored, payload) {
		return g.addRepeat(payload)
	}
	g.stored = append(g.stored[:0], payload...)
	return nil
}

// addRepeat adds a row that has the same key as an earlier row, but different content.
func (g *grouper) addRepeat(payload []byte) error {
	conflict := "value"
	if g.fields != nil {
		merged, field, err := mergeRecords(g.source.Schema, g.stored, payload)
		if err != nil {
			return err
		}
		payload = merged
		conflict = ""
		if field >= 0 {
			conflict = g.fields[field].name
		}
	}
	if conflict != "" && !g.lastWins {
		return atLine(g.line, "an earlier row has a different %q for the key %.100q: make them one row, or give --last-wins", conflict, g.key)
	}
	g.stored = append(g.stored[:0], payload...)
	return nil
}

// addEntry adds an id to the current list. A repeated id keeps its best score.
func (g *grouper) addEntry(score float64, id []byte) error {
	if !g.score.present() {
		score = 0 // equal scores keep the order of the file
	}
	if at, ok := g.positions[string(id)]; ok {
		if e := &g.entries[at]; score > e.Score {
			e.Score = score
			e.line = g.line
		}
		return nil
	}
	if len(g.entries) == limit.ListEntries {
		return atLine(g.line, "the list %q has more than the limit of %d entries", g.key, limit.ListEntries)
	}
	if g.positions == nil {
		g.positions = map[string]int{}
	}
	e := entry{value.Entry{ID: string(id), Score: score}, g.line}
	g.positions[e.ID] = len(g.entries)
	g.entries = append(g.entries, e)
	return nil
}

// finish returns the current key with its encoded value, and prepares for the next key.
func (g *grouper) finish() store.Pair {
	g.keys++
	g.line = 0
	if g.item == nil {
		fields := len(g.fields)
		return store.Pair{Key: g.key, Value: g.stored[fields:], Omitted: omittedFields(g.stored, fields)}
	}
	slices.SortStableFunc(g.entries, func(a, b entry) int { return cmp.Or(cmp.Compare(b.Score, a.Score), a.line-b.line) })
	entries := make([]value.Entry, len(g.entries))
	for i, e := range g.entries {
		entries[i] = e.Entry
		if g.scoresByPosition {
			entries[i].Score = 1 / float64(i+1)
		}
		delete(g.positions, e.ID) // clear would cost as much as the longest list so far
	}
	g.entries = g.entries[:0]
	list := value.Heap.ListOf(entries)
	g.stored = native.Append(g.stored[:0], g.source.Schema, value.Heap.NewCell(value.Value{Ref: list}))
	return store.Pair{Key: g.key, Value: g.stored}
}
