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
	{Name: "lambda", Is: spec.Number, Doc: "the strength of regularisation", Default: "300"},
	{
		Name: "size", Is: spec.Whole, Default: "4000",
		Doc: "limits the time and memory of the build: " +
			"if the log has more items and more users than this, the model covers only this many of the most watched items",
	},
}

func readEASE(o spec.Options) model.EASE {
	return model.EASE{Lambda: readLambda(o), Size: o["size"].Int(1, limit.EASESize)}
}

// readLambda reads the regularisation. The lower bound keeps rounding errors from making a matrix singular.
func readLambda(o spec.Options) float64 { return o["lambda"].NumberIn(0.01, 1e9) }

var ease = plan.MethodKind{
	Name:    "ease",
	Options: easeOptions,
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		e := readEASE(o)
		keep := readKeep(o)
		return perItem(func(t *model.Trainer) [][]model.Scored { return e.Similar(t, keep) })
	},
}

var personalEASE = plan.MethodKind{
	Name:    "personal_ease",
	Options: slices.Concat(easeOptions, recencyOptions),
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		e := readEASE(o)
		from := readRecency(o)
		keep := readKeep(o)
		return perUser(func(t *model.Trainer) [][]model.Scored { return e.Personal(t, from, keep) })
	},
}
