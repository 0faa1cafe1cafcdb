package model

import (
	"math"
	"slices"
	"time"
)

// Hot returns every item, hottest first. A watch at the end of the log counts 1, and
// half as much for each half-life before that.
func Hot(t *Trainer, halfLife time.Duration) []Scored {
	heat := make([]float64, len(t.Items))
	for user := range t.Users {
		for i, item := range t.Watched(user) {
			if halfLife == Unbounded {
				heat[item]++
			} else {
				heat[item] += math.Exp2(float64(t.Times(user)[i]-t.End) / float64(halfLife.Milliseconds()))
			}
		}
	}
	// Items that have faded beyond what a score can hold tie, and so go by their plain counts.
	const coldest = 1e-30
	all := make([]Scored, len(heat))
	for item, x := range heat {
		all[item] = Scored{int32(item), float32(max(x, coldest))}
	}
	slices.SortFunc(all, bestFirst)
	return all
}
