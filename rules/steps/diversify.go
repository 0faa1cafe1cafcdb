package steps

import (
	"math"
	"slices"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var diversifyMethods = spec.OneOf("mmr", "dpp")

var diversifyOptions = []spec.Option{
	{Name: "by", Is: spec.Expression, Doc: "the vector, list of tags or text to compare items by", Required: true},
	{Name: "method", Is: diversifyMethods, Doc: "the algorithm: maximal marginal relevance, or a determinantal point process", Default: "mmr"},
	{Name: "strength", Is: spec.Number, Doc: "the weight of variety against relevance, from 0 (only relevance) to 1 (only variety)", Default: "0.3"},
	{Name: "window", Is: spec.Whole, Doc: "how many consecutive positions are compared", Default: "10"},
	{Name: "top", Is: spec.Whole, Doc: "how many of the leading items to reorder", Default: "200"},
	{Name: "relevance", Is: spec.Expression, Doc: "an item's worth before variety is considered", Default: "item.score"},
}

// diversifyStep fills each position with the item that maximises (1 - strength) × relevance + strength × novelty. An
// item's novelty is measured against the items just before that position.
type diversifyStep struct {
	newNovelty  func(a *value.Arena, points int) novelty
	strength    float64
	window, top int
}

func compileDiversify(n *spec.Node, b plan.StageBuilder) {
	o := n.ShortOptions(diversifyOptions...)
	step := diversifyStep{
		newNovelty: newMMR,
		strength:   o["strength"].NumberIn(0, 1),
		window:     o["window"].Int(2, limit.DiversifyWindow),
		top:        o["top"].Int(1, limit.DiversifyTop),
	}
	if o["method"].Chosen("method", diversifyMethods) == "dpp" {
		step.newNovelty = newDPP
	}
	by := b.Expression(o["by"])
	if by != nil && by.Type == value.AnyType {
		by = b.Expression(o["by"], value.ListType)
	} else if by != nil && !slices.Contains([]value.Type{value.ListType, value.VectorType, value.TextType}, by.Type) {
		o["by"].ReportError("items cannot be compared by a "+by.Type.String(), "use a vector, a list of tags, or text")
	}
	inputs := append(plan.OneInput(by), plan.OneInput(b.Expression(o["relevance"], value.NumberType))...)
	inputs[1].Finite = true
	b.Emit(plan.Stage{Step: step, Inputs: inputs, ByScore: inputs[1].Expr != nil && inputs[1].Text == "item.score"})
}

func (s diversifyStep) Apply(c *frame.Call) error {
	rows := c.Ordered()
	leading := rows[:min(len(rows), s.top)]
	points := s.pointsAbove(c)
	above := len(points)
	for _, row := range leading {
		points = append(points, pointAt(c.Arena, &c.Inputs[0], row))
	}
	recent := s.newNovelty(c.Arena, len(points))
	inWindow := 0
	place := func(at int) {
		inWindow++
		if inWindow == s.window {
			recent.dropOldest()
			inWindow--
		}
		recent.add(at, similarities(c.Arena, points, at))
	}
	for at := range above {
		place(at)
	}

	relevance := normalized(c.Arena, c.Inputs[1].Nums, leading)
	taken := c.Arena.Flags(len(leading))
	out := c.Arena.Ints(len(rows))[:0]
	for len(out) < min(len(leading), c.Wanted) {
		best := 0
		bestWorth := math.Inf(-1)
		for i := range leading {
			if taken[i] {
				continue
			}
			// The margin gives a tie to the earlier item, even if rounding has made the later item a little better.
			if worth := (1-s.strength)*relevance[i] + s.strength*recent.of(above+i); worth > bestWorth+1e-12 {
				best = i
				bestWorth = worth
			}
		}
		out = append(out, leading[best])
		taken[best] = true
		place(above + best)
		if len(out)%32 == 0 && time.Until(c.Deadline) <= 0 {
			return expression.ErrOutOfTime
		}
	}
	if len(out) == len(leading) {
		out = append(out, rows[len(leading):]...)
	}
	c.SetOrder(out)
	return nil
}

// pointsAbove returns the points of the items that are already in the window: the last items of earlier pages, and of
// this page so far.
func (s diversifyStep) pointsAbove(c *frame.Call) (points []point) {
	for _, note := range last(c.Earlier, s.window-1) {
		points = append(points, pointFromNote(c.Arena, note, c.Inputs[0].Type))
	}
	for _, row := range last(c.Placed, s.window-1) {
		points = append(points, pointAt(c.Arena, &c.PlacedInputs[0], row))
	}
	return last(points, s.window-1)
}

// normalized returns the numbers at the given rows, in that order, rescaled to run from 0 to 1.
func normalized(a *value.Arena, numbers []float64, rows []int32) []float64 {
	lowest := math.Inf(1)
	highest := math.Inf(-1)
	out := a.Nums(len(rows))
	for _, row := range rows {
		// The numbers are halved so that no difference between them overflows.
		lowest = min(lowest, numbers[row]/2)
		highest = max(highest, numbers[row]/2)
	}
	for i, row := range rows {
		out[i] = (numbers[row]/2 - lowest) / max(highest-lowest, math.SmallestNonzeroFloat64)
	}
	return out
}

func (s diversifyStep) Remember(notes []string, f *frame.Frame, inputs []value.Column, row int32) []string {
	return last(append(notes, pointAt(f.Arena, &inputs[0], row).note()), s.window-1)
}
