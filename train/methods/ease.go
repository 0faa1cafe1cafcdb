package methods

import (
	"slices"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
)

var easeOptions = []spec.Option{
	keepOption,
	{Name: "lambda", Is: spec.Number, Doc: "the regularisation", Default: "300"},
	{Name: "size", Is: spec.Whole, Doc: "the side of the largest matrix to invert", Default: "4000"},
}

func easeOf(o spec.Options) model.EASE {
	return model.EASE{Lambda: lambda(o), Size: o["size"].Int(1, limit.EASESize)}
}

// lambda is bounded below so that rounding cannot make a matrix singular.
func lambda(o spec.Options) float64 { return o["lambda"].NumberIn(0.01, 1e9) }

var ease = plan.MethodKind{
	Name:    "ease",
	Options: easeOptions,
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		e := easeOf(o)
		keep := keep(o)
		return perItem(func(t *model.Trainer) [][]model.Scored { return e.Similar(t, keep) })
	},
}

var personalEASE = plan.MethodKind{
	Name:    "personal_ease",
	Options: slices.Concat(easeOptions, recencyOptions),
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		e := easeOf(o)
		from := recency(o)
		keep := keep(o)
		return perUser(func(t *model.Trainer) [][]model.Scored { return e.Personal(t, from, keep) })
	},
}
