package steps

import (
	"slices"
	"time"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var modelOptions = []spec.Option{
	{Name: "name", Is: spec.Name, Doc: "the name of a model under the top-level key models", Required: true},
	{Name: "into", Is: spec.Name, Doc: "puts the model's score in item.NAME, and leaves item.score and the order as they are"},
}

// modelStep scores the items by a model.
type modelStep struct {
	model *plan.Model
	slot  int // of the item.NAME that gets the scores, or intoScore
}

const intoScore = -1

func compileModel(n *spec.Node, b plan.StageBuilder) {
	o := n.ShortOptions(modelOptions...)
	model, features := b.Model(o["name"])
	step := modelStep{model: model, slot: intoScore}
	if into := o["into"]; into != nil {
		// Until a model is built its score is 0, and not nil, so that a later step that uses the score drops no item.
		step.slot = b.Output(into, value.Field{Name: into.Name(), Type: value.NumberType})
	}
	stage := plan.Stage{Step: step, Model: model, ByScore: step.slot == intoScore}
	for _, e := range features {
		stage.Inputs = append(stage.Inputs, plan.Input{Expr: e, Undecided: plan.AsMissing})
	}
	b.Emit(stage)
}

func (s modelStep) Apply(c *frame.Call) (err error) {
	const rowsPerClockRead = 1024
	model := s.model.FromFile
	if model == nil {
		model, err = c.BuiltModels.Model(s.model.Name)
		if err != nil {
			return err
		}
	}
	features := model.Columns(c.Arena, c.Inputs, c.Rows())
	scores := c.Arena.Nums(c.Size())
	for rows := range slices.Chunk(c.Rows(), rowsPerClockRead) {
		if rows[0] != c.Rows()[0] && time.Until(c.Deadline) <= 0 {
			return expression.ErrOutOfTime
		}
		model.Score(scores, features, rows)
	}
	if s.slot == intoScore {
		c.Scores = scores
		c.OrderBy(scores)
	} else {
		c.Named[s.slot] = value.Column{Type: value.NumberType, Nums: scores}
	}
	return nil
}
