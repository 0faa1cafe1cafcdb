package stats

// cupedWeights returns the weights of Before and PerBefore that best predict a user's pull on the mean, by least squares.
// The sample holds both arms, so the weights do not depend on who is in which.
func cupedWeights(both *Sample) vector {
	pull := both.linearised()
	var weights vector
	var used []vector
	for _, covariate := range []vector{{before: 1}, {perBefore: 1}} {
		// Only the part that the earlier covariate does not predict is new.
		for _, earlier := range used {
			covariate = covariate.plus(-both.covariance(covariate, earlier)/both.variance(earlier), earlier)
		}
		variance := both.variance(covariate)
		slope := both.covariance(pull, covariate) / variance
		if !finite(slope) || !finite(variance) {
			continue // The covariate is constant, repeats the earlier one, or has overflowed.
		}
		weights = weights.plus(slope, covariate)
		used = append(used, covariate)
	}
	return weights
}
