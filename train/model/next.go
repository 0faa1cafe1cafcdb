package model

import (
	"math"
	"slices"
	"time"
)

// Next scores the items that users watched after an item. The Ahead watches that follow each watch of the item count,
// each Decay times as much as the watch before. The sums are divided by the item's number of watches + Shrink.
// With weights, a pair of watches counts the product of their weights, and the item's watches count their own.
type Next struct {
	Window        time.Duration // only watches within this time of the end of the log count
	Ahead         int
	Decay, Shrink float64
	// Backward runs time the other way, and so scores the items that users watched before an item.
	Backward bool
}

// run is a user's watches in the window, in the direction that is counted.
type run struct {
	items []int32
	times []int64 // ascending, and so negated in a backward run
	// origin is the position of the run's first watch among the user's counted watches, and step leads to the next.
	origin, step int
}

func (n Next) runOf(t *Trainer, user int) run {
	items, times := t.Counted(user)
	first, _ := slices.BinarySearch(times, t.since(n.Window))
	if !n.Backward {
		return run{items[first:], times[first:], first, 1}
	}
	r := run{slices.Clone(items[first:]), slices.Clone(times[first:]), len(items) - 1, -1}
	slices.Reverse(r.items)
	slices.Reverse(r.times)
	for i := range r.times {
		r.times[i] = -r.times[i]
	}
	return r
}

// Similar returns, for each item, the items that were most often watched after it.
func (n Next) Similar(t *Trainer, keep int) [][]Scored {
	type place struct{ user, at int32 }
	places := make([][]place, len(t.Items))
	runs := make([]run, len(t.Users))
	for user := range runs {
		runs[user] = n.runOf(t, user)
		for at, item := range runs[user].items {
			places[item] = append(places[item], place{int32(user), int32(at)})
		}
	}
	weights := newFollowerWeights(n.Ahead, n.Decay)
	return t.itemLists("counting", keep, func() func(int, *topK) {
		followers := newTally(len(t.Items))
		return func(item int, best *topK) {
			watches := 0.0
			for _, p := range places[item] {
				r := &runs[p.user]
				logged := t.CountedWeights(int(p.user))
				own := logged.Relative(r.origin + r.step*int(p.at))
				watches += own
				weights.share(r.times, int(p.at), func(position int, amount float64) {
					followers.add(r.items[position], amount*own*logged.Relative(r.origin+r.step*position))
				})
			}
			for other, sum := range followers.drain {
				best.offer(other, sum/(watches+n.Shrink))
			}
		}
	})
}

// followerWeights divides the weight of one watch among its followers, which are the user's later watches.
type followerWeights struct {
	ahead int
	// tails[i] is the sum of the weights of the followers from the i-th on, and tailSums[i] is the sum of
	// tails[i:]. They are summed from the small end, so that their differences keep their precision.
	tails, tailSums []float64
	// sample is the most watches of one tie that receive the tie's weight. It bounds the cost of a large tie.
	sample int
}

func newFollowerWeights(ahead int, decay float64) followerWeights {
	w := followerWeights{
		ahead:    ahead,
		tails:    make([]float64, ahead+1),
		tailSums: make([]float64, ahead+1),
		sample:   2 * max(ahead, 32),
	}
	for i := ahead - 1; i >= 0; i-- {
		w.tails[i] = w.tails[i+1] + math.Pow(decay, float64(i))
		w.tailSums[i] = w.tailSums[i+1] + w.tails[i]
	}
	return w
}

// from returns the total weight that a watch in the tie own gives to the watches from position on. position must be
// past that tie. The result is the mean over all the places that the watch could have in its tie.
func (w followerWeights) from(position int, own tie) float64 {
	nearest := min(position-own.end, w.ahead)
	farthest := min(position-own.start, w.ahead)
	return (w.tailSums[nearest] - w.tailSums[farthest]) / float64(own.len())
}

// share calls give with the weight that the watch at position gives to each of the same user's other watches.
func (w followerWeights) share(times []int64, position int, give func(position int, amount float64)) {
	own := tieAt(times, position)
	if own.len() > 1 {
		// The sample lies on both sides of the watch, so that two watches of a tie give each other the same weight.
		count := min(own.len()-1, w.sample)
		share := (w.tails[0] - w.from(own.end, own)) / float64(count)
		giveAround(give, own, position-own.start+1, count-count/2, share)
		giveAround(give, own, position-own.start+own.len()-count/2, count/2, share)
	}
	for start := own.end; start < min(len(times), own.end+w.ahead); {
		later := tieAt(times, start)
		count := min(later.len(), w.sample)
		share := (w.from(later.start, own) - w.from(later.end, own)) / float64(count)
		giveAround(give, later, position*count, count, share)
		start = later.end
	}
}

// giveAround gives amount to count consecutive watches of a tie. It starts at the index first, and wraps around.
func giveAround(give func(position int, amount float64), ring tie, first, count int, amount float64) {
	for i := range count {
		give(ring.start+(first+i)%ring.len(), amount)
	}
}
