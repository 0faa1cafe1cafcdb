package methods

import (
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
)

var (
	next = sequenceMethod("next", false,
		spec.Option{Name: "ahead", Is: spec.Whole, Doc: "how many of a user's following watches count for each watch", Default: "5"},
		"the weight of each following watch relative to the watch before it, from 0.01 to 1")
	previous = sequenceMethod("previous", true,
		spec.Option{Name: "behind", Is: spec.Whole, Doc: "how many of a user's earlier watches count for each watch", Default: "5"},
		"the weight of each earlier watch relative to the watch after it, from 0.01 to 1")
)

// sequenceMethod returns a method that counts the watches on one side of each watch. reach is its option for how many count.
func sequenceMethod(name string, backward bool, reach spec.Option, decayDoc string) plan.MethodKind {
	return plan.MethodKind{
		Name: name,
		Options: []spec.Option{
			keepOption, shrinkOption,
			{
				Name: "window", Is: spec.Duration, Default: "7d",
				Doc: "only watches within this time of the end of the log count; forever counts all watches",
			},
			reach,
			{Name: "decay", Is: spec.Number, Default: "0.5", Doc: decayDoc},
		},
		Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
			n := model.Next{
				Window:   o["window"].DurationOrForever(time.Second),
				Ahead:    o[reach.Name].Int(1, 1000),
				Decay:    o["decay"].NumberIn(0.01, 1),
				Shrink:   readShrink(o),
				Backward: backward,
			}
			keep := readKeep(o)
			recipe := perItem(func(t *model.Trainer) [][]model.Scored { return n.Similar(t, keep) })
			recipe.NeedsTime = true
			return recipe
		},
	}
}
