package steps

import (
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var filterOnError = spec.Option{
	Name: "on_error", Is: spec.OneOf("drop", "keep"),
	Doc: "for a filter step: what to do with an item for which the condition cannot be decided; by default drop",
}

var filterKind = plan.StepKind{
	Option:   spec.Option{Name: "filter", Is: spec.Expression, Doc: "keeps the items for which a condition is true"},
	Siblings: []spec.Option{filterOnError},
	Compile:  compileFilter,
}

// filterStep keeps the items for which a condition is true.
type filterStep struct{}

func compileFilter(n *spec.Node, b plan.StageBuilder) {
	condition := plan.Input{Expr: b.Expression(n, value.FlagType), Undecided: plan.DropItem}
	if b.Sibling(filterOnError.Name).Chosen(filterOnError.Name, filterOnError.Is) == "keep" {
		condition.Undecided = plan.CountAsTrue
	}
	b.Emit(plan.Stage{Step: filterStep{}, Inputs: []plan.Input{condition}, DropsItems: true})
}

func (filterStep) Apply(c *frame.Call) error {
	flags := c.Inputs[0].Nums
	c.Keep(func(row int32) bool { return flags[row] != 0 })
	return nil
}
