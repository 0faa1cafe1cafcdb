// Package trees holds an ensemble of decision trees, scores rows by it, and explains the scores.
// It knows nothing of files or rules. A feature's value is a number, and NaN means that the value is missing.
package trees

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// Ensemble is a sum of decision trees. A row's raw score is Base plus the value of its leaf in each tree.
type Ensemble struct {
	Features []Feature
	Trees    []Tree
	Base     float64
	Link     Link
	// Float32 reads a category as XGBoost does: the value is rounded to 32 bits, and is no category if it is below 0.
	// Otherwise, as in LightGBM, a value above -1 is cut to a whole number.
	Float32 bool
}

// Feature is one input of an ensemble.
type Feature struct {
	// Name is empty if the model's features have no names.
	Name string
	// Categorical marks a feature whose values are the numbers of categories.
	Categorical bool
	// Categories has the name of each category, by its number. It is nil if the model does not name them.
	Categories []string
}

// Tree is one decision tree. Its root is the first split, or its only leaf if it has no splits.
type Tree struct {
	Splits []Split
	Leaves []Leaf
}

// Node identifies a split by its position in [Tree.Splits], or a leaf by the complement of its position in [Tree.Leaves].
type Node int32

// isLeaf reports whether n is a leaf, whose position is then ^n.
func (n Node) isLeaf() bool { return n < 0 }

// Split sends a row to one of two children.
type Split struct {
	Feature int
	// Threshold is the largest number that goes left.
	Threshold float64
	// Categories are the sorted categories that go left, if the feature is categorical.
	Categories []int32
	// MissingLeft says where a missing value goes.
	MissingLeft bool
	// ZeroIsMissing makes a number within [Tiny] of 0 count as missing.
	ZeroIsMissing bool
	Left, Right   Node
	// Cover is the number or the weight of the training rows that reached the split.
	Cover float64
	// Gain is how much the split lowered the training loss.
	Gain float64
}

// Leaf is what a tree gives to the rows that reach it.
type Leaf struct {
	Value float64
	Cover float64 // as in Split
}

// Tiny is the largest number that LightGBM takes for 0.
const Tiny = float64(float32(1e-35))

// Link turns a raw score into a prediction.
type Link uint8

// The links.
const (
	Identity Link = iota
	Sigmoid
	Exp
	Softplus
	SignedSquare
)

// Apply returns the prediction for a raw score.
func (l Link) Apply(raw float64) float64 {
	switch l {
	case Sigmoid:
		return 1 / (1 + math.Exp(-raw))
	case Exp:
		return min(math.Exp(raw), math.MaxFloat64)
	case Softplus:
		return max(raw, 0) + math.Log1p(math.Exp(-math.Abs(raw)))
	case SignedSquare:
		return raw * math.Abs(raw)
	}
	return raw
}

func (t *Tree) root() Node {
	if len(t.Splits) == 0 {
		return ^Node(0)
	}
	return 0
}

// cover returns the cover of a split or a leaf.
func (t *Tree) cover(n Node) float64 {
	if n.isLeaf() {
		return t.Leaves[^n].Cover
	}
	return t.Splits[n].Cover
}

// Raw returns the raw score of one row, by walking down each tree. It defines the scores that a [Scorer] must give.
func (e *Ensemble) Raw(row []float64) float64 {
	sum := e.Base
	for i := range e.Trees {
		t := &e.Trees[i]
		n := t.root()
		for !n.isLeaf() {
			s := &t.Splits[n]
			n = s.Right
			if e.goesLeft(s, row[s.Feature]) {
				n = s.Left
			}
		}
		sum += t.Leaves[^n].Value
	}
	return sum
}

func (e *Ensemble) goesLeft(s *Split, x float64) bool {
	switch {
	case math.IsNaN(x), s.ZeroIsMissing && math.Abs(x) <= Tiny:
		return s.MissingLeft
	case e.Features[s.Feature].Categorical:
		_, isListed := slices.BinarySearch(s.Categories, e.categoryOf(x))
		return isListed
	}
	return x <= s.Threshold
}

// categoryOf returns the category that a number stands for, or -1.
func (e *Ensemble) categoryOf(x float64) int32 {
	if e.Float32 {
		x = math.Floor(float64(float32(x)))
	}
	if x > -1 && x < math.MaxInt32 {
		return int32(x)
	}
	return -1
}

// Importance returns each feature's share of the gain of all the splits.
func (e *Ensemble) Importance() []float64 {
	shares := make([]float64, len(e.Features))
	total := 0.0
	for _, t := range e.Trees {
		for _, s := range t.Splits {
			shares[s.Feature] += s.Gain
			total += s.Gain
		}
	}
	for i := 0; i < len(shares) && total > 0; i++ {
		shares[i] /= total
	}
	return shares
}

// largestLeaf keeps every raw score, and its square, finite.
const largestLeaf = 1e100

// Check returns an error unless the ensemble is well formed. Nothing else in this package may be used on one that is not.
func (e *Ensemble) Check() error {
	if !(math.Abs(e.Base) <= largestLeaf) {
		return errors.New("its base score is not a usable number")
	}
	for i := range e.Trees {
		if err := e.Trees[i].check(len(e.Features)); err != nil {
			return fmt.Errorf("tree %d %w", i, err)
		}
	}
	return nil
}

func (t *Tree) check(features int) error {
	if len(t.Leaves) != len(t.Splits)+1 {
		return fmt.Errorf("has %d splits and %d leaves", len(t.Splits), len(t.Leaves))
	}
	for _, leaf := range t.Leaves {
		if !(math.Abs(leaf.Value) <= largestLeaf) || !value.Finite(leaf.Cover) {
			return errors.New("has a leaf whose value or weight is not a usable number")
		}
	}
	for _, s := range t.Splits {
		if s.Feature < 0 || s.Feature >= features {
			return fmt.Errorf("uses feature %d, and the model has %d features", s.Feature, features)
		}
		if math.IsNaN(s.Threshold) || !value.Finite(s.Cover) || !value.Finite(s.Gain) {
			return errors.New("has a split whose threshold, weight or gain is not a usable number")
		}
	}
	return t.checkShape()
}

// checkShape returns an error unless each node is reached exactly once from the root.
func (t *Tree) checkShape() error {
	reached := make([]bool, len(t.Leaves)+len(t.Splits))
	level := []Node{t.root()}
	for depth := 0; len(level) > 0; depth++ {
		if depth > limit.TreeDepth {
			return fmt.Errorf("is deeper than the limit of %d", limit.TreeDepth)
		}
		var below []Node
		for _, n := range level {
			at := int(n) + len(t.Leaves)
			if at < 0 || at >= len(reached) || reached[at] {
				return errNotATree
			}
			reached[at] = true
			if !n.isLeaf() {
				below = append(below, t.Splits[n].Left, t.Splits[n].Right)
			}
		}
		level = below
	}
	if slices.Contains(reached, false) {
		return errNotATree
	}
	return nil
}

var errNotATree = errors.New("has nodes that do not form a tree")
