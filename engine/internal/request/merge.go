package request

import (
	"errors"
	"fmt"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// rankOffset is the constant of reciprocal rank fusion.
const rankOffset = 60

var (
	errNotFinite         = errors.New("a number is infinite or NaN")
	errTooManyCandidates = fmt.Errorf("the lists have more than the limit of %d distinct ids", limit.Candidates)
)

// mergeElements sums the lists of an `each` source. It returns a nil list if no key was found, or if any key failed.
func (r *Request) mergeElements(t *task) (*value.List, error) {
	if t.err != nil {
		return nil, t.err
	}
	lists := r.elementLists[:0]
	found := r.arena.Ints(len(t.rows))[:0]
	for _, row := range t.rows {
		if t.cells[row].State == value.Found {
			found = append(found, row)
			lists = append(lists, t.cells[row].List())
		}
	}
	r.elementLists = lists
	if len(found) == 0 {
		return nil, nil
	}
	weights := expression.Result{Column: r.arena.Repeat(value.NumberType, value.Value{Num: 1}, t.size, found)}
	if w := t.source.Weight; w != nil {
		r.markGuessedRows(t, w.Program, found)
		weights = r.machine.Eval(w.Program, &t.view, t.size, found, expression.NeedReads)
		r.withoutFaults(t, found, &weights, w.Text)
		if t.err != nil {
			return nil, t.err
		}
	}

	return r.sumLists(lists, found, weights.Nums, t.view.elements)
}

// sumLists returns the weighted sum of some lists, best first. lists[i] is that of the element at the position rows[i].
func (r *Request) sumLists(lists []*value.List, rows []int32, weights []float64, elements *value.List) (*value.List, error) {
	const entriesPerClockRead = 10_000
	var sum value.Sum
	sum.Start(&r.arena, lists, limit.Candidates)
	names := r.arena.Texts(len(lists))
	sinceClockRead := 0
	for i, list := range lists {
		names[i] = elements.Entries()[rows[i]].ID
		sum.Add(i, list, weights[rows[i]])
		if sum.HasOverflowed() {
			return nil, errTooManyCandidates
		}
		sinceClockRead += list.Len()
		if sinceClockRead > entriesPerClockRead {
			sinceClockRead = 0
			if time.Until(r.machine.Deadline) <= 0 {
				return nil, expression.ErrOutOfTime
			}
		}
	}
	merged := sum.BestFirst(names)
	if merged == nil {
		return nil, errNotFinite
	}
	return merged, nil
}

// recall merges a pass's entries into its frame, and removes the ids that may not be served.
func (r *Request) recall(p *pass) {
	weights := r.arena.Nums(len(p.entries))
	for i, entry := range p.entries {
		list, weight := r.evalEntry(entry)
		p.lists = append(p.lists, list)
		weights[i] = weight
	}

	var union value.Union
	union.Start(&r.arena, p.lists, limit.Candidates)
	scores := r.arena.Zeros(union.Capacity())
	broughtBy := r.arena.Ints(union.Capacity())
	for i, list := range p.lists {
		known := union.Len()
		rows := union.Include(list)
		p.rowsOf = append(p.rowsOf, rows)
		if r.scene.MergeBySum {
			addScores(scores, rows, r.arena.ScoresOf(list), weights[i])
		} else {
			addRanks(scores, rows, weights[i])
		}
		for row := range broughtBy[known:union.Len()] {
			broughtBy[known+row] = int32(i)
		}
	}
	p.broughtBy = broughtBy
	if union.HasOverflowed() {
		r.degrade("merge", errTooManyCandidates)
	}

	scores = scores[:union.Len()]
	p.scored = p.scored[:0]
	p.Reset(&r.arena, union.Keys(), scores, len(r.scene.SlotDefaults))
	p.OrderBy(scores)
	barred := r.barred(p, &union)
	if !value.AllFinite(scores) {
		r.degrade("merge", errNotFinite)
		for row, score := range scores {
			barred[row] = barred[row] || !value.Finite(score)
		}
	}
	if r.observer != nil {
		r.observer.Note(Event{Kind: passMerged, pass: p})
	}
	p.Keep(func(row int32) bool { return !barred[row] })
}

// addScores adds a list's weighted scores to those of its rows. An entry that is past the limit on candidates has no row.
func addScores(sums []float64, rows []int32, scores []float64, weight float64) {
	for rank, row := range rows {
		if row >= 0 {
			sums[row] += float64(scores[rank] * weight) // the conversion forbids a fused multiply-add, which rounds differently
		}
	}
}

// addRanks is addScores for reciprocal rank fusion.
func addRanks(sums []float64, rows []int32, weight float64) {
	for rank, row := range rows {
		if row >= 0 {
			sums[row] += weight / float64(rankOffset+rank+1)
		}
	}
}

// evalEntry returns the list that an entry brings, and its weight. The list is empty if the entry is skipped or fails.
func (r *Request) evalEntry(entry *plan.Entry) (list *value.List, weight float64) {
	if r.gates[entry.Index].closed {
		return value.Empty, 0
	}
	if r.given != nil && entry.FallbackOnly {
		return r.evalAddedEntry(entry), 0
	}
	from, err := r.evalOnce(entry.From, expression.NeedReads)
	w := value.Value{Num: 1}
	if entry.Weight != nil && err == nil {
		w, err = r.evalOnce(entry.Weight, expression.NeedReads)
		if err == nil && !value.Finite(w.Num) {
			err = fmt.Errorf("%s: %w", entry.Weight.Text, errNotFinite)
		}
	}
	if err != nil {
		r.skip(entry.Gate, err)
		return value.Empty, 0
	}
	return r.arena.Take(from.List(), entry.Take), w.Num
}

// barred marks the candidates that are in a `never` list, or are already on this page, in any row, or on an earlier page.
func (r *Request) barred(p *pass, candidates *value.Union) []bool {
	barred := r.arena.Flags(p.Size())
	for _, never := range r.never {
		if never.Len() <= p.Size() || !never.Indexed() { // Walk the shorter list.
			candidates.Mark(barred, never)
			continue
		}
		p.markWhere(barred, func(id string, hash uint64) bool { return never.Find(id, hash) >= 0 })
	}
	if r.feed.cursor != nil {
		p.markWhere(barred, func(id string, _ uint64) bool { return r.feed.cursor.Has(id) })
	}
	if r.given != nil {
		p.markWhere(barred, func(id string, hash uint64) bool { return r.given.Find(id, hash) < 0 })
	}
	if r.row != nil {
		candidates.Mark(barred, r.composer.taken)
	}
	if len(r.main.page) > 0 {
		candidates.Mark(barred, r.main.listOf(r.main.page))
	}
	return barred
}

// markWhere marks each row whose id passes a test.
func (p *pass) markWhere(marked []bool, test func(id string, hash uint64) bool) {
	hashes := p.IDs.Hashes()
	for row, id := range p.IDs.Texts() {
		marked[row] = marked[row] || test(id, hashes[row])
	}
}

// listOf returns the ids at some rows, with no scores.
func (p *pass) listOf(rows []int32) *value.List {
	entries := p.Arena.Entries(len(rows))
	for i, row := range rows {
		entries[i] = value.Entry{ID: p.IDs.Text(row), Hash: p.IDs.Hash(row)}
	}
	return p.Arena.ListOf(entries)
}

// positionsIn returns, by row, the item's position in what an entry brought, or -1 if the entry did not bring it.
func (p *pass) positionsIn(entry int) []int32 {
	if p.positionsByEntry[entry] != nil {
		return p.positionsByEntry[entry]
	}
	positions := p.Arena.Ints(p.Size())
	for row := range positions {
		positions[row] = -1
	}
	for at, row := range p.rowsOf[entry] {
		if row >= 0 {
			positions[row] = int32(at)
		}
	}
	p.positionsByEntry[entry] = positions
	return positions
}
