package modelfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/recod/recod/models/trees"
	"github.com/recod/recod/value"
)

// The lines that divide a LightGBM file, and the starts of those that describe its categories.
const (
	endOfTrees       = "end of trees"
	endOfParameters  = "end of parameters"
	categoricalParam = "[categorical_feature: "
	pandasCategories = "pandas_categorical:"
)

var lightGBMLinks = map[string]trees.Link{
	"lambdarank": trees.Identity, "rank_xendcg": trees.Identity, "custom": trees.Identity, "": trees.Identity,
	"regression": trees.Identity, "regression_l1": trees.Identity, "huber": trees.Identity, "fair": trees.Identity,
	"quantile": trees.Identity, "mape": trees.Identity,
	"binary": trees.Sigmoid, "cross_entropy": trees.Sigmoid, "cross_entropy_lambda": trees.Softplus,
	"poisson": trees.Exp, "gamma": trees.Exp, "tweedie": trees.Exp,
}

// section has the NAME=VALUE lines of the header or of one tree.
type section map[string]string

func parseLightGBM(text string) (*trees.Ensemble, error) {
	body, trailer, _ := strings.Cut(text, "\n"+endOfTrees)
	if !strings.Contains(trailer, "\n"+endOfParameters) {
		return nil, damaged(errors.New("it is cut short"))
	}
	parts := strings.Split(body, "\nTree=")
	header := parseSection(parts[0])
	e, factor, err := parseHeader(header, len(parts)-1)
	if err != nil {
		return nil, err
	}
	kinds := splitKinds{}
	for i, part := range parts[1:] {
		lines := parseSection(part)
		if lines["is_linear"] == "1" {
			return nil, unsupported("has linear trees", "train it without linear_tree")
		}
		t, err := parseLightGBMTree(lines, kinds)
		if err != nil {
			return nil, damaged(fmt.Errorf("tree %d: %w", i, err))
		}
		scale(&t, factor)
		e.Trees = append(e.Trees, t)
	}
	kinds.applyTo(e.Features)
	return e, nameCategories(e.Features, trailer)
}

func parseSection(text string) section {
	s := section{}
	for line := range strings.Lines(text) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), "=")
		s[name] = text
	}
	return s
}

// parseHeader returns an ensemble with no trees yet, and the factor by which each of its leaves must be multiplied.
func parseHeader(header section, treeCount int) (e *trees.Ensemble, factor float64, err error) {
	if version := header["version"]; version != "v3" && version != "v4" {
		return nil, 0, unsupported(fmt.Sprintf("is in LightGBM's format %.20q", version), "load it in LightGBM 4, and save it again")
	}
	lastFeature, err := strconv.Atoi(header["max_feature_idx"])
	classes, classesErr := strconv.Atoi(header["num_tree_per_iteration"])
	if err != nil || classesErr != nil {
		return nil, 0, damaged(errors.New("its header lacks max_feature_idx or num_tree_per_iteration"))
	}
	if classes != 1 {
		return nil, 0, errManyScores
	}
	if sizes, given := header["tree_sizes"]; given && len(strings.Fields(sizes)) != treeCount {
		return nil, 0, damaged(fmt.Errorf("it has %d of its %d trees", treeCount, len(strings.Fields(sizes))))
	}
	e = &trees.Ensemble{}
	e.Features, err = newFeatures(lastFeature+1, givenNames(header["feature_names"]))
	if err != nil {
		return nil, 0, err
	}
	e.Link, factor, err = parseObjective(header["objective"])
	if _, isForest := header["average_output"]; isForest {
		factor /= float64(treeCount)
	}
	return e, factor, err
}

// givenNames returns the names of the features, or nil if they are those that LightGBM makes up.
func givenNames(line string) []string {
	names := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' })
	for i, name := range names {
		if name != "Column_"+strconv.Itoa(i) {
			return names
		}
	}
	return nil
}

// parseObjective reads a line such as "binary sigmoid:1". slope is what the link multiplies a raw score by.
func parseObjective(line string) (link trees.Link, slope float64, err error) {
	name, options, _ := strings.Cut(line, " ")
	link, known := lightGBMLinks[name]
	if !known {
		return 0, 0, unsupportedObjective(name)
	}
	if options == "sqrt" && link == trees.Identity {
		return trees.SignedSquare, 1, nil
	}
	if text, given := strings.CutPrefix(options, "sigmoid:"); given {
		slope, err = strconv.ParseFloat(text, 64)
		if err != nil {
			return 0, 0, damaged(errors.New("its sigmoid is not a number"))
		}
		return link, slope, nil
	}
	return link, 1, nil
}

// nameCategories gives the categorical features the names that their categories had in a pandas DataFrame.
func nameCategories(features []trees.Feature, trailer string) error {
	var lists [][]any
	if line, given := restOfLine(trailer, pandasCategories); given {
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		if err := decoder.Decode(&lists); err != nil {
			return damaged(fmt.Errorf("its pandas categories: %w", err))
		}
	}
	if len(lists) == 0 {
		return nil
	}
	line, _ := restOfLine(trailer, categoricalParam)
	columns, err := parseNumbers(strings.ReplaceAll(strings.TrimSuffix(line, "]"), ",", " "), strconv.Atoi)
	slices.Sort(columns)
	if err != nil || len(columns) != len(lists) || columns[0] < 0 || columns[len(columns)-1] >= len(features) {
		return unsupported("does not say which features its pandas categories belong to",
			"give every categorical column, and no other, an unordered category dtype")
	}
	for i, list := range lists {
		names := make([]string, len(list))
		for code, category := range list {
			names[code] = categoryName(category)
		}
		features[columns[i]].Categories = names
	}
	return nil
}

func restOfLine(text, start string) (rest string, found bool) {
	_, rest, found = strings.Cut(text, "\n"+start)
	rest, _, _ = strings.Cut(rest, "\n")
	return strings.TrimSpace(rest), found
}

// categoryName spells a category as a key spells a text, a number or a flag.
func categoryName(category any) string {
	switch c := category.(type) {
	case json.Number:
		return value.TrimZeros(c.String())
	case bool:
		return string(value.AppendNumber(nil, value.Bit(c)))
	}
	return fmt.Sprint(category)
}

func parseNumbers[T any](line string, parse func(string) (T, error)) (all []T, _ error) {
	for word := range strings.FieldsSeq(line) {
		number, err := parse(word)
		if err != nil {
			return nil, fmt.Errorf("%.30q is not a usable number", word)
		}
		all = append(all, number)
	}
	return all, nil
}
