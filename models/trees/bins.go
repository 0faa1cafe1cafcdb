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
	// bounds, for a number, has the sortKey of each bin's largest value. It is padded to a power of two, for the search.
	bounds []uint64
	// categories, for a categorical feature, has the bin of each category that a split lists. All others are in bin 0.
	categories map[int32]int32
}

// newBinning returns the binning for some splits of one feature.
func newBinning(feature Feature, splits []*Split) *binning {
	if feature.Categorical {
		return binCategories(splits)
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
	b.bounds = slices.Repeat([]uint64{math.MaxUint64}, 1<<bits.Len(uint(len(b.examples)-1)))
	for i, x := range b.examples {
		b.bounds[i] = sortKey(x)
	}
	b.examples = append(b.examples, math.NaN())
	return b
}

func binCategories(splits []*Split) *binning {
	b := &binning{examples: []float64{-1}, categories: map[int32]int32{}}
	for _, s := range splits {
		for _, category := range s.Categories {
			if b.categories[category] == 0 {
				b.categories[category] = int32(len(b.examples))
				b.examples = append(b.examples, float64(category))
			}
		}
	}
	b.examples = append(b.examples, math.NaN())
	return b
}

// sortKey returns an integer that sorts as x does. Integers can be compared without a branch.
func sortKey(x float64) uint64 {
	b := math.Float64bits(x + 0) // adding 0 turns -0 into 0
	return b ^ (uint64(int64(b)>>63) | 1<<63)
}

// assign sets the bin of each value.
func (b *binning) assign(e *Ensemble, bins *[blockRows]int32, values []float64) {
	if b.categories != nil {
		for i, x := range values {
			bins[i] = b.categories[e.categoryOf(x)]
		}
	} else {
		b.search(bins, values)
	}
	missing := int32(len(b.examples) - 1)
	for i, x := range values {
		if math.IsNaN(x) {
			bins[i] = missing
		}
	}
}

// search finds the first bound that is not below each value. It searches for four values at once, so that the processor
// need not wait for each load.
func (b *binning) search(bins *[blockRows]int32, values []float64) {
	var keys [blockRows]uint64
	for i, x := range values {
		keys[i] = sortKey(x)
	}
	bounds := b.bounds
	for i := 0; i < len(values); i += 4 {
		key := (*[4]uint64)(keys[i:])
		var at0, at1, at2, at3 uint64
		for step := uint64(len(bounds) / 2); step > 0; step /= 2 {
			at0 += step & below(bounds[at0+step-1], key[0])
			at1 += step & below(bounds[at1+step-1], key[1])
			at2 += step & below(bounds[at2+step-1], key[2])
			at3 += step & below(bounds[at3+step-1], key[3])
		}
		*(*[4]int32)(bins[i:]) = [4]int32{int32(at0), int32(at1), int32(at2), int32(at3)}
	}
}

// below returns all ones if a is less than b, and otherwise 0.
func below(a, b uint64) uint64 {
	_, borrow := bits.Sub64(a, b, 0)
	return -borrow
}
