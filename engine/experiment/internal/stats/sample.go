// Package stats compares the arms of an experiment, with the user as the unit.
// docs/experiment-statistics.md has the formulas, and the simulations that check them.
package stats

import "math"

// Observation is what one user did for one goal. Per is 1 for a goal that is not a ratio.
// Before and PerBefore are the same figures from before the user's first exposure, or 0 if there are none.
type Observation struct{ Value, Per, Before, PerBefore float64 }

// The places of an Observation's figures in a vector.
const (
	value = iota
	per
	before
	perBefore
	figures
)

// vector holds one number for each figure of an Observation.
type vector [figures]float64

// plus returns v + factor·other.
func (v vector) plus(factor float64, other vector) vector {
	for i := range v {
		v[i] += factor * other[i]
	}
	return v
}

// dot returns the sum of other's numbers, weighted by v. A weight of 0 leaves out even a number that has overflowed.
func (v vector) dot(other vector) float64 {
	sum := 0.0
	for i, weight := range v {
		if weight != 0 {
			sum += weight * other[i]
		}
	}
	return sum
}

// Sample summarises the users of one arm for one goal, in constant space. Its zero value is empty.
type Sample struct {
	users           int
	total, totalPer float64
	means           vector
	products        [figures]vector // sums of the products of deviations from the means
	lowest, highest float64         // of one user's Value / Per; NaN until a user has one
	largest, size   float64         // the highest absolute Value, and the sum of them all
}

// Add counts one more user. A figure that is NaN or infinite counts as 0.
func (s *Sample) Add(o Observation) {
	user := vector{o.Value, o.Per, o.Before, o.PerBefore}
	for i, figure := range user {
		if !finite(figure) {
			user[i] = 0
		}
	}
	ratio := user[value] / user[per]
	size := math.Abs(user[value])
	s.merge(&Sample{
		users: 1, total: user[value], totalPer: user[per], means: user,
		lowest: ratio, highest: ratio, largest: size, size: size,
	})
}

// merge adds the users of other, who must not be in s already.
func (s *Sample) merge(other *Sample) {
	if other.users == 0 {
		return
	}
	if s.users == 0 {
		*s = *other
		return
	}
	// Updating deviations, as Chan, Golub and LeVeque do, keeps the precision that sums of squares would lose.
	share := float64(other.users) / float64(s.users+other.users)
	weight := float64(s.users) * share
	gap := other.means.plus(-1, s.means)
	for i := range gap {
		for j := range gap {
			s.products[i][j] += other.products[i][j] + weight*gap[i]*gap[j]
		}
	}
	s.means = s.means.plus(share, gap)
	s.users += other.users
	s.total += other.total
	s.totalPer += other.totalPer
	s.size += other.size
	s.largest = max(s.largest, other.largest)
	if other.lowest < s.lowest || math.IsNaN(s.lowest) {
		s.lowest = other.lowest
	}
	if other.highest > s.highest || math.IsNaN(s.highest) {
		s.highest = other.highest
	}
}

// Mean returns the sum of Value over the sum of Per, with no CUPED adjustment. It is NaN if Per adds up to 0.
func (s *Sample) Mean() float64 {
	if s.totalPer == 0 {
		return math.NaN()
	}
	return s.total / s.totalPer
}

// effectiveUsers returns Kish's count of the users, which is lower the fewer of them account for most of Per.
// It is the number of users for a goal that is not a ratio.
func (s *Sample) effectiveUsers() float64 {
	users := float64(s.users)
	return users / (1 + s.products[per][per]/(users*s.means[per]*s.means[per]))
}

// linearised returns the weights that turn a user's figures into that user's pull on the mean.
// This is the delta method. For a goal that is not a ratio, the pull is Value - mean.
func (s *Sample) linearised() vector {
	return vector{value: 1 / s.means[per], per: -s.Mean() / s.means[per]}
}

// covariance returns the covariance, over the users, of two weighted sums of a user's figures.
func (s *Sample) covariance(a, b vector) float64 {
	var rows vector
	for i := range rows {
		rows[i] = b.dot(s.products[i])
	}
	return a.dot(rows) / float64(s.users-1)
}

// variance returns the variance, over the users, of a weighted sum of a user's figures.
// It is 0 if the terms cancel and leave only rounding error.
func (s *Sample) variance(weights vector) float64 {
	const roundingError = 1e-10
	terms := 0.0
	for i, weight := range weights {
		if weight != 0 {
			terms += weight * weight * s.products[i][i] / float64(s.users-1)
		}
	}
	variance := s.covariance(weights, weights)
	if variance < roundingError*terms {
		return 0
	}
	return variance
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
