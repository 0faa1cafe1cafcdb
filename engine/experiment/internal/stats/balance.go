package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// SameRateP returns the p-value of Pearson's test that each arm has the same rate of something. did has how many of each arm's
// users did it. An arm that is too small for the test is left out.
func SameRateP(did, users []int) float64 {
	var allDid, all float64
	for arm := range users {
		allDid += float64(did[arm])
		all += float64(users[arm])
	}
	rate := allDid / all
	var chiSquared, arms float64
	for arm := range users {
		n := float64(users[arm])
		if n*min(rate, 1-rate) >= minExpected {
			gap := float64(did[arm]) - n*rate
			chiSquared += gap * gap / (n * rate * (1 - rate))
			arms++
		}
	}
	if arms < 2 {
		return 1
	}
	return distuv.ChiSquared{K: arms - 1}.Survival(chiSquared)
}

// LatenessP returns the two-sided p-value of the Mann-Whitney test that an arm's users came neither sooner nor later than the
// others. places is the sum of their places in the order of arrival, which count from 1.
func LatenessP(places float64, users, others int) float64 {
	if min(users, others) < minUsers {
		return 1
	}
	n, m := float64(users), float64(others)
	z := (places - n*(n+m+1)/2) / math.Sqrt(n*m*(n+m+1)/12)
	return 2 * distuv.UnitNormal.Survival(math.Abs(z))
}
