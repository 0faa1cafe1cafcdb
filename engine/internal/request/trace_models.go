package request

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/models"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// explainedItems is how many of a page's items have their scores explained. One item can take milliseconds.
const explainedItems = 20

// scoring is one run of a model's step.
type scoring struct {
	arrival
	model *models.Model
}

// noteScoring remembers a stage that has run a model, with the model as it was then.
func (t *tracer) noteScoring(p *pass, index int, declared *plan.Model) {
	model := declared.FromFile
	if model == nil {
		model, _ = t.builtModels.Model(declared.Name)
	}
	if model != nil {
		t.scorings = append(t.scorings, scoring{arrival{p, index, t.before}, model})
	}
}

// modelScores explains each model's scores for the first items of the page.
func (t *tracer) modelScores() (all []explain.ModelScore) {
	for _, s := range t.scorings {
		for _, item := range t.page[:min(len(t.page), explainedItems)] {
			if item.pass == s.pass {
				all = append(all, t.explainScore(s, item.row))
			}
		}
	}
	return all
}

// itemScores explains the scores of the item that the caller asked about, apart from those that modelScores has explained.
func (t *tracer) itemScores() (all []explain.ModelScore) {
	position := t.positionOnPage()
	for _, s := range t.scorings {
		isExplained := 0 <= position && position < explainedItems && t.page[position].pass == s.pass
		at := slices.IndexFunc(s.rows, func(row int32) bool { return s.pass.IDs.Text(row) == t.item })
		if at >= 0 && !isExplained {
			all = append(all, t.explainScore(s, s.rows[at]))
		}
	}
	return all
}

func (t *tracer) explainScore(s scoring, row int32) explain.ModelScore {
	stage := t.scene.Stages[s.stage]
	features := s.pass.inputs[s.stage]
	contributions, expected := s.model.Explain(features, row)
	score := explain.ModelScore{Model: stage.Model.Name, Pass: s.pass.name(), Item: strings.Clone(s.pass.IDs.Text(row)), Expected: expected}
	raw := expected
	for i, f := range stage.Model.Features {
		raw += contributions[i]
		score.Features = append(score.Features, explain.Feature{Name: f.Name, Value: featureValue(features[i], row), Contribution: contributions[i]})
	}
	score.Score = s.model.Link.Apply(raw)
	slices.SortStableFunc(score.Features, func(a, b explain.Feature) int { return cmp.Compare(math.Abs(b.Contribution), math.Abs(a.Contribution)) })
	return score
}

// featureValue returns a feature's value as an explanation has it: nil if it is missing.
func featureValue(feature value.Column, row int32) any {
	v := feature.At(row)
	if math.IsNaN(v.Num) {
		return nil
	}
	v.Num = min(max(v.Num, -math.MaxFloat64), math.MaxFloat64) // JSON has no infinity.
	return detach(v.Go(feature.Type))
}
