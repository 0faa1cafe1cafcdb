package methods

import (
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/value"
)

var alsOptions = []spec.Option{
	{Name: "factors", Is: spec.Whole, Doc: "the length of each vector", Default: "32"},
	{
		Name: "lambda", Is: spec.Number,
		Doc: "the strength of regularisation; by default 0.9 × (1 + alpha) × √n, " +
			"where n is the number of viewers of the k-th most watched item, and k is `factors`",
	},
	{
		Name: "alpha", Is: spec.Number, Default: "4",
		Doc: "the extra confidence in a watch: a watched item has the weight 1 + alpha, and any other item 1",
	},
	{Name: "sweeps", Is: spec.Whole, Doc: "the number of training passes over the log", Default: "10"},
}

func readALS(o spec.Options) model.ALS {
	return model.ALS{
		Factors: o["factors"].Int(1, limit.ALSFactors),
		Sweeps:  o["sweeps"].Int(1, 1000),
		Lambda:  readLambda(o),
		Alpha:   o["alpha"].NumberIn(0, 1e6),
	}
}

var personalALS = plan.MethodKind{
	Name:    "personal_als",
	Options: append([]spec.Option{keepOption}, alsOptions...),
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		a := readALS(o)
		keep := readKeep(o)
		return perUser(func(t *model.Trainer) [][]model.Scored { return a.Personal(t, keep) })
	},
}

var alsVectors = plan.MethodKind{
	Name:    "als_vectors",
	Options: alsOptions,
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		a := readALS(o)
		return plan.Recipe{Per: plan.PerItem, VectorLength: max(a.Factors, 1), Make: func(t *model.Trainer, _ plan.Records) plan.Values {
			ids, vectors := a.Vectors(t)
			return plan.Values{KeyParts: ids, Cell: func(item int) *value.Cell {
				return value.Heap.NewCell(value.Value{Ref: vectors[item]})
			}}
		}}
	},
}
