package stats

import "math"

// estimate is one arm's mean after the CUPED adjustment, with what is known of its error.
type estimate struct {
	users    float64
	mean     float64
	variance float64 // of one user, as the arm itself shows it

	// A small arm has often met none of the rare users who make most of the variance. Its mean and its variance are then
	// both too low, and a t-test is sure of a difference that is not there. So the margins use these figures instead.
	safeVariance         float64 // no less than it would be if the arms were alike
	growthUp, growthDown float64 // what the variance gains for each unit that the true mean is higher, or lower
}

// estimateArm estimates the mean of arm, which is part of both. cuped holds the weights of the covariates.
func estimateArm(arm, both *Sample, cuped vector) estimate {
	own, pooled := arm.residualVariance(cuped), both.residualVariance(cuped)
	return estimate{
		users:        float64(arm.users),
		mean:         arm.Mean() - cuped.dot(arm.means.plus(-1, both.means)),
		variance:     own,
		safeVariance: max(own, pooled),
		// As with a count of rare events, the variance is taken to be in proportion to the mean's distance from its bound.
		growthUp:   pooled / math.Abs(both.Mean()-both.lowest),
		growthDown: pooled / math.Abs(both.highest-both.Mean()),
	}
}

// residualVariance returns the variance of a user's pull on the mean, less the part that CUPED predicts.
func (s *Sample) residualVariance(cuped vector) float64 {
	return s.variance(s.linearised().plus(-1, cuped))
}

// margins returns how far the true mean may be below and above the estimate, at z standard errors.
func (e estimate) margins(z float64) (below, above float64) {
	// As in Wilson's interval, the error is that at the end of the margin: margin² = z²·(variance + growth·margin) / users.
	scale := z * z / e.users
	margin := func(growth float64) float64 {
		half := scale * growth / 2
		return half + math.Sqrt(half*half+scale*e.safeVariance)
	}
	return margin(e.growthDown), margin(e.growthUp)
}

// squaredError returns the variance of the mean, as the arm itself shows it.
func (e estimate) squaredError() float64 { return e.variance / e.users }
