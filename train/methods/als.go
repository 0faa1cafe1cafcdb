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
	{Name: "lambda", Is: spec.Number, Doc: "the regularisation; by default it follows the size of the log"},
	{Name: "alpha", Is: spec.Number, Doc: "how much more a watch counts than its absence", Default: "4"},
	{Name: "sweeps", Is: spec.Whole, Doc: "how often to go over the log", Default: "10"},
}

func alsOf(o spec.Options) model.ALS {
	return model.ALS{
		Factors: o["factors"].Int(1, limit.ALSFactors), Sweeps: o["sweeps"].Int(1, 1000),
		Lambda: lambda(o), Alpha: o["alpha"].NumberIn(0, 1e6),
	}
}

var personalALS = plan.MethodKind{
	Name:    "personal_als",
	Options: append([]spec.Option{keepOption}, alsOptions...),
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		a := alsOf(o)
		keep := keep(o)
		return perUser(func(t *model.Trainer) [][]model.Scored { return a.Personal(t, keep) })
	},
}

var alsVectors = plan.MethodKind{
	Name:    "als_vectors",
	Options: alsOptions,
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		a := alsOf(o)
		return plan.Recipe{Per: plan.PerItem, Vector: true, Make: func(t *model.Trainer, _ plan.Records) plan.Values {
			ids, vectors := a.Vectors(t)
			return plan.Values{KeyParts: ids, Cell: func(item int) *value.Cell {
				return value.Heap.NewCell(value.Value{Ref: vectors[item]})
			}}
		}}
	},
}
