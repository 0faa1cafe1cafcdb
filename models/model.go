// Package models feeds the features that the rules compute to an ensemble of trees.
package models

import (
	"fmt"
	"math"
	"slices"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/models/trees"
	"github.com/recod/recod/value"
)

// Model is an ensemble that knows which of the rules' features each of its own is. It is safe for concurrent use.
type Model struct {
	*trees.Scorer
	inputs []input // by the ensemble's feature
}

type input struct {
	// position is that of the feature in the rules.
	position int
	// byText and byNumber have the number of each named category. Only the one for the feature's type is set.
	byText   map[string]float64
	byNumber map[float64]float64
}

// Bind matches an ensemble's features with those of the rules: by name, or by order if the ensemble has no names.
func Bind(scorer *trees.Scorer, declared []Feature) (*Model, error) {
	if scorer.Features[0].Name == "" && len(scorer.Features) != len(declared) {
		return nil, suggest.Errorf("list the same features, in the order of the training data's columns",
			"the model has %d features with no names, and the rules have %d", len(scorer.Features), len(declared))
	}
	isSplit := make([]bool, len(scorer.Features))
	for _, t := range scorer.Trees {
		for _, s := range t.Splits {
			isSplit[s.Feature] = true
		}
	}
	m := &Model{Scorer: scorer}
	for position, f := range scorer.Features {
		isUsed := isSplit[position]
		if f.Name != "" {
			position = slices.IndexFunc(declared, func(d Feature) bool { return d.Name == f.Name })
		}
		if position < 0 {
			return nil, suggest.Errorf("add it to the features, under that name", "the model has the feature %.100q, which the rules lack", f.Name)
		}
		if isUsed {
			if err := checkType(f, declared[position]); err != nil {
				return nil, err
			}
		}
		m.inputs = append(m.inputs, newInput(position, f, declared[position].IsText))
	}
	return m, nil
}

// checkType returns an error if a feature's values could never be those that the model was trained on.
func checkType(f trees.Feature, declared Feature) error {
	isNumber := func(name string) bool {
		_, ok := value.ParseNumber(name)
		return ok
	}
	switch {
	case declared.IsText && f.Categories == nil:
		return suggest.WithHint(fmt.Errorf("the feature %s is text, and the model does not name any categories for it", declared.Name),
			"give the number that the model was trained on; or train on a pandas category, with LightGBM or with XGBoost 3.1 or later")
	case !declared.IsText && f.Categories != nil && !slices.ContainsFunc(f.Categories, isNumber):
		return suggest.WithHint(fmt.Errorf("the feature %s is a number, and the model was trained on texts", declared.Name), "give the text itself")
	}
	return nil
}

func newInput(position int, f trees.Feature, isText bool) input {
	in := input{position: position}
	if isText {
		in.byText = map[string]float64{}
	} else if f.Categories != nil {
		in.byNumber = map[float64]float64{}
	}
	for code, name := range f.Categories {
		if isText {
			in.byText[name] = float64(code)
		} else if number, ok := value.ParseNumber(name); ok {
			in.byNumber[number] = float64(code)
		}
	}
	return in
}

// Columns returns the ensemble's features at some rows. It takes a column for each feature of the rules, in which a missing number is NaN,
// and a missing text is nil. A category that the model does not know is missing too.
func (m *Model) Columns(a *value.Arena, features []value.Column, rows []int32) []trees.Column {
	columns := make([]trees.Column, len(m.inputs))
	for i, in := range m.inputs {
		given := &features[in.position]
		columns[i] = given.Nums
		if in.byText == nil && in.byNumber == nil {
			continue
		}
		columns[i] = a.Nums(max(len(given.Nums), len(given.Texts)))
		for _, row := range rows {
			code, isKnown := in.categoryAt(given, row)
			if !isKnown {
				code = math.NaN()
			}
			columns[i][row] = code
		}
	}
	return columns
}

func (in *input) categoryAt(given *value.Column, row int32) (code float64, isKnown bool) {
	if in.byText == nil {
		code, isKnown = in.byNumber[given.Nums[row]]
		return code, isKnown
	}
	code, isKnown = in.byText[given.Texts[row]]
	return code, isKnown && !given.IsNil(row)
}

// Explain returns what each feature of the rules adds to one row's raw score, and the expected raw score that they add to.
// It takes features as [Model.Columns] does.
func (m *Model) Explain(features []value.Column, row int32) (contributions []float64, expected float64) {
	alone := make([]value.Column, len(features))
	for i := range features {
		alone[i] = value.Heap.Repeat(features[i].Type, features[i].At(row), 1, firstRow)
	}
	var values []float64
	for _, column := range m.Columns(value.Heap, alone, firstRow) {
		values = append(values, column[0])
	}
	own, expected := m.Contributions(values)
	return m.inOrderOfRules(own, len(features)), expected
}

// Importance returns each feature's share of the gain of all the splits. count is the number of features in the rules.
func (m *Model) Importance(count int) []float64 {
	return m.inOrderOfRules(m.Ensemble.Importance(), count)
}

func (m *Model) inOrderOfRules(own []float64, count int) []float64 {
	all := make([]float64, count)
	for i, in := range m.inputs {
		all[in.position] += own[i]
	}
	return all
}

var firstRow = []int32{0}
