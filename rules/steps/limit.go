package steps

import (
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

// limitStep cuts the list.
type limitStep struct{ most int }

func compileLimit(n *spec.Node, b plan.StageBuilder) {
	b.Emit(plan.Stage{Step: limitStep{n.Int(0, limit.Candidates)}, Narrows: true, Defers: true})
}

func (s limitStep) Apply(c *frame.Call) error {
	if most := min(s.most, c.Wanted); most < len(c.Rows()) {
		c.Cut(most)
	}
	return nil
}
