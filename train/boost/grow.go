package boost

import "github.com/recod/recod/models/trees"

// grower grows one tree after another on a dataset.
type grower struct {
	Settings
	*summer
	data *dataset
	bins []binning
}

// leaf is a leaf of the tree that is being grown.
type leaf struct {
	rows      []int32
	histogram histogram
	best      *split      // nil if the leaf cannot be split
	link      *trees.Node // the child of its parent that the leaf is
}

func newGrower(d *dataset, bins []binning, s Settings) *grower {
	return &grower{Settings: s, summer: newSummer(d), data: d, bins: bins}
}

// grow fits a tree to the dataset's gradients, and adds it to the scores. It always splits the leaf that gains the most.
// The left child keeps that leaf's number, and the right child gets the next number.
func (g *grower) grow(features []int) (t trees.Tree, splits []*split) {
	g.round(g.data)
	root := &leaf{rows: g.data.allRows(), link: new(trees.Node)}
	root.histogram = g.sum(root.rows)
	root.best = g.bestSplit(root, features)
	leaves := []*leaf{root}
	t.Splits = make([]trees.Split, 0, g.Leaves) // The links point into the slice, so it must not move.
	for at := mostGainful(leaves); at >= 0 && len(leaves) < g.Leaves; at = mostGainful(leaves) {
		parent := leaves[at]
		parent.best.leaf = at
		splits = append(splits, parent.best)
		*parent.link = trees.Node(len(t.Splits))
		t.Splits = append(t.Splits, parent.best.finish(&g.bins[parent.best.feature]))
		s := &t.Splits[len(t.Splits)-1]
		s.Cover = float64(len(parent.rows))
		s.Left = ^trees.Node(at)
		s.Right = ^trees.Node(len(leaves))
		left, right := g.divide(parent, features)
		left.link = &s.Left
		right.link = &s.Right
		leaves[at] = left
		leaves = append(leaves, right)
	}
	t.Leaves = make([]trees.Leaf, len(leaves))
	inParallel(len(leaves), func(at int) { t.Leaves[at] = g.finishLeaf(leaves[at].rows) })
	for _, l := range leaves {
		g.release(l.histogram)
	}
	return t, splits
}

// mostGainful returns the position of the leaf whose split gains the most, or -1 if no leaf can be split.
func mostGainful(leaves []*leaf) int {
	best := -1
	for at, l := range leaves {
		if l.best != nil && (best < 0 || l.best.gain > leaves[best].best.gain) {
			best = at
		}
	}
	return best
}

// divide applies a leaf's split. It sums only the smaller child, since the larger has the rest of the parent's sums.
func (g *grower) divide(parent *leaf, features []int) (left, right *leaf) {
	left, right = &leaf{}, &leaf{}
	left.rows, right.rows = g.data.partition(parent.rows, parent.best)
	smaller, larger := left, right
	if len(left.rows) > len(right.rows) {
		smaller, larger = right, left
	}
	smaller.histogram = g.sum(smaller.rows)
	larger.histogram = parent.histogram
	larger.histogram.combine(smaller.histogram, -1)
	left.best = g.bestSplit(left, features)
	right.best = g.bestSplit(right, features)
	return left, right
}

// finishLeaf gives a leaf its value, by one step of Newton's method, and adds the value to the scores of its rows.
func (g *grower) finishLeaf(rows []int32) trees.Leaf {
	var gradient, hessian float64
	for _, row := range rows {
		gradient += g.data.gradients[row]
		hessian += g.data.hessians[row]
	}
	value := -g.LearningRate * gradient / max(hessian+g.Lambda, leastHessian)
	g.data.add(rows, value)
	return trees.Leaf{Value: value, Cover: float64(len(rows))}
}
