package request

import (
	"fmt"
	"slices"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
)

// slot is a position of the page.
type slot struct {
	*pass
	row int32
}

// layOutPage puts the pins among the ranked items. Where those run out for good, the pins close up.
func (r *Request) layOutPage() {
	for _, p := range [...]*pass{&r.main, &r.fallback} {
		for _, row := range p.page {
			r.page = append(r.page, slot{p, row})
		}
	}
	ranked := len(r.page)
	for i, pin := range r.feed.pinned {
		at := pin.position - r.feed.served - 1
		// An empty page ends the feed, so then a pin waits only if it is not due, and an outage may be why.
		waits := at > len(r.page) && r.goesOn() && (ranked > 0 || i >= r.feed.pinsDue && len(r.degraded) > 0)
		if waits || len(r.page) == r.limit {
			r.feed.leftOver = true
			return
		}
		r.page = slices.Insert(r.page, min(at, len(r.page)), slot{&r.pins, pin.row})
		r.pins.page = append(r.pins.page, pin.row)
	}
}

// passesOnPage is an iter.Seq of those that have an item there.
func (r *Request) passesOnPage(yield func(*pass) bool) {
	for _, p := range [...]*pass{&r.main, &r.fallback, &r.pins} {
		if len(p.page) > 0 && !yield(p) {
			return
		}
	}
}

// describePage works out the rows and fields, and reads what only they need for the items that made the page.
func (r *Request) describePage() {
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
		r.cluster(r.scene.Rows)
	}
	for p := range r.passesOnPage {
		p.fields = p.fields[:0]
		for _, field := range r.scene.Fields {
			p.fields = append(p.fields, r.evalOnPage(field.Expr, field.DegradedName, p, p.page))
		}
	}
}

func (r *Request) evalOnPage(e *plan.Expr, name string, p *pass, rows []int32) expression.Result {
	result := r.machine.Eval(e.Program, &p.view, p.Size(), rows, expression.NeedNothing)
	if result.Err != nil {
		r.degrade(name, fmt.Errorf("%s: %w", e.Text, result.Err))
	}
	return result
}
