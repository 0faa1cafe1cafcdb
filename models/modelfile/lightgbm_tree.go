package modelfile

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"github.com/recod/recod/models/trees"
)

// The bits of a split's decision_type. With neither of the last two, LightGBM reads a missing value as 0.
const (
	isCategorical = 1 << iota
	defaultLeft
	zeroIsMissing
	nanIsMissing
)

// treeLines reads the lines of one tree, and keeps the first error.
type treeLines struct {
	section
	err error
}

// readLine reads a line that must have count numbers.
func readLine[T any](t *treeLines, name string, count int, parse func(string) (T, error)) []T {
	all, err := parseNumbers(t.section[name], parse)
	if err == nil && len(all) != count {
		err = fmt.Errorf("it has %d numbers, and should have %d", len(all), count)
	}
	if err != nil && t.err == nil {
		t.err = fmt.Errorf("%s: %w", name, err)
	}
	return all
}

func parseFloat(word string) (float64, error) { return strconv.ParseFloat(word, 64) }

func parseNode(word string) (trees.Node, error) {
	n, err := strconv.ParseInt(word, 10, 32)
	return trees.Node(n), err
}

func parseLightGBMTree(lines section, kinds splitKinds) (t trees.Tree, _ error) {
	leaves, err := strconv.Atoi(lines["num_leaves"])
	if err != nil {
		return t, errors.New("it lacks num_leaves")
	}
	in := &treeLines{section: lines}
	values := readLine(in, "leaf_value", leaves, parseFloat)
	if in.err == nil && leaves == 1 {
		return trees.Tree{Leaves: []trees.Leaf{{Value: values[0]}}}, nil
	}
	leafCounts := readLine(in, "leaf_count", leaves, parseFloat)
	features := readLine(in, "split_feature", leaves-1, strconv.Atoi)
	thresholds := readLine(in, "threshold", leaves-1, parseFloat)
	decisions := readLine(in, "decision_type", leaves-1, strconv.Atoi)
	left := readLine(in, "left_child", leaves-1, parseNode)
	right := readLine(in, "right_child", leaves-1, parseNode)
	gains := readLine(in, "split_gain", leaves-1, parseFloat)
	counts := readLine(in, "internal_count", leaves-1, parseFloat)
	sets := readCategorySets(in)
	if in.err != nil {
		return t, in.err
	}
	for i := range values {
		t.Leaves = append(t.Leaves, trees.Leaf{Value: values[i], Cover: leafCounts[i]})
	}
	for i, decision := range decisions {
		s := trees.Split{Feature: features[i], Left: left[i], Right: right[i], Cover: counts[i], Gain: gains[i]}
		switch {
		case decision&isCategorical == 0:
			setThreshold(&s, thresholds[i], decision)
		case sets[thresholds[i]] == nil:
			return t, errors.New("a split lacks its categories")
		default:
			s.Categories = sets[thresholds[i]]
			delete(sets, thresholds[i]) // If splits could share a set, a small file could take a long time to compile.
		}
		if err := kinds.note(s.Feature, decision&isCategorical != 0); err != nil {
			return t, err
		}
		t.Splits = append(t.Splits, s)
	}
	return t, nil
}

func setThreshold(s *trees.Split, threshold float64, decision int) {
	// LightGBM reads a tiny number as 0, so a tiny threshold must keep all of them on the side of 0.
	switch {
	case 0 <= threshold && threshold < trees.Tiny:
		threshold = trees.Tiny
	case -trees.Tiny <= threshold && threshold < 0:
		threshold = math.Nextafter(-trees.Tiny, -1)
	}
	s.Threshold = threshold
	s.ZeroIsMissing = decision&zeroIsMissing != 0
	s.MissingLeft = decision&defaultLeft != 0
	if decision&(zeroIsMissing|nanIsMissing) == 0 {
		s.MissingLeft = threshold >= 0
	}
}

// readCategorySets returns the sets of a tree, by the number that a categorical split has as its threshold.
// The file has each set as words of 32 bits.
func readCategorySets(in *treeLines) map[float64][]int32 {
	count, err := strconv.Atoi(in.section["num_cat"])
	if err != nil || count <= 0 {
		return nil
	}
	starts := readLine(in, "cat_boundaries", count+1, strconv.Atoi)
	if in.err != nil {
		return nil
	}
	words := readLine(in, "cat_threshold", starts[count], func(word string) (uint64, error) { return strconv.ParseUint(word, 10, 32) })
	sets := map[float64][]int32{}
	for i := 0; i < count && in.err == nil; i++ {
		if starts[i] < 0 || starts[i] > starts[i+1] || starts[i+1] > len(words) {
			in.err = errors.New("cat_boundaries is out of order")
			break
		}
		set := []int32{}
		for at, word := range words[starts[i]:starts[i+1]] {
			for ; word != 0; word &= word - 1 {
				set = append(set, int32(32*at+bits.TrailingZeros64(word)))
			}
		}
		sets[float64(i)] = set
	}
	return sets
}
