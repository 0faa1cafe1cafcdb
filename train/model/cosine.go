package model

import "math"

// Cosine scores a pair of items as both / (sqrt(a × b) + Shrink). a and b are how many users watched each item, and
// both is how many users watched the two. With weights, each user adds the product of the two weights in place of 1.
type Cosine struct {
	Shrink     float64
	Neighbours int // how many similar items to keep for each item
}

// Similar returns each item's neighbours.
func (c Cosine) Similar(t *Trainer) [][]Scored {
	return fitOnce(t, c, func() [][]Scored {
		norms := make([]float64, len(t.Items))
		for item := range norms {
			norms[item] = math.Sqrt(t.squaredNorm(item))
		}
		return t.itemLists("comparing items", c.Neighbours, func() func(int, *topK) {
			shared := newTally(len(t.Items))
			return func(item int, best *topK) {
				users, own := t.usersOf(item)
				for u, user := range users {
					weight := own.Relative(u)
					others, weights := t.itemsOf(int(user))
					for i, other := range others {
						shared.add(other, weight*weights.Relative(i))
					}
				}
				for other, both := range shared.drain {
					best.offer(other, both/(norms[item]*norms[other]+c.Shrink))
				}
			}
		})
	})
}

// Personal returns a list for each user: the weighted sum of the neighbours of the user's latest watches.
func (c Cosine) Personal(t *Trainer, from Recency, keep int) [][]Scored {
	similar := c.Similar(t)
	return t.userLists("ranking", keep, func() func(int, *topK) {
		sums := newTally(len(t.Items))
		return func(user int, best *topK) {
			for item, weight := range from.seeds(t, user, t.CountedItems) {
				for _, neighbour := range similar[item] {
					sums.add(neighbour.Item, weight*float64(neighbour.Score))
				}
			}
			for item, sum := range sums.drain {
				best.offer(item, sum)
			}
		}
	})
}
