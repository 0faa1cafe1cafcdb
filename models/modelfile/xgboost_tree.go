package modelfile

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/models/trees"
)

// xgboostTree has an element for each node in its first eight members. Its root is node 0. Pruning leaves nodes that
// cannot be reached.
type xgboostTree struct {
	Left        []int     `json:"left_children"` // -1 for a leaf
	Right       []int     `json:"right_children"`
	Features    []int     `json:"split_indices"`
	Conditions  []float64 `json:"split_conditions"` // a split's threshold, or a leaf's value
	DefaultLeft []int     `json:"default_left"`
	Categorical []int     `json:"split_type"`
	Gains       []float64 `json:"loss_changes"`
	Covers      []float64 `json:"sum_hessian"`

	// Each categorical split has an element in SetNodes and SetSizes. Their sets follow each other in Categories.
	SetNodes   []int   `json:"categories_nodes"`
	SetSizes   []int   `json:"categories_sizes"`
	Categories []int32 `json:"categories"`
}

// xgboostCategoryLimit is the first category that XGBoost takes for invalid.
const xgboostCategoryLimit = 1 << 24

// treeConverter copies the nodes that can be reached.
type treeConverter struct {
	*xgboostTree
	tree    trees.Tree
	kinds   splitKinds
	sets    map[int][]int32 // by node
	reached []bool
}

func (x *xgboostTree) convert(kinds splitKinds) (t trees.Tree, err error) {
	lengths := []int{
		len(x.Left), len(x.Right), len(x.Features), len(x.Conditions), len(x.DefaultLeft), len(x.Categorical), len(x.Gains), len(x.Covers),
	}
	if slices.Min(lengths) != slices.Max(lengths) {
		return t, errors.New("its lists of nodes differ in length")
	}
	c := &treeConverter{xgboostTree: x, kinds: kinds, reached: make([]bool, len(x.Left))}
	c.sets, err = x.categorySets()
	if err == nil {
		_, err = c.add(0, 0)
	}
	return c.tree, err
}

func (x *xgboostTree) categorySets() (map[int][]int32, error) {
	errSets := errors.New("its sets of categories are incomplete or out of range")
	isInvalid := func(category int32) bool { return category < 0 || category >= xgboostCategoryLimit }
	if len(x.SetNodes) != len(x.SetSizes) || slices.ContainsFunc(x.Categories, isInvalid) {
		return nil, errSets
	}
	sets := map[int][]int32{}
	rest := x.Categories
	for i, size := range x.SetSizes {
		if size < 0 || size > len(rest) {
			return nil, errSets
		}
		sets[x.SetNodes[i]] = slices.Sorted(slices.Values(rest[:size]))
		rest = rest[size:]
	}
	return sets, nil
}

// add copies a node and those below it.
func (c *treeConverter) add(node, depth int) (_ trees.Node, err error) {
	if node < 0 || node >= len(c.reached) || c.reached[node] {
		return 0, errors.New("its nodes do not form a tree")
	}
	if depth > limit.TreeDepth {
		return 0, fmt.Errorf("it is deeper than the limit of %d", limit.TreeDepth)
	}
	c.reached[node] = true
	condition := float32(c.Conditions[node])
	if c.Left[node] == -1 {
		c.tree.Leaves = append(c.tree.Leaves, trees.Leaf{Value: float64(condition), Cover: c.Covers[node]})
		return ^trees.Node(len(c.tree.Leaves) - 1), nil
	}
	s := trees.Split{Feature: c.Features[node], MissingLeft: c.DefaultLeft[node] != 0, Cover: c.Covers[node], Gain: c.Gains[node]}
	left, right := c.Left[node], c.Right[node]
	isCategorical := c.Categorical[node] != 0
	if isCategorical { // XGBoost sends the listed categories right.
		s.Categories = c.sets[node]
		s.MissingLeft = !s.MissingLeft
		left, right = right, left
	} else {
		s.Threshold = largestBelow(condition)
	}
	at := len(c.tree.Splits)
	c.tree.Splits = append(c.tree.Splits, s)
	err = c.kinds.note(s.Feature, isCategorical)
	if err == nil {
		s.Left, err = c.add(left, depth+1)
	}
	if err == nil {
		s.Right, err = c.add(right, depth+1)
	}
	c.tree.Splits[at] = s
	return trees.Node(at), err
}

// largestBelow returns the largest number that is below a threshold once it is rounded to 32 bits, as XGBoost compares it.
func largestBelow(threshold float32) float64 {
	previous := math.Nextafter32(threshold, float32(math.Inf(-1)))
	halfway := min(float64(previous)/2+float64(threshold)/2, math.MaxFloat64)
	if float32(halfway) < threshold {
		return halfway
	}
	return math.Nextafter(halfway, math.Inf(-1))
}
