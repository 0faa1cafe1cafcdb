package modelfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/recod/recod/models/trees"
)

// xgboostFile has the members of XGBoost's schema that decide a prediction.
type xgboostFile struct {
	Version []int `json:"version"`
	Learner *struct {
		Attributes   map[string]string `json:"attributes"`
		FeatureNames []string          `json:"feature_names"`
		Booster      xgboostBooster    `json:"gradient_booster"`
		Params       struct {
			BaseScore string `json:"base_score"`
			Classes   int    `json:"num_class,string"`
			Features  int    `json:"num_feature,string"`
			Targets   int    `json:"num_target,string"`
		} `json:"learner_model_param"`
		Objective struct {
			Name string `json:"name"`
		} `json:"objective"`
	} `json:"learner"`
}

type xgboostBooster struct {
	Name  string `json:"name"`
	Model struct {
		Trees []xgboostTree `json:"trees"`
		// RoundStarts has the position of each round's first tree, and then the number of trees.
		RoundStarts []int `json:"iteration_indptr"`
		Params      struct {
			Trees int `json:"num_trees,string"`
		} `json:"gbtree_model_param"`
		Categories struct {
			ByFeature []xgboostCategories `json:"enc"`
		} `json:"cats"`
	} `json:"model"`
	// A DART booster keeps its trees in Inner, and gives each a weight.
	Inner   *xgboostBooster `json:"gbtree"`
	Weights []float64       `json:"weight_drop"`
}

// xgboostCategories are the categories of one feature: numbers, or else texts whose bytes begin at the offsets.
type xgboostCategories struct {
	Offsets []int   `json:"offsets"`
	Values  []int64 `json:"values"`
}

var xgboostLinks = map[string]trees.Link{
	"rank:ndcg": trees.Identity, "rank:map": trees.Identity, "rank:pairwise": trees.Identity,
	"reg:squarederror": trees.Identity, "reg:squaredlogerror": trees.Identity, "reg:pseudohubererror": trees.Identity,
	"reg:absoluteerror": trees.Identity, "reg:quantileerror": trees.Identity, "binary:logitraw": trees.Identity,
	"binary:logistic": trees.Sigmoid, "reg:logistic": trees.Sigmoid,
	"count:poisson": trees.Exp, "reg:gamma": trees.Exp, "reg:tweedie": trees.Exp,
}

// nonStandard matches a string, or one of the words that XGBoost writes for the numbers that JSON lacks.
var nonStandard = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|Infinity`)

// The JSON that stands for those words. As a 32-bit float, the number is infinite.
const jsonNaN, jsonInfinity = "null", "1e39"

func parseXGBoostJSON(data []byte) (*trees.Ensemble, error) {
	if !json.Valid(data) {
		standard := map[string]string{"NaN": jsonNaN, "Infinity": jsonInfinity}
		data = nonStandard.ReplaceAllFunc(data, func(token []byte) []byte {
			if number, isWord := standard[string(token)]; isWord {
				return []byte(number)
			}
			return token
		})
	}
	if !json.Valid(data) {
		return nil, damaged(json.Unmarshal(data, new(any)))
	}
	var file xgboostFile
	err := json.Unmarshal(data, &file)
	switch {
	case file.Learner == nil:
		return nil, errOtherFormat
	case len(file.Version) < 2 || file.Version[0] < 2 || file.Version[0] > 3:
		return nil, unsupported(fmt.Sprintf("is from XGBoost %.20s", join(file.Version, ".")), "load it in XGBoost 2 or 3, and save it again")
	case err != nil:
		return nil, damaged(err)
	}
	return file.ensemble()
}

func (f *xgboostFile) ensemble() (e *trees.Ensemble, err error) {
	learner := f.Learner
	if learner.Params.Classes > 1 || learner.Params.Targets > 1 {
		return nil, errManyScores
	}
	link, known := xgboostLinks[learner.Objective.Name]
	if !known {
		return nil, unsupportedObjective(learner.Objective.Name)
	}
	booster := learner.Booster
	if booster.Inner != nil {
		booster = *booster.Inner
	}
	if booster.Name != "gbtree" {
		return nil, unsupported(fmt.Sprintf("has the booster %.40q", booster.Name), "train it with the booster gbtree")
	}
	e = &trees.Ensemble{Link: link, Float32: true}
	e.Features, err = newFeatures(learner.Params.Features, learner.FeatureNames)
	if err != nil {
		return nil, err
	}
	e.Base, err = rawBase(learner.Params.BaseScore, link)
	if err == nil {
		err = addTrees(e, &booster, learner.Booster.Weights)
	}
	if err != nil {
		return nil, damaged(err)
	}
	// The predict of a scikit-learn estimator stops at the best round, and that of a Booster does not.
	best, err := strconv.Atoi(learner.Attributes["best_iteration"])
	if starts := booster.Model.RoundStarts; err == nil && learner.Attributes["scikit_learn"] != "" && 0 <= best && best < len(starts)-1 {
		e.Trees = e.Trees[:max(0, min(starts[best+1], len(e.Trees)))]
	}
	return e, f.nameCategories(e.Features, booster.Model.Categories.ByFeature)
}

// rawBase returns the raw score that gives a base score, which XGBoost writes as a prediction.
func rawBase(text string, link trees.Link) (float64, error) {
	base, err := strconv.ParseFloat(strings.Trim(text, "[]"), 32)
	switch {
	case err != nil:
		return 0, fmt.Errorf("its base_score is %.30q", text)
	case link == trees.Sigmoid:
		return math.Log(base / (1 - base)), nil
	case link == trees.Exp:
		return math.Log(base), nil
	}
	return base, nil
}

func addTrees(e *trees.Ensemble, booster *xgboostBooster, weights []float64) error {
	all := booster.Model.Trees
	if len(all) != booster.Model.Params.Trees || weights != nil && len(weights) != len(all) {
		return fmt.Errorf("it has %d of its %d trees", len(all), max(booster.Model.Params.Trees, len(weights)))
	}
	kinds := splitKinds{}
	for i := range all {
		t, err := all[i].convert(kinds)
		if err != nil {
			return fmt.Errorf("tree %d: %w", i, err)
		}
		if weights != nil {
			scale(&t, weights[i])
		}
		e.Trees = append(e.Trees, t)
	}
	kinds.applyTo(e.Features)
	return nil
}

// nameCategories gives features the names of their categories, which XGBoost saves from version 3.1 on.
func (f *xgboostFile) nameCategories(features []trees.Feature, all []xgboostCategories) (err error) {
	if len(all) > len(features) {
		return damaged(errors.New("it has categories for more features than it has"))
	}
	for i, c := range all {
		// Up to 3.2, XGBoost counts characters where it should count bytes, and so saves the wrong names.
		isNotASCII := func(b int64) bool { return byte(b) >= utf8.RuneSelf }
		if len(c.Offsets) > 0 && slices.Compare(f.Version[:2], []int{3, 2}) <= 0 && slices.ContainsFunc(c.Values, isNotASCII) {
			return unsupported("has categories that are not ASCII", "XGBoost saves their names wrongly, so use LightGBM, or a feature whose texts are ASCII")
		}
		features[i].Categories, err = c.names()
		if err != nil {
			return damaged(err)
		}
	}
	return nil
}

func (c xgboostCategories) names() (names []string, _ error) {
	if len(c.Offsets) == 0 {
		for _, number := range c.Values {
			names = append(names, strconv.FormatInt(number, 10))
		}
		return names, nil
	}
	if !slices.IsSorted(c.Offsets) || c.Offsets[0] < 0 || c.Offsets[len(c.Offsets)-1] > len(c.Values) {
		return nil, errors.New("the names of its categories are out of order")
	}
	text := make([]byte, len(c.Values))
	for i, b := range c.Values {
		text[i] = byte(b)
	}
	for i, end := range c.Offsets[1:] {
		names = append(names, string(text[c.Offsets[i]:end]))
	}
	return names, nil
}
