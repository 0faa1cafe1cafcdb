package model

// Recency says which of a user's watches a personal list is made from, and how they are weighted.
type Recency struct {
	Count int     // how many of the latest watches to use
	Decay float64 // the weight of each watch relative to the next newer watch
}

// seeds yields the items of a user's latest watches, with their weights. It skips items whose number is not less than
// below. The watches of a tie share their total weight equally, even if Count ends inside the tie. Each
// share is then multiplied by the watch's own weight in the log.
func (r Recency) seeds(t *Trainer, user, below int) weighted {
	watched := t.Watched(user)
	times := t.Times(user)
	own := t.WatchedWeights(user)
	return func(yield func(int, float64) bool) {
		var positions []int
		weight := 1.0
		left := r.Count
		for end := len(watched); end > 0 && left > 0; {
			start := tieAt(times, end-1).start
			positions = positions[:0]
			for i := start; i < end; i++ {
				if int(watched[i]) < below {
					positions = append(positions, i)
				}
			}
			total := 0.0
			for range min(len(positions), left) {
				total += weight
				weight *= r.Decay
			}
			for _, i := range positions {
				if !yield(int(watched[i]), own.Relative(i)*total/float64(len(positions))) {
					return
				}
			}
			left -= len(positions)
			end = start
		}
	}
}
