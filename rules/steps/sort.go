package steps

import (
	"math"
	"slices"
	"strings"

	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var sortOrders = spec.OneOf("desc", "asc")

var sortOptions = []spec.Option{
	{Name: "by", Is: spec.Expression, Doc: "the number, time, text or flag to order by", Required: true},
	{Name: "order", Is: sortOrders, Doc: "desc puts the largest value first; asc puts the smallest first", Default: "desc"},
}

// sortStep reorders the items, and does not change their scores. Items with no value come last, in either order.
type sortStep struct {
	sign float64 // 1 for descending order, -1 for ascending
}

func compileSort(n *spec.Node, b plan.StageBuilder) {
	o := n.ShortOptions(sortOptions...)
	step := sortStep{sign: 1}
	if o["order"].Chosen("order", sortOrders) == "asc" {
		step.sign = -1
	}
	inputs := plan.OneInput(b.Expression(o["by"], value.NumberType, value.TimeType, value.TextType, value.FlagType))
	inputs[0].Finite = true
	b.Emit(plan.Stage{Step: step, Inputs: inputs})
}

func (s sortStep) Apply(c *frame.Call) error {
	by := c.Inputs[0]
	values := by.Nums
	keys := c.Arena.Nums(c.Size())
	if by.Type == value.TextType {
		values = alphabeticalRanks(c.Frame, by.Texts)
	}
	for _, r := range c.Rows() {
		keys[r] = s.sign * values[r]
		if by.IsNil(r) {
			keys[r] = math.Inf(-1)
		}
	}
	c.OrderBy(keys)
	return nil
}

// alphabeticalRanks returns the rank of each row's text, by row. Equal texts have the same rank.
func alphabeticalRanks(f *frame.Frame, texts []string) []float64 {
	rows := f.Arena.CopyOf(f.Rows())
	ranks := f.Arena.Nums(f.Size())
	slices.SortFunc(rows, func(a, b int32) int { return strings.Compare(texts[a], texts[b]) })
	for i, r := range rows {
		ranks[r] = float64(i)
		if i > 0 && texts[r] == texts[rows[i-1]] {
			ranks[r] = ranks[rows[i-1]]
		}
	}
	return ranks
}
