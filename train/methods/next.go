package methods

import (
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
)

var next = plan.MethodKind{
	Name: "next",
	Options: []spec.Option{
		keepOption, shrinkOption,
		{Name: "window", Is: spec.Duration, Doc: "how far back from the end of the log to look, or forever", Default: "7d"},
		{Name: "ahead", Is: spec.Whole, Doc: "how many of the watches after each one count", Default: "5"},
		{Name: "decay", Is: spec.Number, Doc: "the weight of each of those against the one before it", Default: "0.5"},
	},
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		n := model.Next{Window: span(o["window"]), Ahead: o["ahead"].Int(1, 1000), Decay: o["decay"].NumberIn(0.01, 1), Shrink: shrink(o)}
		keep := keep(o)
		recipe := perItem(func(t *model.Trainer) [][]model.Scored { return n.Similar(t, keep) })
		recipe.NeedsTime = true
		return recipe
	},
}
