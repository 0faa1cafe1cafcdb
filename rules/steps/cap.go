package steps

import (
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var capScopes = spec.OneOf("page", "feed")

var capOptions = []spec.Option{
	byOption,
	maxOption,
	{Name: "per", Is: capScopes, Doc: "page counts only this page's items; feed also counts the items of earlier pages", Default: "page"},
}

// capStep keeps the first few items that have each label, and drops the others.
type capStep struct {
	maxPerLabel int
	lookback    int // how many items of earlier pages count too
}

func compileCap(n *spec.Node, b plan.StageBuilder) {
	o := n.ShortOptions(capOptions...)
	step := capStep{maxPerLabel: o["max"].Int(1, limit.Candidates)}
	if o["per"].Chosen("per", capScopes) == "feed" {
		step.lookback = limit.FeedDepth
	}
	inputs := plan.OneInput(b.Expression(o["by"], labelTypes...))
	b.Emit(plan.Stage{Step: step, Inputs: inputs, DropsItems: true, MayKeepLater: step.lookback == 0})
}

func (s capStep) Remember(notes []string, f *frame.Frame, inputs []value.Column, row int32) []string {
	return appendLabelNote(notes, s.lookback, f.Arena, &inputs[0], row)
}

func (s capStep) Apply(c *frame.Call) error {
	counts := newTally(c, s.maxPerLabel)
	for _, note := range last(c.Earlier, s.lookback) {
		counts.add(counts.labelsInNote(note), 1)
	}
	for _, row := range c.Placed {
		counts.add(counts.labels(&c.PlacedInputs[0], row), 1)
		if err := counts.checkDeadline(); err != nil {
			return err
		}
	}
	kept := c.Arena.Ints(len(c.Rows()))[:0]
	for ranking := c.Ranking(); len(kept) < c.Wanted; {
		row, ok := ranking.Next()
		if !ok {
			break
		}
		if labels := counts.labels(&c.Inputs[0], row); counts.fits(labels) {
			counts.add(labels, 1)
			kept = append(kept, row)
		}
		if err := counts.checkDeadline(); err != nil {
			return err
		}
	}
	c.SetOrder(kept)
	return nil
}
