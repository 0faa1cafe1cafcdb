package steps

import (
	"cmp"
	"slices"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var shuffleOptions = []spec.Option{{Name: "top", Is: spec.Whole, Doc: "how many of the leading items to shuffle; by default all"}}

// shuffleStep puts the leading items in an order that the seed fixes. Scores stay.
type shuffleStep struct {
	top  int
	salt uint64
}

func compileShuffle(n *spec.Node, b plan.StageBuilder) {
	var o spec.Options
	if !n.IsNull() {
		o = n.ShortOptions(shuffleOptions...)
	}
	b.Emit(plan.Stage{Step: shuffleStep{cmp.Or(o["top"].Int(1, limit.Candidates), limit.Candidates), b.Salt()}})
}

func (s shuffleStep) Apply(c *frame.Call) error {
	rows := c.Arena.CopyOf(c.Ordered())
	keys := c.Arena.Nums(c.Size())
	// top counts positions of the feed. Were it new items on each page, one that drew badly would lose to them all.
	leading := rows[:max(0, min(len(rows), s.top-counted(c.Earlier, "")-len(c.Placed)))]
	for _, row := range leading {
		keys[row] = draw(c.Seed, s.salt, c.IDs[row], 0)
	}
	slices.SortStableFunc(leading, func(a, b int32) int { return cmp.Compare(keys[a], keys[b]) })
	c.SetOrder(rows)
	return nil
}

func (shuffleStep) Remember(notes []string, f *frame.Frame, _ []value.Column, _ int32) []string {
	return withOneMore(notes, f.Arena, "")
}
