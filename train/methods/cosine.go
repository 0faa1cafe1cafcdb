package methods

import (
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
)

var shrinkOption = spec.Option{
	Name: "shrink", Is: spec.Number, Default: "20",
	Doc: "a number added to the divisor of each score, which lowers the scores that are based on few watches",
}

func readShrink(o spec.Options) float64 { return o["shrink"].NumberIn(0, 1e9) }

var cosine = plan.MethodKind{
	Name:    "cosine",
	Options: []spec.Option{keepOption, shrinkOption},
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		return perItem(model.Cosine{Shrink: readShrink(o), Neighbours: readKeep(o)}.Similar)
	},
}

var personalCosine = plan.MethodKind{
	Name: "personal_cosine",
	Options: append([]spec.Option{
		keepOption,
		shrinkOption,
		{Name: "neighbours", Is: spec.Whole, Doc: "how many similar items each watch contributes", Default: "100"},
	}, recencyOptions...),
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		c := model.Cosine{Shrink: readShrink(o), Neighbours: o["neighbours"].Int(1, limit.ListEntries)}
		from := readRecency(o)
		keep := readKeep(o)
		return perUser(func(t *model.Trainer) [][]model.Scored { return c.Personal(t, from, keep) })
	},
}
