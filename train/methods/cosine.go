package methods

import (
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
)

var shrinkOption = spec.Option{Name: "shrink", Is: spec.Number, Doc: "how far a score is distrusted for resting on few watches", Default: "20"}

func shrink(o spec.Options) float64 { return o["shrink"].NumberIn(0, 1e9) }

var cosine = plan.MethodKind{
	Name:    "cosine",
	Options: []spec.Option{keepOption, shrinkOption},
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		return perItem(model.Cosine{Shrink: shrink(o), Neighbours: keep(o)}.Similar)
	},
}

var personalCosine = plan.MethodKind{
	Name: "personal_cosine",
	Options: append([]spec.Option{
		keepOption, shrinkOption, {Name: "neighbours", Is: spec.Whole, Doc: "how many neighbours each watch brings", Default: "100"},
	}, recencyOptions...),
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		c := model.Cosine{Shrink: shrink(o), Neighbours: o["neighbours"].Int(1, limit.ListEntries)}
		from := recency(o)
		keep := keep(o)
		return perUser(func(t *model.Trainer) [][]model.Scored { return c.Personal(t, from, keep) })
	},
}
