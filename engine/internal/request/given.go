package request

import (
	"slices"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// bindCandidates makes the given ids the request's only candidates, unless they are nil.
//
// The request gets a copy of its scene, in which the fallback's entries follow the recall's, and a last entry with no From
// brings the given ids. Those added entries score nothing. They only order the items that tie.
func (r *Request) bindCandidates(ids []string) {
	r.given = nil
	if ids == nil {
		return
	}
	r.given = r.arena.Unscored(ids)
	if r.scene.SceneRows != nil { // Each row takes those of the ids that it recalls.
		return
	}
	scene := *r.scene
	last := &plan.Entry{Gate: &plan.Gate{Index: len(scene.Gates), FallbackOnly: true}, NameIndex: -1}
	scene.Gates = append(slices.Clip(scene.Gates), last.Gate)
	scene.Recall = slices.Concat(scene.Recall, scene.Fallback, []*plan.Entry{last})
	scene.Fallback = nil
	scene.Pins = nil
	scene.PinEntries = nil
	r.scene = &scene
}

// evalAddedEntry returns the list of an entry that bindCandidates added to the recall.
func (r *Request) evalAddedEntry(entry *plan.Entry) *value.List {
	if entry.From == nil {
		return r.given
	}
	from, err := r.evalOnce(entry.From, expression.NeedReads)
	if err != nil {
		r.skip(entry.Gate, err)
		return value.Empty
	}
	return r.arena.Take(from.List(), entry.Take)
}
