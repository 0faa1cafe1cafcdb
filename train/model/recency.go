package model

// Recency says which of a user's watches their list is made from.
type Recency struct {
	Count int     // of the latest
	Decay float64 // the weight of each against the one after it
}

// seeds yields the items of a user's latest watches below a number, with their weights. The watches
// of a tie share their weights equally, even where Count ends among them.
func (r Recency) seeds(t *Trainer, user, below int) weighted {
	watched := t.Watched(user)
	times := t.Times(user)
	return func(yield func(int, float64) bool) {
		var items []int
		weight, left := 1.0, r.Count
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
