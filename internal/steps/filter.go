package steps

import (
	"github.com/recod/recod/internal/expression"
	"github.com/recod/recod/internal/frame"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/spec"
	"github.com/recod/recod/internal/value"
)

// filterStep keeps the items for which a condition is true, or needs a source that failed.
type filterStep struct{}

func compileFilter(n *spec.Node, b plan.StageBuilder) {
	condition := plan.Input{Expr: b.Expression(n, value.FlagType), OnFailedRead: expression.Undecided}
	b.Emit(plan.Stage{Step: filterStep{}, Inputs: []plan.Input{condition}, Narrows: true})
}

func (filterStep) Apply(c *frame.Call) error {
	flags := c.Inputs[0].Nums
	c.Keep(func(row int32) bool { return flags[row] != 0 })
	return nil
}
