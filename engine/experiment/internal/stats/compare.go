package stats

import "math"

const (
	// falseAlarmRate is the chance that any interval of a goal ever misses the truth, over all arms and all looks.
	falseAlarmRate = 0.05
	// minUsers is the fewest effective users that each arm needs for an interval.
	minUsers = 30
)

// Verdict says how an arm's mean compares with the control's. Higher is better.
type Verdict string

// The verdicts, as reports spell them.
const (
	Better    Verdict = "better"
	Worse     Verdict = "worse"
	Undecided Verdict = "undecided"
)

// Comparison is how one arm differs from the control on one goal. A figure that is undefined is NaN.
type Comparison struct {
	// Difference is the arm's mean less the control's, adjusted by CUPED. Low and High are a 95% interval that is
	// valid however often one looks, and is corrected for the number of arms. They are infinite while an arm has too few
	// users, or the users do not differ.
	Difference, Low, High float64
	// Lift is Difference as a share of the control's mean, which must be positive. Its interval excludes 0 exactly when
	// that of Difference does. LiftLow and LiftHigh are NaN while the control's mean cannot be told from 0.
	Lift, LiftLow, LiftHigh float64
	// P is the two-sided p-value of Welch's test of Difference. It is valid for one look only.
	P float64
	// Verdict follows from Low and High.
	Verdict Verdict
	// MoreUsers is roughly how many more users the two arms need together for a decision, if Difference stays as it is.
	// It is 0 if there is a decision, and -1 if there is no telling.
	MoreUsers int
	// VarianceRemoved is the share of the variance of Difference that CUPED removed.
	VarianceRemoved float64
}

// Compare compares an arm with the control. comparisons is the number of arms that are compared with that control.
func Compare(control, arm *Sample, comparisons int) Comparison {
	nan := math.NaN()
	c := Comparison{
		Low: math.Inf(-1), High: math.Inf(1), Lift: nan, LiftLow: nan, LiftHigh: nan,
		Verdict: Undecided, MoreUsers: -1,
	}
	both := *control
	both.merge(arm)
	alpha := alphaOf(comparisons)
	p := pairOf(control, arm, &both, vector{}, alpha)
	enough := control.effectiveUsers() >= minUsers && arm.effectiveUsers() >= minUsers
	if enough {
		adjusted := pairOf(control, arm, &both, cupedWeights(&both), alpha)
		removed := 1 - adjusted.safeSquaredError()/p.safeSquaredError()
		if removed > 0 && removed < 1 {
			p, c.VarianceRemoved = adjusted, removed
		}
	}
	c.Difference = p.difference()
	c.P = p.welch()
	if control.Mean() > 0 && p.control.mean > 0 {
		c.Lift = c.Difference / p.control.mean
	}
	low, high := p.interval()
	if !enough || !finite(high-low) || p.safeSquaredError() == 0 {
		return c
	}

	c.Low, c.High = low, high
	if finite(c.Lift) {
		c.LiftLow, c.LiftHigh = p.liftInterval()
	}
	if both.lowest >= 0 {
		c.LiftLow = max(c.LiftLow, min(c.Lift, -1)) // An arm cannot lose more than everything.
	}
	c.Verdict = p.verdict()
	c.MoreUsers = p.moreUsers()
	return c
}

// alphaOf returns one comparison's share of falseAlarmRate. This is Bonferroni's correction.
func alphaOf(comparisons int) float64 { return falseAlarmRate / float64(max(comparisons, 1)) }
