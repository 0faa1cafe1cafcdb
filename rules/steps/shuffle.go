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

// shuffleStep puts the leading items in a random order, which the request's seed decides. It does not change scores.
type shuffleStep struct {
	top  int
	salt uint64
}

func compileShuffle(n *spec.Node, b plan.StageBuilder) {
	var o spec.Options
	if !n.IsNull() {
		o = n.ShortOptions(shuffleOptions...)
	}
	top := cmp.Or(o["top"].Int(1, limit.Candidates), limit.Candidates)
	b.Emit(plan.Stage{Step: shuffleStep{top: top, salt: b.Salt()}})
}

func (s shuffleStep) Apply(c *frame.Call) error {
	rows := c.Arena.CopyOf(c.Ordered())
	keys := c.Arena.Nums(c.Size())
	// top counts positions in the whole feed. If every page shuffled top more items, an item that drew a bad number
	// would keep losing to the new items.
	leading := rows[:max(0, min(len(rows), s.top-notedCount(c.Earlier, "")-len(c.Placed)))]
	for _, row := range leading {
		keys[row] = draw(c.Seed, s.salt, c.IDs.Text(row), 0)
	}
	slices.SortStableFunc(leading, func(a, b int32) int { return cmp.Compare(keys[a], keys[b]) })
	c.SetOrder(rows)
	return nil
}

// Remember counts the items served so far, under the empty name.
func (shuffleStep) Remember(notes []string, f *frame.Frame, _ []value.Column, _ int32) []string {
	return incrementCount(notes, f.Arena, "")
}
