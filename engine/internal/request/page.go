package request

import (
	"fmt"
	"slices"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
)

// slot is the item at one position of the page: a row of a pass.
type slot struct {
	*pass
	row int32
}

// source returns the name of the first recall entry that brought the item.
func (s slot) source() string { return s.entries[s.broughtBy[s.row]].Name }

// layOutPage puts the pins among the ranked items. If the feed has run out of ranked items, the pins move up to close the
// gap.
func (r *Request) layOutPage() {
	for _, p := range [...]*pass{&r.main, &r.fallback} {
		for _, row := range p.page {
			r.page = append(r.page, slot{p, row})
		}
	}
	ranked := len(r.page)
	for i, pin := range r.feed.pinned {
		at := pin.position - r.feed.served - 1
		// A pin past the end of a short page waits for a later page. But an empty page would end the feed. So with
		// no ranked items, a pin waits only if it is not yet due and a failure may have emptied the page.
		waits := at > len(r.page) && r.feedContinues() && (ranked > 0 || i >= r.feed.pinsDue && len(r.degraded) > 0)
		if waits || len(r.page) == r.limit {
			r.feed.hasLeftovers = true
			return
		}
		r.page = slices.Insert(r.page, min(at, len(r.page)), slot{&r.pins, pin.row})
		r.pins.page = append(r.pins.page, pin.row)
	}
}

// passesOnPage is an iter.Seq of the passes that have an item on the page.
func (r *Request) passesOnPage(yield func(*pass) bool) {
	for _, p := range [...]*pass{&r.main, &r.fallback, &r.pins} {
		if len(p.page) > 0 && !yield(p) {
			return
		}
	}
}

// evalRowsAndFields evaluates the scene's rows and fields. The sources that only they need are read just for the items on
// the page.
func (r *Request) evalRowsAndFields() {
	if len(r.scene.Fields) == 0 && r.scene.Rows == nil {
		return
	}
	for p := range r.passesOnPage {
		p.SetOrder(p.page)
		p.positions = r.arena.Nums(p.Size())
	}
	for at, s := range r.page {
		s.positions[s.row] = float64(at + 1)
	}
	poll := func(p *pass) bool { return len(p.page) == 0 || r.pollGate(r.scene.FieldsGate, p) }
	if !r.await(func() bool { return all(poll(&r.main), poll(&r.fallback), poll(&r.pins)) }) {
		return
	}
	if r.scene.Rows != nil {
		r.groupIntoRows(r.scene.Rows)
	}
	for p := range r.passesOnPage {
		p.fields = p.fields[:0]
		for _, field := range r.scene.Fields {
			p.fields = append(p.fields, r.evalOnPage(field.Expr, field.DegradedName, p, p.page))
		}
	}
}

// evalOnPage evaluates an expression for some rows of a pass. An error degrades the page under name.
func (r *Request) evalOnPage(e *plan.Expr, name string, p *pass, rows []int32) expression.Result {
	result := r.machine.Eval(e.Program, &p.view, p.Size(), rows, expression.NeedNothing)
	if result.Err != nil {
		r.degrade(name, fmt.Errorf("%s: %w", e.Text, result.Err))
	}
	return result
}
