// Package steps has the kinds of step, one to a file.
package steps

import (
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

// Kinds lists every kind of step.
var Kinds = []plan.StepKind{
	filterKind,
	kind("score", "sets item.score, and orders by it", spec.Expression, compileScore),
	kind("set", "names values of each item, as item.NAME", spec.MapOf(spec.Expression), compileSet),
	kind("sort", "reorders, and leaves the scores", spec.ShortObject("sort", sortOptions), compileSort),
	kind("cap", "keeps the first few items of each value", spec.ShortObject("cap", capOptions), compileCap),
	kind("spread", "keeps items of one value apart", spec.ShortObject("spread", spreadOptions), compileSpread),
	kind("limit", "cuts the list", spec.Whole, compileLimit),
	kind("blend", "interleaves the recall entries by shares", spec.Object("blend", blendOptions), compileBlend),
	kind("diversify", "keeps similar items apart", spec.ShortObject("diversify", diversifyOptions), compileDiversify),
	kind("shuffle", "puts items in an order drawn from the seed", spec.ShortObject("shuffle", shuffleOptions), compileShuffle),
	kind("plugin", "hands the items to a plugin", spec.ShortObject("plugin step", pluginOptions), compilePlugin),
}

func kind(name, doc string, form spec.Form, compile func(*spec.Node, plan.StageBuilder)) plan.StepKind {
	return plan.StepKind{Option: spec.Option{Name: name, Doc: doc, Is: form}, Compile: compile}
}

// last returns up to n elements from the end.
func last[T any](all []T, n int) []T { return all[max(0, len(all)-n):] }
