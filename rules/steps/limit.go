package steps

import (
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

// limitStep keeps the leading items, and drops the others.
type limitStep struct{ length int }

func compileLimit(n *spec.Node, b plan.StageBuilder) {
	b.Emit(plan.Stage{Step: limitStep{n.Int(0, limit.Candidates)}, DropsItems: true, MayKeepLater: true})
}

func (s limitStep) Apply(c *frame.Call) error {
	if keep := min(s.length, c.Wanted); keep < len(c.Rows()) {
		c.Cut(keep)
	}
	return nil
}
