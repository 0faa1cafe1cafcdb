package model

// Recency says which of a user's watches a personal list is made from, and how they are weighted.
type Recency struct {
	Count int     // how many of the latest watches to use
	Decay float64 // the weight of each watch relative to the next newer watch
}

// seeds yields the items of a user's latest watches, with their weights. It skips items whose number is not less than
// below. The watches of a tie share their total weight equally, even if Count ends inside the tie.
func (r Recency) seeds(t *Trainer, user, below int) weighted {
	watched := t.Watched(user)
	times := t.Times(user)
	return func(yield func(int, float64) bool) {
		var items []int
		weight := 1.0
		left := r.Count
		for end := len(watched); end > 0 && left > 0; {
			start := tieAt(times, end-1).start
			items = items[:0]
			for _, item := range watched[start:end] {
				if int(item) < below {
					items = append(items, int(item))
				}
			}
			total := 0.0
			for range min(len(items), left) {
				total += weight
				weight *= r.Decay
			}
			for _, item := range items {
				if !yield(item, total/float64(len(items))) {
					return
				}
			}
			left -= len(items)
			end = start
		}
	}
}
