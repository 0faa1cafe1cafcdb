package boost

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/recod/recod/models/trees"
)

const (
	binCount   = 256
	missingBin = binCount - 1
	// binSample is about how many examples the bins are chosen from.
	binSample = 200_000
)

// binning puts each value of one feature in a bin.
type binning struct {
	// bounds, for a number, has the largest value of each bin.
	bounds []float64
	// categories, for a category, has the category of each bin, and binOf has the reverse. Rarer categories count as missing.
	categories []int32
	binOf      map[int32]byte
}

func newBinnings(features []trees.Feature, pages []Page) []binning {
	rows := 0
	for _, p := range pages {
		rows += len(p.Labels)
	}
	stride := rows/binSample + 1
	all := make([]binning, len(features))
	inParallel(len(features), func(feature int) {
		var values []float32
		for i := 0; i < len(pages); i += stride { // Whole pages, since a page's first items are unlike its last.
			for at := feature; at < len(pages[i].Values); at += len(features) {
				if x := pages[i].Values[at]; !math.IsNaN(float64(x)) {
					values = append(values, x)
				}
			}
		}
		if features[feature].Categorical {
			all[feature] = binCategories(values)
		} else {
			all[feature] = binNumbers(values)
		}
	})
	return all
}

// binNumbers makes bins that have about the same number of values. If there are few distinct values, each gets a bin.
func binNumbers(values []float32) (b binning) {
	slices.Sort(values)
	distinctLeft := len(slices.Compact(slices.Clone(values)))
	start := 0 // of the current bin
	for i := 1; i < len(values); i++ {
		if values[i] == values[i-1] {
			continue
		}
		distinctLeft--
		binsLeft := missingBin - len(b.bounds)
		fairSize := (len(values) - start) / binsLeft
		nextIsCommon := i+fairSize < len(values) && values[i+fairSize] == values[i]
		if binsLeft > 1 && (i-start >= fairSize || nextIsCommon || distinctLeft < binsLeft) {
			b.bounds = append(b.bounds, (float64(values[i-1])+float64(values[i]))/2)
			start = i
		}
	}
	b.bounds = append(b.bounds, math.Inf(1)) // A split here parts the missing values from all others.
	return b
}

// binCategories gives a bin to each of the commonest categories.
func binCategories(values []float32) binning {
	counts := map[int32]int{}
	for _, x := range values {
		counts[int32(x)]++
	}
	commonest := slices.SortedFunc(maps.Keys(counts), func(a, b int32) int { return cmp.Or(counts[b]-counts[a], int(a-b)) })
	b := binning{categories: commonest[:min(len(commonest), missingBin)], binOf: map[int32]byte{}}
	for bin, category := range b.categories {
		b.binOf[category] = byte(bin)
	}
	return b
}

func (b *binning) isCategorical() bool { return b.binOf != nil }

func (b *binning) bin(x float32) byte {
	if math.IsNaN(float64(x)) {
		return missingBin
	}
	if !b.isCategorical() {
		bin, _ := slices.BinarySearch(b.bounds, float64(x))
		return byte(bin)
	}
	if bin, isCommon := b.binOf[int32(x)]; isCommon {
		return bin
	}
	return missingBin
}
