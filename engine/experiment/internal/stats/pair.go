package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// mixtureUsers sets where the intervals are tightest: at 16 times as many users in each of two equal arms.
	// It is a constant because tuning it to the data would void the guarantee.
	mixtureUsers = 100
	// maxMoreUsers is the largest forecast that is worth reporting.
	maxMoreUsers = 1e9
)

// pair holds the estimates of the control and of one other arm.
type pair struct {
	control, arm estimate
	// sharedError is the variance that CUPED leaves in both means alike. It cancels in the difference, but not in the lift.
	sharedError  float64
	largestShare float64 // the largest user's share of the total
	alpha        float64 // this pair's share of falseAlarmRate
}

func pairOf(control, arm, both *Sample, cuped vector, alpha float64) pair {
	return pair{
		control:      estimateArm(control, both, cuped),
		arm:          estimateArm(arm, both, cuped),
		sharedError:  both.variance(cuped) / float64(both.users),
		largestShare: both.largest / both.size,
		alpha:        alpha,
	}
}

func (p pair) difference() float64 { return p.arm.mean - p.control.mean }

func (p pair) safeSquaredError() float64 {
	return p.control.safeVariance/p.control.users + p.arm.safeVariance/p.arm.users
}

// welch returns the two-sided p-value of Welch's t-test.
func (p pair) welch() float64 {
	squaredError := p.control.squaredError() + p.arm.squaredError()
	controlShare := p.control.squaredError() / squaredError
	armShare := 1 - controlShare
	freedom := 1 / (controlShare*controlShare/(p.control.users-1) + armShare*armShare/(p.arm.users-1))
	t := p.difference() / math.Sqrt(squaredError)
	if !finite(t) || !finite(freedom) {
		return math.NaN()
	}
	return 2 * distuv.StudentsT{Sigma: 1, Nu: freedom}.Survival(math.Abs(t))
}

// boundary returns Robbins's normal-mixture boundary, in standard errors. It takes the place of a single look's 1.96.
func (p pair) boundary() float64 {
	information := 1 / (1/p.control.users + 1/p.arm.users) / mixtureUsers
	return math.Sqrt((1 + 1/information) * (math.Log1p(information) - 2*math.Log(p.alpha)))
}

// interval returns the interval of the difference. It combines the margins of the two arms as Newcombe's does.
func (p pair) interval() (low, high float64) {
	z := p.boundary()
	controlBelow, controlAbove := p.control.margins(z)
	armBelow, armAbove := p.arm.margins(z)
	low = p.difference() - math.Hypot(armBelow, controlAbove)
	high = p.difference() + math.Hypot(armAbove, controlBelow)
	// A heavy tail holds users whom neither arm has met yet, and the effect applies to them too. So the end that is
	// further from 0 leaves room for z² more users like the largest. The verdict depends only on the other end.
	unseen := p.difference() * z * z * p.largestShare
	return low + min(unseen, 0), high + max(unseen, 0)
}

func (p pair) verdict() Verdict {
	low, high := p.interval()
	switch {
	case low > 0:
		return Better
	case high < 0:
		return Worse
	}
	return Undecided
}

// liftInterval returns Fieller's interval: the lifts for which arm - (1 + lift)·control cannot be told from 0.
// For a lift of 0 that is the test of the difference, so the two intervals always agree.
func (p pair) liftInterval() (low, high float64) {
	z := p.boundary()
	controlBelow, controlAbove := p.control.margins(z)
	armBelow, armAbove := p.arm.margins(z)
	unit := p.control.mean
	estimated := p.difference() / unit
	// In units of the control's mean, the ends solve (estimated - lift)² = arm² + (1 + lift)²·control² + lift²·shared².
	ends := func(armMargin, controlMargin float64) (lower, upper float64) {
		control := controlMargin / unit
		shared := z * math.Sqrt(p.sharedError) / unit
		margin := math.Hypot(armMargin, controlMargin) / unit
		a := 1 - control*control - shared*shared
		b := estimated + control*control
		c := (estimated - margin) * (estimated + margin)
		if a <= 0 {
			return math.NaN(), math.NaN()
		}
		q := b + math.Copysign(math.Sqrt(b*b-a*c), b) // This form keeps the sign of an end that is near 0.
		return min(q/a, c/q), max(q/a, c/q)
	}
	low, _ = ends(armBelow, controlAbove)
	_, high = ends(armAbove, controlBelow)
	if !finite(high - low) {
		return math.NaN(), math.NaN()
	}
	return low, high
}

// moreUsers returns how many more users would decide the present difference, if both arms grow in proportion.
func (p pair) moreUsers() int {
	users := p.control.users + p.arm.users
	decides := func(more float64) bool {
		grown := p
		grown.control.users *= 1 + more/users
		grown.arm.users *= 1 + more/users
		return grown.verdict() != Undecided
	}
	if decides(0) {
		return 0
	}
	if !decides(maxMoreUsers) {
		return -1
	}
	tooFew, enough := 1.0, maxMoreUsers
	for enough > 1.01*tooFew {
		middle := math.Sqrt(tooFew * enough)
		if decides(middle) {
			enough = middle
		} else {
			tooFew = middle
		}
	}
	return int(math.Ceil(enough))
}
