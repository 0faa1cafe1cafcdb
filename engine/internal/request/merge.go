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

// newMergedList returns an empty list with room for the ids of all the lists, up to the limit on candidates.
func (r *Request) newMergedList(lists []*value.List) *value.List {
	total := 0
	for _, list := range lists {
		total += list.Len()
	}
	return r.arena.NewList(min(total, limit.Candidates))
}

// mergeElements sums the lists of an `each` source. It returns a nil list if no key was found, or if any key failed.
func (r *Request) mergeElements(t *task) (*value.List, error) {
	const entriesPerClockRead = 10_000
	if t.err != nil {
		return nil, t.err
	}
	var lists []*value.List
	found := r.arena.Ints(len(t.rows))[:0]
	for _, row := range t.rows {
		if t.cells[row].State == value.Found {
			found = append(found, row)
			lists = append(lists, t.cells[row].List())
		}
	}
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

	merged := r.newMergedList(lists)
	sinceClockRead := 0
	because := r.arena.Texts(cap(merged.Entries()))
	largest := r.arena.Nums(cap(merged.Entries())) // the most that one element has added to each id
	for i, row := range found {
		known := int32(merged.Len())
		for rank, at := range r.arena.Include(merged, lists[i].Entries()) {
			if at < 0 {
				return nil, errTooManyCandidates
			}
			score := float64(lists[i].Entries()[rank].Score * weights.Nums[row])
			merged.Entries()[at].Score += score
			if !value.Finite(merged.Entries()[at].Score) {
				return nil, errNotFinite
			}
			if at >= known || score > largest[at] {
				because[at] = t.view.elements.Entries()[row].ID
				largest[at] = score
			}
		}
		sinceClockRead += lists[i].Len()
		if sinceClockRead > entriesPerClockRead {
			sinceClockRead = 0
			if time.Until(r.machine.Deadline) <= 0 {
				return nil, expression.ErrOutOfTime
			}
		}
	}
	merged.Because = because
	return r.arena.BestFirst(merged), nil
}

// recall merges a pass's entries into its frame, and removes the ids that may not be served.
func (r *Request) recall(p *pass) {
	weights := r.arena.Nums(len(p.entries))
	for i, entry := range p.entries {
		list, weight := r.evalEntry(entry)
		p.lists = append(p.lists, list)
		weights[i] = weight
	}

	p.merged = r.newMergedList(p.lists)
	scores := r.arena.Nums(cap(p.merged.Entries()))
	clear(scores)
	p.broughtBy = r.arena.Ints(len(scores))[:0]
	for i, list := range p.lists {
		if !addScores(scores, r.arena.Include(p.merged, list.Entries()), list.Entries(), weights[i], r.scene.MergeBySum) {
			r.degrade("merge", errTooManyCandidates)
		}
		known := len(p.broughtBy)
		p.broughtBy = p.broughtBy[:p.merged.Len()]
		for row := known; row < len(p.broughtBy); row++ {
			p.broughtBy[row] = int32(i)
		}
	}

	entries := p.merged.Entries()
	ids := r.arena.Texts(len(entries))
	hashes := r.arena.Words(len(entries))
	scores = scores[:len(entries)]
	barred := r.barred(p.merged)
	for row := range entries {
		ids[row] = entries[row].ID
		hashes[row] = entries[row].Hash
		if !value.Finite(scores[row]) {
			barred[row] = true
			r.degrade("merge", errNotFinite)
		}
	}
	p.Reset(&r.arena, value.Keys{Texts: ids, Hashes: hashes}, scores, len(r.scene.SlotDefaults))
	p.OrderBy(scores)
	if r.observer != nil {
		r.observer.Note(Event{Kind: passMerged, pass: p})
	}
	p.Keep(func(row int32) bool { return !barred[row] })
}

// addScores adds each list entry's contribution to the score of its row. It returns false if some entry has no row,
// because the limit on candidates was reached.
func addScores(scores []float64, rows []int32, entries []value.Entry, weight float64, bySum bool) (all bool) {
	all = true
	for rank, row := range rows {
		switch {
		case row < 0:
			all = false
		case bySum:
			scores[row] += float64(entries[rank].Score * weight) // the conversion forbids a fused multiply-add, which rounds differently
		default:
			scores[row] += weight / float64(rankOffset+rank+1)
		}
	}
	return all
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
func (r *Request) barred(candidates *value.List) []bool {
	barred := r.arena.Flags(candidates.Len())
	for _, never := range r.never {
		if never.Len() > candidates.Len() && never.Indexed() { // walk the shorter list
			for row, e := range candidates.Entries() {
				barred[row] = barred[row] || never.Find(e.ID, e.Hash) >= 0
			}
			continue
		}
		for i := range never.Entries() {
			if row := candidates.Find(never.Entries()[i].ID, never.Entries()[i].Hash); row >= 0 {
				barred[row] = true
			}
		}
	}
	for row := 0; r.feed.cursor != nil && row < len(barred); row++ {
		barred[row] = barred[row] || r.feed.cursor.Has(candidates.Entries()[row].ID)
	}
	for row := 0; r.given != nil && row < len(barred); row++ {
		barred[row] = barred[row] || r.given.Find(candidates.Entries()[row].ID, candidates.Entries()[row].Hash) < 0
	}
	if r.row != nil {
		for _, taken := range r.composer.taken.Entries() {
			if row := candidates.Find(taken.ID, taken.Hash); row >= 0 {
				barred[row] = true
			}
		}
	}
	for _, placed := range r.main.page {
		if row := candidates.Find(r.main.IDs[placed], r.main.Hashes[placed]); row >= 0 {
			barred[row] = true
		}
	}
	return barred
}
