package stats

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// falseAlarmRate is the chance that any interval of a goal ever misses the truth, over all arms and all looks.
	falseAlarmRate = 0.05
	// mixtureUsers sets where the intervals are tightest: at 16 times as many users in each of two equal arms.
	// It is a constant because tuning it to the data would void the guarantee.
	mixtureUsers = 250
	// minUsers is the fewest effective users that each arm needs for an interval.
	minUsers = 30
	// maxMoreUsers is the largest forecast that is worth reporting.
	maxMoreUsers = 1e9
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
	// valid however often one looks, and is corrected for the number of arms.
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
	// TooFew says that an arm has too few users for an interval, or that the users do not differ yet.
	// Low and High are then infinite.
	TooFew bool
}

// Compare compares an arm with the control. comparisons is the number of arms that are compared with that control.
func Compare(control, arm *Sample, comparisons int) Comparison {
	nan := math.NaN()
	c := Comparison{
		Low: math.Inf(-1), High: math.Inf(1), Lift: nan, LiftLow: nan, LiftHigh: nan,
		Verdict: Undecided, MoreUsers: -1, TooFew: true,
	}
	both := *control
	both.Merge(arm)
	p := pairOf(control, arm, &both, vector{})
	p.alpha = falseAlarmRate / float64(max(comparisons, 1))
	enough := control.effectiveUsers() >= minUsers && arm.effectiveUsers() >= minUsers
	if enough {
		adjusted := pairOf(control, arm, &both, cupedWeights(&both))
		adjusted.alpha = p.alpha
		removed := 1 - adjusted.safeSquaredError()/p.safeSquaredError()
		if removed > 0 && removed < 1 {
			p, c.VarianceRemoved = adjusted, removed
		}
	}
	c.Difference = p.difference()
	c.P = p.welch()
	if p.control.mean > 0 {
		c.Lift = c.Difference / p.control.mean
	}
	low, high := p.interval()
	if !enough || !finite(high-low) || low == high {
		return c
	}

	c.Low, c.High, c.TooFew = low, high, false
	c.LiftLow, c.LiftHigh = p.liftInterval()
	if both.lowest >= 0 {
		c.LiftLow = max(c.LiftLow, min(c.Lift, -1)) // An arm cannot lose more than everything.
	}
	c.Verdict = p.verdict()
	c.MoreUsers = p.moreUsers()
	return c
}

// pair holds the estimates of the control and of one other arm.
type pair struct {
	control, arm estimate
	// sharedError is the variance that CUPED leaves in both means alike. It cancels in the difference, but not in the lift.
	sharedError float64
	alpha       float64 // this pair's share of falseAlarmRate
}

func pairOf(control, arm, both *Sample, cuped vector) pair {
	return pair{
		control:     estimateArm(control, both, cuped),
		arm:         estimateArm(arm, both, cuped),
		sharedError: both.variance(cuped) / float64(both.users),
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
	return p.difference() - math.Hypot(armBelow, controlAbove), p.difference() + math.Hypot(armAbove, controlBelow)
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
	mean, difference := p.control.mean, p.difference()
	// The ends solve (difference - lift·mean)² = armMargin² + (1 + lift)²·controlMargin² + lift²·z²·sharedError.
	ends := func(armMargin, controlMargin float64) (lower, upper float64) {
		margin := math.Hypot(armMargin, controlMargin)
		a := mean*mean - controlMargin*controlMargin - z*z*p.sharedError
		b := difference*mean + controlMargin*controlMargin
		c := (difference - margin) * (difference + margin)
		if mean <= 0 || a <= 0 {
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

// moreUsers grows both arms in steps of 2% until the present difference would be decided.
func (p pair) moreUsers() int {
	const step = 1.02
	users := p.control.users + p.arm.users
	more := 0.0
	for p.verdict() == Undecided {
		p.control.users *= step
		p.arm.users *= step
		more = p.control.users + p.arm.users - users
		if more > maxMoreUsers {
			return -1
		}
	}
	return int(math.Ceil(more))
}
