package trees

import (
	"math"
	"math/bits"
	"slices"
)

// binning divides the values of one feature into bins, so that every split treats all the values of a bin alike.
// The last bin is for a missing value.
type binning struct {
	// examples has one value from each bin.
	examples []float64
	// bounds, for a number, has the sortKey of each bin's largest value, as a search tree. Node 1 is the root, and the
	// children of node n are 2n and 2n+1.
	bounds []uint64
	// categories, for a categorical feature, has the bin of each category that a split lists. All others are in bin 0.
	categories map[int32]uint32
}

// newBinning returns the binning for some splits of one feature.
func newBinning(feature Feature, splits []*Split) *binning {
	if feature.Categorical {
		return newCategoryBinning(splits)
	}
	b := &binning{examples: []float64{math.Inf(1)}}
	for _, s := range splits {
		b.examples = append(b.examples, s.Threshold)
		if s.ZeroIsMissing {
			b.examples = append(b.examples, math.Nextafter(-Tiny, -1), Tiny)
		}
	}
	slices.Sort(b.examples)
	b.examples = slices.Compact(b.examples)
	depth := bits.Len(uint(len(b.examples)))
	b.bounds = slices.Repeat([]uint64{math.MaxUint64}, 1<<depth)
	for i, x := range b.examples {
		// In a full tree, the trailing zeros of a position in order give its height.
		node := (1<<depth + i + 1) >> (bits.TrailingZeros(uint(i+1)) + 1)
		b.bounds[node] = sortKey(x + 0) // adding 0 turns -0 into 0
	}
	b.examples = append(b.examples, math.NaN())
	return b
}

func newCategoryBinning(splits []*Split) *binning {
	b := &binning{examples: []float64{-1}, categories: map[int32]uint32{}}
	for _, s := range splits {
		for _, category := range s.Categories {
			if b.categories[category] == 0 {
				b.categories[category] = uint32(len(b.examples))
				b.examples = append(b.examples, float64(category))
			}
		}
	}
	b.examples = append(b.examples, math.NaN())
	return b
}

// sortKey returns an integer that sorts as x does, with every NaN last. Integers can be compared without a branch.
func sortKey(x float64) uint64 {
	const keyOfLowest = 1<<52 - 1 // -Inf, below which are the NaNs that have a sign
	b := math.Float64bits(x)
	return b ^ (uint64(int64(b)>>63) | 1<<63) - keyOfLowest
}

func setKeys(keys *[blockRows]uint64, feature Column, rows []int32) {
	for i, row := range rows[:min(len(rows), blockRows)] {
		keys[i] = sortKey(feature[row])
	}
}

// binCategories sets the bin of a categorical feature's value at each of the rows.
func (b *binning) binCategories(e *Ensemble, bins *[blockRows]uint32, feature Column, rows []int32) {
	for i, row := range rows {
		bins[i] = b.categories[e.categoryOf(feature[row])]
		if math.IsNaN(feature[row]) {
			bins[i] = uint32(len(b.examples) - 1)
		}
	}
}
