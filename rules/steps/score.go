package steps

import (
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// scoreStep sets item.score and reorders by it, best first.
type scoreStep struct{}

func compileScore(n *spec.Node, b plan.StageBuilder) {
	inputs := plan.OneInput(b.Expression(n, value.NumberType))
	inputs[0].Finite = true
	b.Emit(plan.Stage{Step: scoreStep{}, Inputs: inputs, ByScore: true})
}

func (scoreStep) Apply(c *frame.Call) error {
	c.Scores = c.Inputs[0].Nums
	c.OrderBy(c.Scores)
	return nil
}
