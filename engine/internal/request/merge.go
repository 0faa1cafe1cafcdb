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

// roomFor returns an empty list that the ids of some lists fit, as far as the limit allows.
func (r *Request) roomFor(lists []*value.List) *value.List {
	total := 0
	for _, list := range lists {
		total += len(list.Entries)
	}
	return r.arena.NewList(min(total, limit.Candidates))
}

// mergeElements merges the lists of an `each` source. The list is nil if none was found, or any failed.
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
		r.trackSource(t, w.Program, found)
		weights = r.machine.Eval(w.Program, &t.view, t.size, found, expression.NeedReads)
		r.withoutFaults(t, found, &weights, w.Text)
		if t.err != nil {
			return nil, t.err
		}
	}

	merged := r.roomFor(lists)
	unclocked := 0
	because := r.arena.Texts(cap(merged.Entries))
	largest := r.arena.Nums(cap(merged.Entries))
	for i, row := range found {
		known := int32(len(merged.Entries))
		for rank, at := range r.arena.Include(merged, lists[i].Entries) {
			if at < 0 {
				return nil, errTooManyCandidates
			}
			score := float64(lists[i].Entries[rank].Score * weights.Nums[row])
			merged.Entries[at].Score += score
			if !value.Finite(merged.Entries[at].Score) {
				return nil, errNotFinite
			}
			if at >= known || score > largest[at] {
				because[at] = t.view.elements.Entries[row].ID
				largest[at] = score
			}
		}
		unclocked += len(lists[i].Entries)
		if unclocked > entriesPerClockRead {
			unclocked = 0
			if time.Until(r.machine.Deadline) <= 0 {
				return nil, expression.ErrOutOfTime
			}
		}
	}
	merged.Because = because
	return r.arena.BestFirst(merged), nil
}

// recall merges a pass's entries into its frame, less the ids that may not be served.
func (r *Request) recall(p *pass) {
	weights := r.arena.Nums(len(p.entries))
	for i, entry := range p.entries {
		list, weight := r.entryList(entry)
		p.lists = append(p.lists, list)
		weights[i] = weight
	}

	p.merged = r.roomFor(p.lists)
	scores := r.arena.Nums(cap(p.merged.Entries))
	clear(scores)
	p.broughtBy = r.arena.Ints(len(scores))[:0]
	for i, list := range p.lists {
		if !addScores(scores, r.arena.Include(p.merged, list.Entries), list.Entries, weights[i], r.scene.MergeBySum) {
			r.degrade("merge", errTooManyCandidates)
		}
		known := len(p.broughtBy)
		p.broughtBy = p.broughtBy[:len(p.merged.Entries)]
		for row := known; row < len(p.broughtBy); row++ {
			p.broughtBy[row] = int32(i)
		}
	}

	entries := p.merged.Entries
	ids := r.arena.Texts(len(entries))
	hashes := r.arena.Words(len(entries))
	scores, barred := scores[:len(entries)], r.barred(p.merged)
	for row := range entries {
		ids[row] = entries[row].ID
		hashes[row] = entries[row].Hash
		if !value.Finite(scores[row]) {
			barred[row] = true
			r.degrade("merge", errNotFinite)
		}
	}
	p.Reset(&r.arena, value.Keys{Texts: ids, Hashes: hashes}, scores, len(r.scene.Named))
	p.OrderBy(scores)
	if r.observer != nil {
		r.observer.Note(Event{Kind: PassMerged, pass: p})
	}
	p.Keep(func(row int32) bool { return !barred[row] })
}

// addScores adds what each entry of a list is worth to its row, and reports whether they all have one.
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

// entryList returns what an entry brings, which is nothing if it is skipped.
func (r *Request) entryList(entry *plan.Entry) (list *value.List, weight float64) {
	if r.gates[entry.Index].closed {
		return value.Empty, 0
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

// barred marks the candidates that are in a `never` list, or on this page or an earlier one.
func (r *Request) barred(candidates *value.List) []bool {
	barred := r.arena.Flags(len(candidates.Entries))
	for _, never := range r.never {
		if len(never.Entries) > len(candidates.Entries) && never.Indexed() { // walk the shorter
			for row, e := range candidates.Entries {
				barred[row] = barred[row] || never.Find(e.ID, e.Hash) >= 0
			}
			continue
		}
		for i := range never.Entries {
			if row := candidates.Find(never.Entries[i].ID, never.Entries[i].Hash); row >= 0 {
				barred[row] = true
			}
		}
	}
	for row := 0; r.feed.cursor != nil && row < len(barred); row++ {
		barred[row] = barred[row] || r.feed.cursor.Has(candidates.Entries[row].ID)
	}
	for _, placed := range r.main.page {
		if row := candidates.Find(r.main.IDs[placed], r.main.Hashes[placed]); row >= 0 {
			barred[row] = true
		}
	}
	return barred
}
