package stats

import "gonum.org/v1/gonum/stat/distuv"

// minExpected is the fewest users that each arm must expect for the chi-squared test to hold.
const minExpected = 5

// SampleRatioP returns the p-value of the arms' numbers of users, if users are assigned in the given shares.
// There is one share for each arm, and the shares need not add up to 1. An arm with a share of 0 must have no users.
func SampleRatioP(users []int, shares []float64) float64 {
	var total, totalShare, arms float64
	for i, share := range shares {
		if share > 0 {
			total += float64(users[i])
			totalShare += share
			arms++
		} else if users[i] > 0 {
			return 0
		}
	}
	if total == 0 || arms < 2 {
		return 1
	}
	chiSquared, exact, sparse := 0.0, 1.0, false
	for i, share := range shares {
		if share > 0 {
			got, expected := float64(users[i]), total*share/totalShare
			chiSquared += (got - expected) * (got - expected) / expected
			exact = min(exact, arms*binomialTail(got, total, share/totalShare))
			sparse = sparse || expected < minExpected
		}
	}
	if sparse {
		// The chi-squared test would raise an alarm whenever an arm of 1% got one of the first few users.
		return exact
	}
	return distuv.ChiSquared{K: arms - 1}.Survival(chiSquared)
}

// binomialTail returns twice the chance of a count as far out as got, on its side.
func binomialTail(got, total, chance float64) float64 {
	atMost := distuv.Binomial{N: total, P: chance}.CDF(got)
	atLeast := distuv.Binomial{N: total, P: 1 - chance}.CDF(total - got)
	return 2 * min(atMost, atLeast)
}
