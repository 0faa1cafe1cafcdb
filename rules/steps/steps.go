// Package steps implements the built-in kinds of step, such as filter, score and spread.
//
// A kind has its own file, with three parts: its options, a compile function that reads them and emits a plan.Stage,
// and a frame.Step that runs for each request. To add a kind, write those parts and list the kind in Kinds. sort.go is
// a short example.
package steps

import (
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

// Kinds lists every kind of step.
var Kinds = []plan.StepKind{
	filterKind,
	kind("score", "sets item.score, and orders the items by that score, highest first", spec.Expression, compileScore),
	kind("set", "computes values for each item, which later steps read as item.NAME", spec.MapOf(spec.Expression), compileSet),
	kind("sort", "reorders the items without changing their scores", spec.ShortObject("sort", sortOptions), compileSort),
	kind("cap", "limits how many items may share a value, such as a genre, and drops the others", spec.ShortObject("cap", capOptions), compileCap),
	kind("spread", "moves apart the items that share a value, such as a genre", spec.ShortObject("spread", spreadOptions), compileSpread),
	kind("limit", "keeps this many leading items, and drops the others", spec.Whole, compileLimit),
	kind("blend", "interleaves the recall entries, giving each a share of the page", spec.Object("blend", blendOptions), compileBlend),
	kind("diversify", "moves similar items apart", spec.ShortObject("diversify", diversifyOptions), compileDiversify),
	kind("shuffle", "puts the items in a random order, which the request's seed decides", spec.ShortObject("shuffle", shuffleOptions), compileShuffle),
	kind("model", "sets item.score by a learned model, and orders the items by that score", spec.ShortObject("model step", modelOptions), compileModel),
	kind("plugin", "lets a plugin drop, reorder, score and label the items", spec.ShortObject("plugin step", pluginOptions), compilePlugin),
}

// kind describes a kind of step that is written as a single key.
func kind(name, doc string, form spec.Form, compile func(*spec.Node, plan.StageBuilder)) plan.StepKind {
	return plan.StepKind{Option: spec.Option{Name: name, Doc: doc, Is: form}, Compile: compile}
}

// last returns the last n elements, or all of them if there are fewer.
func last[T any](all []T, n int) []T { return all[max(0, len(all)-n):] }
