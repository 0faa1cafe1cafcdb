package methods

import (
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
)

var next = plan.MethodKind{
	Name: "next",
	Options: []spec.Option{
		keepOption, shrinkOption,
		{
			Name: "window", Is: spec.Duration, Default: "7d",
			Doc: "only watches within this time of the end of the log count; forever counts all watches",
		},
		{Name: "ahead", Is: spec.Whole, Doc: "how many of a user's following watches count for each watch", Default: "5"},
		{
			Name: "decay", Is: spec.Number, Default: "0.5",
			Doc: "the weight of each following watch relative to the watch before it, from 0.01 to 1",
		},
	},
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		n := model.Next{
			Window: o["window"].DurationOrForever(time.Second),
			Ahead:  o["ahead"].Int(1, 1000),
			Decay:  o["decay"].NumberIn(0.01, 1),
			Shrink: readShrink(o),
		}
		keep := readKeep(o)
		recipe := perItem(func(t *model.Trainer) [][]model.Scored { return n.Similar(t, keep) })
		recipe.NeedsTime = true
		return recipe
	},
}
