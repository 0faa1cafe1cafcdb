package model

import (
	"math"
	"slices"
	"time"
)

// Hot returns every counted item, hottest first. A watch at or after the end of the log counts 1. An earlier watch
// counts half as much for each half-life of its age.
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
	// Items whose heat is too small for a float32 all get this score. They tie, and so are ordered by their number of
	// watches.
	const coldest = 1e-30
	all := make([]Scored, len(heat))
	for item, x := range heat {
		all[item] = Scored{int32(item), float32(max(x, coldest))}
	}
	slices.SortFunc(all, bestFirst)
	return all
}
