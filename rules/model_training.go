package rules

import (
	"cmp"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/boost"
)

// objectives has the objective of each method that can train a model.
var objectives = map[string]boost.Objective{"lambdamart": boost.LambdaMART{}, "logistic": boost.Logistic{}}

var modelMethods = spec.OneOf(sortedKeys(objectives)...)

var labelsOption = spec.Option{
	Name: "labels", Is: spec.MapOf(spec.Whole), Doc: "a grade from 1 to 10 for each event that marks an item as good; by default {watch: 1}",
}

var trainingOptions = []spec.Option{
	{Name: "method", Is: modelMethods, Doc: "lambdamart learns the best order, and logistic learns the chance of a labelled event", Required: true},
	labelsOption,
	{Name: "examples", Is: spec.Whole, Doc: "the most examples to learn from; each is one item of one page", Default: "3000000"},
	{Name: "trees", Is: spec.Whole, Doc: "the most trees; training stops earlier once more trees do not help", Default: "500"},
	{Name: "leaves", Is: spec.Whole, Doc: "the most leaves of a tree, from 2 to 256", Default: "15"},
	{Name: "learning_rate", Is: spec.Number, Doc: "the share of each tree's correction that is applied, from 0.001 to 1", Default: "0.05"},
	{Name: "min_leaf", Is: spec.Whole, Doc: "about the fewest examples in a leaf", Default: "100"},
	{Name: "lambda", Is: spec.Number, Doc: "the strength of regularisation", Default: "10"},
	{Name: "feature_share", Is: spec.Number, Doc: "the share of the features that each tree may use, from 0.01 to 1; a tree always gets at least 8, or all", Default: "0.5"},
}

// loadTraining reads how a model's examples are made and learnt from. A model with a file has no method in o.
func (l *loader) loadTraining(m *plan.Model, o spec.Options, labels *spec.Node) {
	const fewestExamples, mostLeaves = 1000, 256
	m.Method = cmp.Or(o["method"].Chosen("method", modelMethods), "lambdamart")
	m.Examples = o["examples"].Int(fewestExamples, limit.ModelExamples)
	m.Settings = boost.Settings{
		Objective:    objectives[m.Method],
		Trees:        o["trees"].Int(1, limit.ModelTrees),
		Leaves:       o["leaves"].Int(2, mostLeaves),
		LearningRate: o["learning_rate"].NumberIn(0.001, 1),
		MinLeaf:      o["min_leaf"].Int(1, limit.ModelExamples),
		Lambda:       o["lambda"].NumberIn(0, 1e9),
		FeatureShare: o["feature_share"].NumberIn(0.01, 1),
	}
	if labels == nil {
		return
	}
	errorsBefore := labels.ErrorCount()
	m.Labels = map[string]uint8{}
	for _, pair := range labels.Pairs() {
		m.Labels[pair.Key.String()] = uint8(pair.Value.Int(1, limit.LabelGrade))
	}
	if len(m.Labels) == 0 && labels.ErrorCount() == errorsBefore {
		labels.ReportError("the model has no event to learn from", "write labels: {watch: 1}")
	}
}
