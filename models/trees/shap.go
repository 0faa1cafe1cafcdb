package trees

import "slices"

// Contributions returns how much each feature adds to a row's raw score, and the expected raw score that they add to.
// They are the exact Shapley values of TreeSHAP: Lundberg, Erion and Lee, "Consistent Individualized Feature Attribution for
// Tree Ensembles" (2018).
func (e *Ensemble) Contributions(row []float64) (byFeature []float64, expected float64) {
	x := explainer{Ensemble: e, row: row, byFeature: make([]float64, len(e.Features))}
	expected = e.Base
	for i := range e.Trees {
		x.tree = &e.Trees[i]
		expected += x.tree.mean(x.tree.root())
		x.visit(x.tree.root(), nil)
	}
	return x.byFeature, expected
}

// shares returns the parts of a split's training rows that went left and right.
func (t *Tree) shares(s *Split) (left, right float64) {
	left = max(t.cover(s.Left), 0)
	right = max(t.cover(s.Right), 0)
	if left+right == 0 {
		return 0.5, 0.5
	}
	return left / (left + right), right / (left + right)
}

// mean returns the mean leaf value of the training rows that reached a node.
func (t *Tree) mean(n Node) float64 {
	if n.isLeaf() {
		return t.Leaves[^n].Value
	}
	s := &t.Splits[n]
	left, right := t.shares(s)
	return left*t.mean(s.Left) + right*t.mean(s.Right)
}

// condition is what the splits on the way to a node ask of one feature.
type condition struct {
	feature int
	// share is the part of the training rows that meet the condition. isMet says whether the explained row does.
	share float64
	isMet bool
}

type explainer struct {
	*Ensemble
	tree      *Tree
	row       []float64
	byFeature []float64
	weights   []float64 // reused by credit
}

// visit credits each leaf at and below a node, to which path leads. It leaves path as it found it.
func (x *explainer) visit(n Node, path []condition) {
	if n.isLeaf() {
		x.credit(x.tree.Leaves[^n].Value, path)
		return
	}
	s := &x.tree.Splits[n]
	at := slices.IndexFunc(path, func(c condition) bool { return c.feature == s.Feature })
	if at < 0 {
		at = len(path)
		path = append(path, condition{feature: s.Feature, share: 1, isMet: true})
	}
	before := path[at]
	left, right := x.tree.shares(s)
	goesLeft := x.goesLeft(s, x.row[s.Feature])
	path[at] = condition{s.Feature, before.share * left, before.isMet && goesLeft}
	x.visit(s.Left, path)
	path[at] = condition{s.Feature, before.share * right, before.isMet && !goesLeft}
	x.visit(s.Right, path)
	path[at] = before
}

// credit divides a leaf's value among the features of its path.
//
// If only some features are known, the chance of reaching the leaf is a product over the path: 1 or 0 for a known
// feature, and the condition's share for any other. A feature's credit is how much knowing it changes that chance, as a
// mean over every order in which the features could become known.
func (x *explainer) credit(leaf float64, path []condition) {
	// weights[k] becomes the sum of the chances over all sets of k known features, each times its Shapley weight.
	weights := x.weights[:0]
	weights = append(weights, 1)
	for i, c := range path {
		size := float64(i + 2)
		weights = append(weights, 0)
		for k := i; k >= 0; k-- {
			if c.isMet {
				weights[k+1] += weights[k] * float64(k+1) / size
			}
			weights[k] *= c.share * float64(i+1-k) / size
		}
	}
	x.weights = weights
	for _, c := range path {
		if c.isMet {
			x.byFeature[c.feature] += leaf * (1 - c.share) * sumWithoutMet(weights, c.share)
		} else {
			x.byFeature[c.feature] -= leaf * sumWithoutUnmet(weights)
		}
	}
}

// sumWithoutMet returns what the sum of the weights would be if the path lacked a condition that the row meets.
func sumWithoutMet(weights []float64, share float64) (sum float64) {
	n := len(weights) - 1
	carried := weights[n]
	for k := n - 1; k >= 0; k-- {
		weight := carried * float64(n+1) / float64(k+1)
		sum += weight
		carried = weights[k] - weight*share*float64(n-k)/float64(n+1)
	}
	return sum
}

// sumWithoutUnmet is like sumWithoutMet for a condition that the row fails, and is multiplied by that condition's share.
func sumWithoutUnmet(weights []float64) (sum float64) {
	n := len(weights) - 1
	for k := range n {
		sum += weights[k] * float64(n+1) / float64(n-k)
	}
	return sum
}
