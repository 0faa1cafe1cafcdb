package model

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// ALS is alternating least squares, the matrix factorisation of Hu, Koren and Volinsky, "Collaborative Filtering for
// Implicit Feedback Datasets" (2008). A watch has the confidence 1 + Alpha × its weight, and any other pair of a user
// and an item has 1.
type ALS struct {
	Factors, Sweeps int
	Alpha           float64
	Lambda          float64 // the regularisation; 0 derives it from the log
}

// minPreference is the lowest score that is not noise, on a scale where a watch is fitted to 1. Factors that Lambda
// shrinks never quite reach 0, and what remains of them is only their random starting value.
const minPreference = 1e-4

// lambdaFor returns a regularisation that suits the log. A factor shrinks to nothing unless its singular value is above
// Lambda / (1 + Alpha). The square root of the k-th item's number of watches estimates the k-th singular value. That
// estimate is never above the first singular value, so the model as a whole cannot vanish.
func (a ALS) lambdaFor(t *Trainer) float64 {
	const margin = 0.9
	watches := len(t.Audience(min(a.Factors, t.CountedItems) - 1))
	return margin * (1 + a.Alpha) * math.Sqrt(float64(watches))
}

// factors is a fitted ALS model: a row for each user, and a row for each counted item.
type factors struct{ users, items *mat.Dense }

// gradientSteps is how many conjugate gradient steps a row takes in each sweep, starting from its result in the sweep
// before. That costs a tenth of an exact solve, and converges to the same result over the sweeps.
const gradientSteps = 3

func (a ALS) fit(t *Trainer) factors {
	if a.Lambda == 0 {
		a.Lambda = a.lambdaFor(t)
	}
	return fitOnce(t, a, func() factors {
		f := factors{mat.NewDense(len(t.Users), a.Factors, nil), mat.NewDense(t.CountedItems, a.Factors, nil)}
		random := rand.New(rand.NewPCG(1, 1))
		for item := range t.CountedItems {
			for i := range a.Factors {
				f.items.Set(item, i, 0.01*random.NormFloat64())
			}
		}
		for sweep := range a.Sweeps {
			task := fmt.Sprintf("sweep %d of %d", sweep+1, a.Sweeps)
			a.improve(t, task+", users", f.users, f.items, t.itemsOf)
			a.improve(t, task+", items", f.items, f.users, t.usersOf)
		}
		return f
	})
}

// improve is half of a sweep. It moves each row x towards the solution of (FᵀF + Lambda × I + Σ c ffᵀ) x = Σ (1 + c) f,
// where F is the matrix fixed. The sums are over x's partners: the rows f of F that share a watch with x. c is Alpha times
// the weight of that watch.
func (a ALS) improve(t *Trainer, task string, rows, fixed *mat.Dense, partnersOf lines) {
	var gram mat.Dense
	gram.Mul(fixed.T(), fixed)
	// apply sets out to the equation's left side for x, minus pull times its right side.
	apply := func(out, x []float64, row int, pull float64) {
		for i := range out {
			out[i] = floats.Dot(gram.RawRowView(i), x) + a.Lambda*x[i]
		}
		partners, weights := partnersOf(row)
		for i, partner := range partners {
			if weight := weights.Relative(i); weight > 0 {
				f := fixed.RawRowView(int(partner))
				confidence := a.Alpha * weight
				floats.AddScaled(out, confidence*floats.Dot(f, x)-pull*(1+confidence), f)
			}
		}
	}
	t.InParallel(task, rows.RawMatrix().Rows, func() func(int) {
		gradient := make([]float64, a.Factors)
		direction := make([]float64, a.Factors)
		applied := make([]float64, a.Factors)
		return func(row int) {
			x := rows.RawRowView(row)
			apply(gradient, x, row, 1)
			copy(direction, gradient)
			size := floats.Dot(gradient, gradient)
			for step := 0; step < gradientSteps && size > 1e-200; step++ {
				apply(applied, direction, row, 0)
				length := size / floats.Dot(direction, applied)
				floats.AddScaled(x, -length, direction)
				floats.AddScaled(gradient, -length, applied)
				before := size
				size = floats.Dot(gradient, gradient)
				floats.AddScaledTo(direction, gradient, size/before, direction)
			}
		}
	})
}

// Vectors returns the ids and vectors of the items. It leaves out an item whose vector is only noise.
func (a ALS) Vectors(t *Trainer) (ids []string, vectors [][]float64) {
	f := a.fit(t)
	for item := range t.CountedItems {
		vector := f.items.RawRowView(item)
		prefers := func(user int32) bool { return floats.Dot(f.users.RawRowView(int(user)), vector) >= minPreference }
		if slices.ContainsFunc(t.Audience(item), prefers) {
			ids = append(ids, t.Items[item])
			vectors = append(vectors, vector)
		}
	}
	return ids, vectors
}

// Personal returns a list for each user, scored by the dot product of the user's vector and each item's vector.
func (a ALS) Personal(t *Trainer, keep int) [][]Scored {
	f := a.fit(t)
	// A dot product is at most the product of the two lengths, so a search that starts from the longest vector can stop
	// early.
	type length struct {
		item int
		norm float64
	}
	lengths := make([]length, t.CountedItems)
	for item := range lengths {
		lengths[item] = length{item, floats.Norm(f.items.RawRowView(item), 2)}
	}
	slices.SortStableFunc(lengths, func(a, b length) int { return cmp.Compare(b.norm, a.norm) })
	return t.userLists("ranking", keep, func() func(int, *topK) {
		return func(user int, best *topK) {
			best.ignoreBelow(minPreference)
			taste := f.users.RawRowView(user)
			strength := floats.Norm(taste, 2)
			for _, length := range lengths {
				if float32(strength*length.norm) < best.minScore {
					break
				}
				best.offer(length.item, floats.Dot(taste, f.items.RawRowView(length.item)))
			}
		}
	})
}
