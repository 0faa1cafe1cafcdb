package request

import (
	"fmt"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// applyOnly keeps the items that are known to meet every condition.
func (r *Request) applyOnly(p *pass) {
	name := r.scene.OnlyGate.Name
	r.enter(Span{Part: OnlyPart, pass: p})
	for i, condition := range r.scene.Only {
		span := Span{Part: ConditionPart, Index: i, pass: p}
		r.enter(span)
		holds := r.decide(p, name, plan.Input{Expr: condition, Undecided: plan.DropItem}).Nums
		p.Keep(func(row int32) bool { return holds[row] != 0 })
		r.leave(span, nil)
	}
	r.leave(Span{Part: OnlyPart, pass: p}, nil)
}

// decide evaluates a condition for a pass. A missing value, an error or lack of time can leave an item undecided. Such an
// item is dropped or counts as true, as condition.Undecided says.
func (r *Request) decide(p *pass, name string, condition plan.Input) value.Column {
	if condition.Undecided == plan.DropItem && r.outOfTimeFor(p) {
		r.degrade(name, expression.ErrOutOfTime)
		r.dropUndecided(p, name, func(int32) bool { return false })
	}
	result := r.machine.Eval(condition.Program, &p.view, p.Size(), p.Rows(), expression.NeedValues)
	if result.Err != nil {
		r.degrade(name, fmt.Errorf("%s: %w", condition.Text, result.Err))
	}
	isDecided := func(row int32) bool { return result.ByRow[row] == expression.OK }
	switch {
	case result.ByRow == nil:
		return result.Column
	case condition.Undecided == plan.DropItem:
		r.dropUndecided(p, name, isDecided)
		return result.Column
	}
	holds := r.arena.NewColumn(value.FlagType, p.Size())
	for _, row := range p.Rows() {
		holds.Nums[row] = value.Bit(!isDecided(row) || result.Nums[row] != 0)
	}
	return holds
}

// dropUndecided drops the undecided items of a pass, and counts them under name.
func (r *Request) dropUndecided(p *pass, name string, isDecided func(row int32) bool) {
	if r.observer != nil {
		for _, row := range p.Rows() {
			if !isDecided(row) {
				r.observer.Note(Event{Kind: itemUndecided, pass: p, row: row})
			}
		}
	}
	before := len(p.Rows())
	p.Keep(isDecided)
	if dropped := before - len(p.Rows()); dropped > 0 {
		r.undecided = append(r.undecided, Drops{name, dropped})
	}
}
