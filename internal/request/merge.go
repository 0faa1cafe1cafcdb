package request

import (
	"errors"
	"fmt"
	"time"

	"github.com/recod/recod/internal/expression"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/value"
)

// rankOffset is the constant of reciprocal rank fusion.
const rankOffset = 60

var (
	errNotFinite         = errors.New("a number is infinite or NaN")
	errTooManyCandidates = fmt.Errorf("the lists have more than the limit of %d distinct ids", limit.Candidates)
)

// merger sums the scores of several lists by id, keeping the order in which ids were first seen.
type merger struct {
	*value.List
	full bool // some ids did not fit
}

func (r *Request) newMerger(lists []*value.List) merger {
	total := 0
	for _, list := range lists {
		total += len(list.Entries)
	}
	return merger{List: r.arena.NewList(min(total, limit.Candidates))}
}

// add adds e's score to its id's, and returns the id's position, or -1 if there is no room for it.
func (m *merger) add(e value.Entry) (position int, first bool) {
	if len(m.Entries) < cap(m.Entries) {
		position, first = m.Add(e)
	} else if position = m.Find(e.ID, e.Hash); position < 0 {
		m.full = true
		return -1, false
	}
	if !first {
		m.Entries[position].Score += e.Score
	}
	return position, first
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
			found, lists = append(found, row), append(lists, t.cells[row].List())
		}
	}
	if len(found) == 0 {
		return nil, nil
	}
	weights := expression.Result{Column: r.arena.Repeat(value.NumberType, value.Value{Num: 1}, t.size, found)}
	if w := t.source.Weight; w != nil {
		weights = r.machine.Eval(w.Program, &t.view, t.size, found, expression.Undecided)
		if r.withoutFaults(t, found, &weights, w.Text); t.err != nil {
			return nil, t.err
		}
	}

	m, unclocked := r.newMerger(lists), 0
	because, largest := r.arena.Texts(cap(m.Entries)), r.arena.Nums(cap(m.Entries))
	for i, row := range found {
		for _, e := range lists[i].Entries {
			e.Score *= weights.Nums[row]
			at, first := m.add(e)
			if at < 0 {
				return nil, errTooManyCandidates
			}
			if !value.Finite(m.Entries[at].Score) {
				return nil, errNotFinite
			}
			if first || e.Score > largest[at] {
				because[at], largest[at] = t.view.elements.Entries[row].ID, e.Score
			}
		}
		if unclocked += len(lists[i].Entries); unclocked > entriesPerClockRead {
			if unclocked = 0; time.Until(r.machine.Deadline) <= 0 {
				return nil, expression.ErrOutOfTime
			}
		}
	}
	m.Because = because
	return r.arena.BestFirst(m.List), nil
}

// recall merges a pass's entries into its frame, less the ids that may not be served.
func (r *Request) recall(p *pass) {
	weights := r.arena.Nums(len(p.entries))
	for i, entry := range p.entries {
		list, weight := r.entryList(entry)
		p.lists, weights[i] = append(p.lists, list), weight
	}

	m := r.newMerger(p.lists)
	p.broughtBy = r.arena.Ints(cap(m.Entries))
	for i, list := range p.lists {
		for rank, e := range list.Entries {
			if r.scene.MergeBySum {
				e.Score = float64(e.Score * weights[i]) // the conversion forbids a fused multiply-add, which rounds differently
			} else {
				e.Score = weights[i] / float64(rankOffset+rank+1)
			}
			if at, first := m.add(e); first {
				p.broughtBy[at] = int32(i)
			}
		}
	}
	if m.full {
		r.degrade("merge", errTooManyCandidates)
	}

	ids, scores, barred := r.arena.Texts(len(m.Entries)), r.arena.Nums(len(m.Entries)), r.barred(m.List)
	for row, e := range m.Entries {
		if ids[row], scores[row] = e.ID, e.Score; !value.Finite(e.Score) {
			barred[row] = true
			r.degrade("merge", errNotFinite)
		}
	}
	p.Reset(&r.arena, ids, scores, len(r.scene.Named))
	p.merged = m.List
	p.OrderBy(scores)
	r.tracer.recalled(p)
	p.Keep(func(row int32) bool { return !barred[row] })
}

// entryList returns what an entry brings, which is nothing if it is skipped.
func (r *Request) entryList(entry *plan.Entry) (list *value.List, weight float64) {
	if r.gates[entry.Index].closed {
		return value.Empty, 0
	}
	from, err := r.evalOnce(entry.From, expression.Undecided)
	w := value.Value{Num: 1}
	if entry.Weight != nil && err == nil {
		if w, err = r.evalOnce(entry.Weight, expression.Undecided); err == nil && !value.Finite(w.Num) {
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
		for _, e := range never.Entries {
			if row := candidates.Find(e.ID, e.Hash); row >= 0 {
				barred[row] = true
			}
		}
	}
	for row := 0; r.feed.cursor != nil && row < len(barred); row++ {
		barred[row] = barred[row] || r.feed.cursor.Has(candidates.Entries[row].ID)
	}
	for _, placed := range r.main.page {
		if row := candidates.Find(r.main.IDs[placed], value.Hash(r.main.IDs[placed])); row >= 0 {
			barred[row] = true
		}
	}
	return barred
}
