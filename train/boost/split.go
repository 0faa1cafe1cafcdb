package boost

import (
	"cmp"
	"slices"

	"github.com/recod/recod/models/trees"
)

// These keep a split by categories from fitting noise, which it can do far more easily than a threshold can.
const (
	categoryLambda     = 10 // is added to Settings.Lambda
	leastCategoryRows  = 10
	mostCategoriesLeft = 32
)

// leastHessian is the smallest sum of hessians in a leaf. A leaf's value is divided by that sum.
const leastHessian = 1e-3

// split is the best way found to split a leaf, in terms of bins.
type split struct {
	leaf, feature int
	gain          float64
	// lastLeft is the last bin of a number that goes left. leftBins are the bins of a category that do.
	lastLeft    int
	leftBins    []byte
	missingLeft bool
	// goesLeft is 1 for each bin that goes left. It is set by finish.
	goesLeft [binCount]byte
}

// search finds the best split of one leaf. Its sums of gradients and hessians are in the summer's units.
type search struct {
	total                  sums
	lambda, categoryLambda float64
	hessianPerRow, least   float64
	unsplit                float64 // the worth of the leaf as it is
	best                   *split
}

// bestSplit returns the best split of a leaf by one of some features, or nil if no split gains anything.
func (g *grower) bestSplit(l *leaf, features []int) *split {
	s := search{lambda: g.Lambda / g.hessianUnit, categoryLambda: categoryLambda / g.hessianUnit, best: &split{}}
	for _, bin := range &l.histogram[0] {
		s.total += bin
	}
	s.hessianPerRow = s.total.hessian() / float64(len(l.rows))
	s.least = max(float64(g.MinLeaf)*s.hessianPerRow, leastHessian/g.hessianUnit)
	if !(s.total.hessian() >= 2*s.least) {
		return nil
	}
	s.unsplit = worth(s.total, s.lambda)
	for _, feature := range features {
		if bins := &g.bins[feature]; bins.isCategorical() {
			s.tryCategories(feature, l.histogram[feature][:len(bins.categories)])
		} else {
			s.tryThresholds(feature, l.histogram[feature][:len(bins.bounds)], l.histogram[feature][missingBin], bins.bounds)
		}
	}
	if s.best.gain == 0 {
		return nil
	}
	s.best.gain *= g.gradientUnit * g.gradientUnit / g.hessianUnit
	return s.best
}

// worth returns twice the fall in the loss that a leaf's best value gives.
func worth(leaf sums, lambda float64) float64 {
	return leaf.gradient() * leaf.gradient() / (leaf.hessian() + lambda)
}

// gain returns the gain of sending some rows left, or 0 if either side would be too small.
func (s *search) gain(left sums, lambda float64) float64 {
	right := s.total - left
	if left.hessian() < s.least || right.hessian() < s.least {
		return 0
	}
	return worth(left, lambda) + worth(right, lambda) - s.unsplit
}

func (s *search) tryThresholds(feature int, bins []sums, missing sums, bounds []float64) {
	var left sums
	for bin, own := range bins {
		if own == 0 {
			continue
		}
		left += own
		gain := s.gain(left, s.lambda)
		missingLeft := bounds[bin] >= 0 // With nothing to learn from, a missing value is treated as 0.
		if missing != 0 {
			withMissing := s.gain(left+missing, s.lambda)
			missingLeft = withMissing > gain
			gain = max(gain, withMissing)
		}
		if gain > s.best.gain {
			s.best.gain = gain
			s.best.feature = feature
			s.best.lastLeft = bin
			s.best.missingLeft = missingLeft
			s.best.leftBins = nil
		}
	}
}

// tryCategories orders the categories by their mean gradient, and tries sending the first few or the last few left.
// Rare and missing categories always go right, since LightGBM's format cannot say otherwise.
func (s *search) tryCategories(feature int, bins []sums) {
	var order []byte
	for bin, own := range bins {
		if own.hessian() >= leastCategoryRows*s.hessianPerRow {
			order = append(order, byte(bin))
		}
	}
	lambda := s.lambda + s.categoryLambda
	mean := func(bin byte) float64 { return bins[bin].gradient() / (bins[bin].hessian() + lambda) }
	slices.SortStableFunc(order, func(a, b byte) int { return cmp.Compare(mean(a), mean(b)) })
	for range 2 {
		var left sums
		for i, bin := range order[:min(len(order), mostCategoriesLeft)] {
			left += bins[bin]
			if gain := s.gain(left, lambda); gain > s.best.gain {
				*s.best = split{feature: feature, gain: gain, leftBins: slices.Clone(order[:i+1])}
			}
		}
		slices.Reverse(order)
	}
}

// finish sets goesLeft, and returns the split in terms of the feature's values.
func (s *split) finish(bins *binning) trees.Split {
	byValue := trees.Split{Feature: s.feature, Gain: s.gain, MissingLeft: s.missingLeft}
	if s.missingLeft {
		s.goesLeft[missingBin] = 1
	}
	if bins.isCategorical() {
		for _, bin := range s.leftBins {
			s.goesLeft[bin] = 1
			byValue.Categories = append(byValue.Categories, bins.categories[bin])
		}
		slices.Sort(byValue.Categories)
		return byValue
	}
	for bin := range s.lastLeft + 1 {
		s.goesLeft[bin] = 1
	}
	byValue.Threshold = bins.bounds[s.lastLeft]
	return byValue
}
