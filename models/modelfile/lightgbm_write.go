package modelfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/recod/recod/models/trees"
)

// LightGBMText returns an ensemble that recod has trained, in LightGBM's text format. Its features must have names, and its
// categorical splits must send a missing value right.
func LightGBMText(e *trees.Ensemble) []byte {
	objective := "lambdarank"
	objectiveLine := objective
	if e.Link == trees.Sigmoid {
		objective = "binary"
		objectiveLine = "binary sigmoid:1"
	}
	var body bytes.Buffer
	var sizes []int
	for i := range e.Trees {
		start := body.Len()
		base := 0.0
		if i == 0 { // The format has no base score of its own.
			base = e.Base
		}
		fmt.Fprintf(&body, "Tree=%d\n", i)
		writeTree(&body, e, &e.Trees[i], base)
		sizes = append(sizes, body.Len()-start)
	}
	names, ranges, categorical, categories := describeFeatures(e.Features)

	var out bytes.Buffer
	fmt.Fprintf(&out, "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\nmax_feature_idx=%d\n", len(names)-1)
	fmt.Fprintf(&out, "objective=%s\n", objectiveLine)
	writeLine(&out, "feature_names", names)
	writeLine(&out, "feature_infos", ranges)
	writeLine(&out, "tree_sizes", sizes)
	fmt.Fprintf(&out, "\n%s%s\n\n", body.Bytes(), endOfTrees)
	fmt.Fprintf(&out, "parameters:\n[boosting: gbdt]\n[objective: %s]\n", objective)
	fmt.Fprintf(&out, "%s%s]\n\n%s\n\n", categoricalParam, join(categorical, ","), endOfParameters)
	lists, _ := json.Marshal(categories) // texts can always be marshalled
	fmt.Fprintf(&out, "%s%s\n", pandasCategories, lists)
	return out.Bytes()
}

// describeFeatures returns each feature's name and range, and the position and the categories of each text feature.
func describeFeatures(features []trees.Feature) (names, ranges []string, categorical []int, categories [][]string) {
	categories = [][]string{}
	for i, f := range features {
		names = append(names, f.Name)
		if f.Categories == nil {
			ranges = append(ranges, "[-1e+300:1e+300]")
			continue
		}
		codes := []int{-1}
		for code := range f.Categories {
			codes = append(codes, code)
		}
		ranges = append(ranges, join(codes, ":"))
		categorical = append(categorical, i)
		categories = append(categories, f.Categories)
	}
	return names, ranges, categorical, categories
}

func writeTree(out *bytes.Buffer, e *trees.Ensemble, t *trees.Tree, base float64) {
	var features, decisions, counts, leafCounts []int
	var gains, thresholds, values []float64
	var left, right []trees.Node
	var words []uint32
	starts := []int{0}
	for _, s := range t.Splits {
		decision := nanIsMissing
		threshold := s.Threshold
		if s.MissingLeft {
			decision |= defaultLeft
		}
		if e.Features[s.Feature].Categorical {
			decision |= isCategorical
			threshold = float64(len(starts) - 1)
			words = append(words, bitset(s.Categories)...)
			starts = append(starts, len(words))
		}
		features = append(features, s.Feature)
		gains = append(gains, s.Gain)
		thresholds = append(thresholds, threshold)
		decisions = append(decisions, decision)
		left = append(left, s.Left)
		right = append(right, s.Right)
		counts = append(counts, int(s.Cover))
	}
	for _, leaf := range t.Leaves {
		values = append(values, base+leaf.Value)
		leafCounts = append(leafCounts, int(leaf.Cover))
	}
	fmt.Fprintf(out, "num_leaves=%d\nnum_cat=%d\n", len(t.Leaves), len(starts)-1)
	writeLine(out, "split_feature", features)
	writeLine(out, "split_gain", gains)
	writeLine(out, "threshold", thresholds)
	writeLine(out, "decision_type", decisions)
	writeLine(out, "left_child", left)
	writeLine(out, "right_child", right)
	writeLine(out, "leaf_value", values)
	writeLine(out, "leaf_count", leafCounts)
	writeLine(out, "internal_count", counts)
	if words != nil {
		writeLine(out, "cat_boundaries", starts)
		writeLine(out, "cat_threshold", words)
	}
	out.WriteString("is_linear=0\nshrinkage=1\n\n\n")
}

// bitset returns a set of sorted categories, which must not be empty, as words of 32 bits.
func bitset(categories []int32) []uint32 {
	words := make([]uint32, categories[len(categories)-1]/32+1)
	for _, category := range categories {
		words[category/32] |= 1 << (category % 32)
	}
	return words
}

func writeLine[T any](out *bytes.Buffer, name string, values []T) {
	fmt.Fprintf(out, "%s=%s\n", name, join(values, " "))
}

func join[T any](values []T, separator string) string {
	words := make([]string, len(values))
	for i, v := range values {
		words[i] = fmt.Sprint(v)
	}
	return strings.Join(words, separator)
}
