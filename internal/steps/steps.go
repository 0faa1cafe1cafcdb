// Package steps has the kinds of step, one to a file.
package steps

import "github.com/recod/recod/internal/plan"

// Kinds lists every kind of step.
var Kinds = []plan.StepKind{
	{Name: "filter", Compile: compileFilter},
	{Name: "score", Compile: compileScore},
	{Name: "set", Compile: compileSet},
	{Name: "sort", Compile: compileSort},
	{Name: "cap", Compile: compileCap},
	{Name: "spread", Compile: compileSpread},
	{Name: "limit", Compile: compileLimit},
	{Name: "plugin", Compile: compilePlugin},
}
