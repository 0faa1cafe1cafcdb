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

// ALS is the factorisation of Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback
// Datasets" (2008): a watch has the confidence 1 + Alpha, and any other pair 1.
type ALS struct {
	Factors, Sweeps int
	Alpha           float64
	Lambda          float64 // 0 to have it follow the log
}

// faintestPreference is the least score that means anything, where a watch is fitted to 1. The factors
// that Lambda shrinks never reach 0, and what is left of them is their random start.
const faintestPreference = 1e-4

// lambdaFor returns a regularisation that suits the log. A factor shrinks to nothing unless its singular
// value is above Lambda / (1 + Alpha). The root of the k-th item's watches stands in for the k-th singular
// value. It is never above the first, so the model as a whole cannot vanish.
func (a ALS) lambdaFor(t *Trainer) float64 {
	const margin = 0.9
	watches := len(t.Audience(min(a.Factors, t.CountedItems) - 1))
	return margin * (1 + a.Alpha) * math.Sqrt(float64(watches))
}

type factors struct{ users, items *mat.Dense }

// Each row takes this many steps of conjugate gradients from where the last sweep left it. That costs
// a tenth of an exact solve, and comes to the same place over the sweeps.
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
			a.improve(t, task+", users", f.users, f.items, t.countedItems)
			a.improve(t, task+", items", f.items, f.users, t.Audience)
		}
		return f
	})
}

// improve moves each row x towards the solution of (FᵀF + Lambda × I + Alpha × Σ ffᵀ) x = (1 + Alpha) × Σ f,
// where F is fixed, and the sums are over the rows f that it shares a watch with.
func (a ALS) improve(t *Trainer, task string, rows, fixed *mat.Dense, partners func(row int) []int32) {
	var gram mat.Dense
	gram.Mul(fixed.T(), fixed)
	// apply sets out to the left side for x, less pull times the right side.
	apply := func(out, x []float64, row int, pull float64) {
		for i := range out {
			out[i] = floats.Dot(gram.RawRowView(i), x) + a.Lambda*x[i]
		}
		for _, partner := range partners(row) {
			f := fixed.RawRowView(int(partner))
			floats.AddScaled(out, a.Alpha*floats.Dot(f, x)-pull*(1+a.Alpha), f)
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
			for step, size := 0, floats.Dot(gradient, gradient); step < gradientSteps && size > 1e-200; step++ {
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

// Vectors returns the ids of the items that the model has learnt anything of, and their vectors.
func (a ALS) Vectors(t *Trainer) (ids []string, vectors [][]float64) {
	f := a.fit(t)
	for item := range t.CountedItems {
		vector := f.items.RawRowView(item)
		prefers := func(user int32) bool { return floats.Dot(f.users.RawRowView(int(user)), vector) >= faintestPreference }
		if slices.ContainsFunc(t.Audience(item), prefers) {
			ids = append(ids, t.Items[item])
			vectors = append(vectors, vector)
		}
	}
	return ids, vectors
}

// Personal returns a list for each user, by the product of their vector and each item's.
func (a ALS) Personal(t *Trainer, keep int) [][]Scored {
	f := a.fit(t)
	// No product is above that of the lengths, so a search that goes from the longest vector down can stop early.
	type length struct {
		item int
		of   float64
	}
	lengths := make([]length, t.CountedItems)
	for item := range lengths {
		lengths[item] = length{item, floats.Norm(f.items.RawRowView(item), 2)}
	}
	slices.SortStableFunc(lengths, func(a, b length) int { return cmp.Compare(b.of, a.of) })
	return t.userLists("ranking", keep, func() func(int, *top) {
		return func(user int, best *top) {
			best.ignoreBelow(faintestPreference)
			taste := f.users.RawRowView(user)
			strength := floats.Norm(taste, 2)
			for _, length := range lengths {
				if float32(strength*length.of) < best.least {
					break
				}
				best.offer(length.item, floats.Dot(taste, f.items.RawRowView(length.item)))
			}
		}
	})
}
