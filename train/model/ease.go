package model

import (
	"iter"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// EASE is the linear model of Steck, "Embarrassingly Shallow Autoencoders for Sparse Data" (2019). With X
// the weights of the users' watches and P the inverse of XᵀX + Lambda × I, a watch of i gives j the score -P[i,j] / P[j,j].
//
// The model is exact for a log with at most Size items, or at most Size users. Otherwise it covers only
// the Size most watched items.
type EASE struct {
	Lambda float64
	Size   int
}

// minScore returns the lowest score that is not just rounding error. A large Lambda makes all scores small, and their
// rounding errors too.
func (e EASE) minScore() float64 { return 1e-7 / max(e.Lambda, 1) }

// precision is EASE's matrix P. It covers the items numbered below len(diagonal).
type precision struct {
	diagonal []float64
	// newProduct returns a function that multiplies P by a vector of weighted items. Each such function reuses its own
	// buffer for the result, so every worker needs its own.
	newProduct func() func(seeds weighted) []float64
	dense      *mat.Dense // P itself; nil for a model from byUsers, which never forms P
}

// weighted yields items, each with a weight.
type weighted = iter.Seq2[int, float64]

func (e EASE) fit(t *Trainer) *precision {
	return fitOnce(t, e, func() *precision {
		if len(t.Users) <= e.Size && len(t.Users) < t.CountedItems {
			return e.byUsers(t)
		}
		return e.byItems(t, min(t.CountedItems, e.Size))
	})
}

// addGramRow adds to row the products of one line of the matrix of watches with each of the first len(row) lines like it.
// own gives the lines of that kind, and across gives the lines that cross them.
func addGramRow(row []float64, line int, own, across lines) {
	crossing, ownWeights := own(line)
	for c, cross := range crossing {
		weight := ownWeights.Relative(c)
		others, weights := across(int(cross))
		for i, other := range others {
			if int(other) < len(row) {
				row[other] += weight * weights.Relative(i)
			}
		}
	}
}

// addShared adds to row[j], for each item j, the weighted number of users who watched both j and the given item.
func (t *Trainer) addShared(item int, row []float64) { addGramRow(row, item, t.usersOf, t.itemsOf) }

// byItems computes P directly, for the n most watched items.
func (e EASE) byItems(t *Trainer, n int) *precision {
	p := &precision{diagonal: make([]float64, n), dense: t.ridgeInverse(n, e.Lambda, t.addShared)}
	for i := range n {
		p.diagonal[i] = p.dense.At(i, i)
	}
	p.newProduct = func() func(weighted) []float64 {
		product := make([]float64, n)
		return func(seeds weighted) []float64 {
			clear(product)
			for item, weight := range seeds {
				floats.AddScaled(product, weight, p.dense.RawRowView(item))
			}
			return product
		}
	}
	return p
}

// byUsers inverts the smaller matrix K = XXᵀ + Lambda × I. By Woodbury's identity, P = (I - XᵀK⁻¹X) / Lambda.
func (e EASE) byUsers(t *Trainer) *precision {
	inverse := t.ridgeInverse(len(t.Users), e.Lambda, func(user int, row []float64) { addGramRow(row, user, t.itemsOf, t.usersOf) })
	// dot multiplies an item's column of X by a vector of users.
	dot := func(item int, byUser []float64) (sum float64) {
		users, weights := t.usersOf(item)
		for u, user := range users {
			sum += weights.Relative(u) * byUser[user]
		}
		return sum
	}
	p := &precision{diagonal: make([]float64, t.CountedItems)}
	t.InParallel("weighing items", t.CountedItems, func() func(int) {
		return func(item int) {
			explained := 0.0
			users, weights := t.usersOf(item)
			for u, user := range users {
				explained += weights.Relative(u) * dot(item, inverse.RawRowView(int(user)))
			}
			p.diagonal[item] = (1 - explained) / e.Lambda
		}
	})
	p.newProduct = func() func(weighted) []float64 {
		product := make([]float64, t.CountedItems)
		users := newTally(len(t.Users))
		solved := make([]float64, len(t.Users))
		return func(seeds weighted) []float64 {
			clear(product)
			clear(solved)
			for item, weight := range seeds {
				product[item] = weight
				audience, weights := t.usersOf(item)
				for u, user := range audience {
					users.add(user, weight*weights.Relative(u))
				}
			}
			for user, weight := range users.drain {
				floats.AddScaled(solved, weight, inverse.RawRowView(user))
			}
			for item := range product {
				product[item] = (product[item] - dot(item, solved)) / e.Lambda
			}
			return product
		}
	}
	return p
}

// offer turns a product of P into a score for each item, and offers the scores to best. The score of a seed is
// meaningless, so best must exclude the seeds.
func (e EASE) offer(p *precision, product []float64, best *topK) {
	best.ignoreBelow(e.minScore())
	for item, x := range product {
		best.offer(item, -x/p.diagonal[item])
	}
}

// Personal returns a list for each user, from the user's latest watches of the items that the model covers.
func (e EASE) Personal(t *Trainer, from Recency, keep int) [][]Scored {
	p := e.fit(t)
	return t.userLists("ranking", keep, func() func(int, *topK) {
		multiply := p.newProduct()
		return func(user int, best *topK) { e.offer(p, multiply(from.seeds(t, user, len(p.diagonal))), best) }
	})
}

// Similar returns, for each item, the items that a watch of it scores highest. An item outside the model gets the list
// that it would have if it alone were added to the model.
func (e EASE) Similar(t *Trainer, keep int) [][]Scored {
	p := e.fit(t)
	all := t.lists("ranking", len(p.diagonal), keep, func() func(int, *topK) {
		multiply := p.newProduct()
		return func(item int, best *topK) {
			best.exclude(int32(item))
			e.offer(p, multiply(func(yield func(int, float64) bool) { yield(item, 1) }), best)
		}
	})
	uncounted := make([][]Scored, len(t.Items)-t.CountedItems)
	return slices.Concat(all, e.similarOutsideModel(t, p, keep), uncounted)
}

// similarOutsideModel returns the lists of the counted items that P does not cover. It extends P by one such item at a
// time. With c the users that the item shares with each item in the model, w = Pc, and s = the item's watches + Lambda
// - c·w, the item gives j the score w[j] / (s × P[j,j] + w[j]²).
func (e EASE) similarOutsideModel(t *Trainer, p *precision, keep int) [][]Scored {
	const batch = 64 // P is read from memory once for each batch of items
	n := len(p.diagonal)
	lists := make([][]Scored, t.CountedItems-n)
	t.InParallel("ranking for rare items", (len(lists)+batch-1)/batch, func() func(int) {
		shared := mat.NewDense(batch, n, nil)
		products := mat.NewDense(batch, n, nil)
		best := newTopK(n, keep)
		return func(number int) {
			lists := lists[number*batch : min((number+1)*batch, len(lists))]
			first := n + number*batch
			shared.Zero()
			for i := range lists {
				t.addShared(first+i, shared.RawRowView(i))
			}
			blas64.Gemm(blas.NoTrans, blas.NoTrans, 1, shared.RawMatrix(), p.dense.RawMatrix(), 0, products.RawMatrix())
			for i := range lists {
				w := products.RawRowView(i)
				s := t.squaredNorm(first+i) + e.Lambda - floats.Dot(shared.RawRowView(i), w)
				best.ignoreBelow(e.minScore())
				for j := range w {
					best.offer(j, w[j]/(s*p.diagonal[j]+w[j]*w[j]))
				}
				lists[i] = best.take()
			}
		}
	})
	return lists
}
