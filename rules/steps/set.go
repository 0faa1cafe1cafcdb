package steps

import (
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

// setStep stores a per-item value as item.NAME.
type setStep struct{ slot int }

// compileSet emits a stage for each name, so that an expression can use the names before it.
func compileSet(n *spec.Node, b plan.StageBuilder) {
	if n.IsNull() {
		n.ReportError("there is nothing to set", "write set: {NAME: EXPRESSION}")
	}
	for _, pair := range n.Pairs() {
		e := b.Expression(pair.Value)
		b.Emit(plan.Stage{Step: setStep{b.Define(pair.Key, e)}, Inputs: plan.OneInput(e)})
	}
}

func (s setStep) Apply(c *frame.Call) error {
	c.Named[s.slot] = c.Inputs[0]
	return nil
}
