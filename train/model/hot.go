package model

import (
	"math"
	"slices"
	"time"
)

// Hot returns every counted item, hottest first. A watch at or after the end of the log counts its weight. An earlier
// watch counts half as much for each half-life of its age.
func Hot(t *Trainer, halfLife time.Duration) []Scored {
	heat := make([]float64, t.CountedItems)
	hasWeight := make([]bool, t.CountedItems)
	for user := range t.Users {
		items, times := t.Counted(user)
		weights := t.CountedWeights(user)
		for i, item := range items {
			weight := weights.Given(i)
			hasWeight[item] = hasWeight[item] || weight > 0
			if halfLife != Unbounded {
				weight *= math.Exp2(float64(min(times[i]-t.End, 0)) / float64(halfLife.Milliseconds()))
			}
			heat[item] += weight
		}
	}
	// Items whose heat is too small for a float32 all get this score. They tie, and so are ordered by their number of
	// watches.
	const coldest = 1e-30
	all := make([]Scored, 0, len(heat))
	for item, x := range heat {
		if hasWeight[item] {
			all = append(all, Scored{int32(item), float32(max(x, coldest))})
		}
	}
	slices.SortFunc(all, bestFirst)
	return all
}
