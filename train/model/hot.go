package model

import (
	"math"
	"slices"
	"time"
)

// Hot returns every item that counts, hottest first. A watch at the end of the log, or after it, counts 1, and
// half as much for each half-life before that.
func Hot(t *Trainer, halfLife time.Duration) []Scored {
	heat := make([]float64, t.CountedItems)
	for user := range t.Users {
		items, times := t.Counted(user)
		for i, item := range items {
			if halfLife == Unbounded {
				heat[item]++
			} else {
				heat[item] += math.Exp2(float64(min(times[i]-t.End, 0)) / float64(halfLife.Milliseconds()))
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
