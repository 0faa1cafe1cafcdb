// Package modelfile reads the tree models of LightGBM and XGBoost, and writes LightGBM's text format.
package modelfile

import (
	"bytes"
	"errors"
	"fmt"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/models/trees"
)

const howToSave = "save it with LightGBM's save_model, or with XGBoost's save_model to a name that ends in .json or .ubj"

// Parse reads a LightGBM text model, or an XGBoost model in JSON or UBJSON. It tells them apart by their contents.
func Parse(data []byte) (e *trees.Ensemble, err error) {
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, damaged(err)
	}
	switch start := bytes.TrimLeft(data, " \t\r\n"); {
	case len(start) == 0:
		return nil, suggest.WithHint(errors.New("it is empty"), howToSave)
	case bytes.HasPrefix(start, []byte("tree")):
		e, err = parseLightGBM(string(start))
	case bytes.HasPrefix(start, []byte("{L")): // XGBoost gives the length of every name in 64 bits.
		e, err = parseXGBoostUBJSON(start)
	case start[0] == '{':
		e, err = parseXGBoostJSON(start)
	default:
		return nil, errOtherFormat
	}
	if err != nil {
		return nil, err
	}
	if err := e.Check(); err != nil {
		return nil, damaged(err)
	}
	return e, nil
}

var errOtherFormat = suggest.WithHint(errors.New("it is not a LightGBM text model, or an XGBoost model in JSON or UBJSON"), howToSave)

var errManyScores = unsupported("gives several scores for each item, as a model of many classes does", "train one model for each class or target")

var errMixedSplits = errors.New("it splits one feature both by number and by category")

func damaged(cause error) error {
	return suggest.WithHint(fmt.Errorf("it is damaged: %w", cause), "save or copy the model again")
}

func unsupported(what, hint string) error {
	return suggest.WithHint(fmt.Errorf("the model %s, which recod does not support", what), hint)
}

func unsupportedObjective(name string) error {
	return unsupported(fmt.Sprintf("has the objective %.40q", name), "train it with a ranking, binary or regression objective")
}

// newFeatures returns a model's features. names is empty if they have none.
func newFeatures(count int, names []string) ([]trees.Feature, error) {
	if count > limit.ModelFeatures {
		return nil, fmt.Errorf("the model has %d features, and the limit is %d", count, limit.ModelFeatures)
	}
	if count < 1 || len(names) > 0 && len(names) != count {
		return nil, damaged(fmt.Errorf("it has %d features, and names %d", count, len(names)))
	}
	features := make([]trees.Feature, count)
	for i, name := range names {
		features[i].Name = name
	}
	return features, nil
}

// splitKinds records, by feature, whether a model's splits are categorical.
type splitKinds map[int]bool

func (k splitKinds) note(feature int, categorical bool) error {
	if earlier, seen := k[feature]; seen && earlier != categorical {
		return errMixedSplits
	}
	k[feature] = categorical
	return nil
}

func (k splitKinds) applyTo(features []trees.Feature) {
	for i := range features {
		features[i].Categorical = k[i]
	}
}

// scale multiplies a tree's leaves by a factor.
func scale(t *trees.Tree, factor float64) {
	for i := range t.Leaves {
		t.Leaves[i].Value *= factor
	}
}
