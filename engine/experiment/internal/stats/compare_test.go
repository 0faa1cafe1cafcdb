package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// sampleOf returns a sample in which user i did observe(i).
func sampleOf(users int, observe func(i int) Observation) *Sample {
	var s Sample
	for i := range users {
		s.Add(observe(i))
	}
	return &s
}

// converted returns a sample in which the given number of users did something, and the others did not.
func converted(did, users int) *Sample {
	return sampleOf(users, func(i int) Observation { return Observation{Value: float64(oneIf(i < did)), Per: 1} })
}

func constant(users int, o Observation) *Sample {
	return sampleOf(users, func(int) Observation { return o })
}

func with(s *Sample, o Observation) *Sample {
	s.Add(o)
	return s
}

func near(got, want float64) bool { return math.Abs(got-want) <= 1e-7*math.Abs(want) }

func TestVerdicts(t *testing.T) {
	tenthOfShown := func(i int) Observation { return Observation{Value: 0.1 * float64(i%7), Per: float64(i % 7)} }
	for name, c := range map[string]struct {
		control, arm *Sample
		want         Verdict
		tooFew       bool
	}{
		"a clear gain":                    {converted(300, 1000), converted(300, 500), Better, false},
		"a clear loss":                    {converted(300, 500), converted(300, 1000), Worse, false},
		"a small gain":                    {converted(300, 1000), converted(160, 500), Undecided, false},
		"nobody against everybody":        {converted(0, 50), converted(50, 50), Better, false},
		"an arm that is broken":           {converted(900, 3000), converted(0, 300), Worse, false},
		"a small arm with no rare events": {converted(500, 100000), converted(0, 500), Undecided, false},
		"a small arm with two of them":    {converted(10, 100000), converted(2, 500), Undecided, false},
		"one outlier":                     {converted(300, 1000), with(converted(30, 100), Observation{Value: 1e12, Per: 1}), Undecided, false},
		"no users":                        {&Sample{}, &Sample{}, Undecided, true},
		"an empty arm":                    {converted(300, 1000), &Sample{}, Undecided, true},
		"one user each":                   {converted(0, 1), converted(1, 1), Undecided, true},
		"29 users":                        {converted(10, 1000), converted(29, 29), Undecided, true},
		"30 users":                        {converted(10, 1000), converted(30, 30), Better, false},
		"nobody did it":                   {converted(0, 1000), converted(0, 1000), Undecided, true},
		"everybody did the same":          {constant(1000, Observation{Value: 0.1, Per: 1}), constant(77, Observation{Value: 0.1, Per: 1}), Undecided, true},
		"everybody has the same ratio":    {sampleOf(1000, tenthOfShown), sampleOf(777, tenthOfShown), Undecided, true},
		"nothing was shown":               {converted(300, 1000), constant(1000, Observation{Value: 1}), Undecided, true},
		"one user was shown nearly all":   {converted(300, 1000), with(converted(300, 1000), Observation{Per: 1e6}), Undecided, true},
		"the variance overflows":          {converted(300, 1000), with(converted(300, 500), Observation{Value: 1e200, Per: 1}), Undecided, true},
		"a covariate overflows":           {converted(300, 1000), with(converted(300, 500), Observation{Per: 1, Before: 1e200}), Better, false},
		"figures that are not numbers":    {converted(300, 1000), with(converted(300, 500), Observation{math.NaN(), 1, math.Inf(1), math.NaN()}), Better, false},
	} {
		got := Compare(c.control, c.arm, 1)
		if got.Verdict != c.want || math.IsInf(got.Low, -1) != c.tooFew {
			t.Errorf("%s: got %+v", name, got)
		}
		checkConsistent(t, got)
	}
}

// checkConsistent checks that the figures of a comparison do not contradict each other.
func checkConsistent(t *testing.T, c Comparison) {
	t.Helper()
	hasLiftInterval := !math.IsNaN(c.LiftLow)
	for promise, holds := range map[string]bool{
		"the interval has both ends or neither":         math.IsInf(c.Low, -1) == math.IsInf(c.High, 1),
		"the interval holds the difference":             math.IsInf(c.Low, -1) || c.Low < c.Difference && c.Difference < c.High,
		"the verdict follows from the interval":         (c.Verdict == Better) == (c.Low > 0) && (c.Verdict == Worse) == (c.High < 0),
		"the lift's interval has both ends or neither":  hasLiftInterval == finite(c.LiftLow) && hasLiftInterval == finite(c.LiftHigh),
		"the lift's interval holds the lift":            !hasLiftInterval || c.LiftLow <= c.Lift && c.Lift <= c.LiftHigh,
		"the lift's interval agrees with the verdict":   !hasLiftInterval || (c.Low > 0) == (c.LiftLow > 0) && (c.High < 0) == (c.LiftHigh < 0),
		"only a decision needs no more users":           (c.MoreUsers == 0) == (c.Verdict != Undecided),
		"a decision would also be one at a single look": c.Verdict == Undecided || !(c.P > 0.05),
		"CUPED removes a share of the variance":         c.VarianceRemoved >= 0 && c.VarianceRemoved < 1,
	} {
		if !holds {
			t.Errorf("it is not true that %s: %+v", promise, c)
		}
	}
}

func TestAnyFiguresGiveAConsistentComparison(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 3))
	odd := []float64{0, 1, -1, 0.1, 1e-200, 1e150, -1e300, math.MaxFloat64, math.NaN(), math.Inf(1)}
	verdicts := map[Verdict]int{}
	for range 2000 {
		oddShare := []float64{0, 0, 0.002, 1}[rng.IntN(4)]
		figure := func(usual float64) float64 {
			if rng.Float64() < oddShare {
				return odd[rng.IntN(len(odd))]
			}
			return usual
		}
		kinds := float64(1 + rng.IntN(2)) // of denominator
		var arms [2]*Sample
		for arm := range arms {
			mean := rng.NormFloat64() + 1
			arms[arm] = sampleOf(rng.IntN(200), func(int) Observation {
				habit := rng.NormFloat64()
				return Observation{figure(mean + habit + rng.ExpFloat64()), figure(math.Ceil(kinds * rng.Float64())), figure(habit), figure(1)}
			})
		}
		c := Compare(arms[0], arms[1], 1+rng.IntN(3))
		checkConsistent(t, c)
		verdicts[c.Verdict]++
	}
	if min(verdicts[Better], verdicts[Worse], verdicts[Undecided]) < 100 {
		t.Errorf("the cases do not reach every verdict: %v", verdicts)
	}
}

func TestMoreArmsWidenTheInterval(t *testing.T) {
	control, arm := converted(300, 1000), converted(350, 1000)
	two, five := Compare(control, arm, 1), Compare(control, arm, 4)
	if five.Low >= two.Low || five.High <= two.High || five.MoreUsers <= two.MoreUsers || five.P != two.P {
		t.Errorf("two arms: %+v\nfive arms: %+v", two, five)
	}
}

func TestTheLiftAtItsLimits(t *testing.T) {
	if c := Compare(converted(900, 3000), converted(0, 300), 1); c.Lift != -1 || c.LiftLow != -1 {
		t.Errorf("an arm that loses everything: %+v", c)
	}
	// CUPED moves this control's mean a little above 0.
	nothing := sampleOf(1000, func(i int) Observation { return Observation{Per: 1, Before: float64(oneIf(i < 400))} })
	asBefore := sampleOf(1000, func(i int) Observation { return Observation{Value: float64(i % 2), Per: 1, Before: float64(i % 2)} })
	if c := Compare(nothing, asBefore, 1); !math.IsNaN(c.Lift) || c.Verdict != Better || c.VarianceRemoved == 0 {
		t.Errorf("a control that has nothing: %+v", c)
	}
	if c := Compare(converted(300, 1000), converted(150, 500), 1); c.MoreUsers != -1 {
		t.Errorf("arms that are the same: %+v", c)
	}
}

func TestCUPEDLeavesTheLiftUnsureOfItsBase(t *testing.T) {
	// The difference is exactly 1. The control's mean is 1 too, but with a standard error of 0.05 from the 20,000 users.
	gaining := func(gain float64) *Sample {
		return sampleOf(10000, func(i int) Observation {
			usual := 50 * float64(oneIf(i%50 == 0))
			return Observation{Value: usual + gain, Per: 1, Before: usual}
		})
	}
	c := Compare(gaining(0), gaining(1), 1)
	if c.Low < 0.95 || c.LiftLow > 0.9 || c.LiftHigh < 1.1 {
		t.Errorf("got %+v", c)
	}
}

// keenUsers returns users whose Before predicts their Value. change edits each of them.
func keenUsers(seed uint64, change func(*Observation)) *Sample {
	rng := rand.New(rand.NewPCG(seed, 4))
	return sampleOf(2000, func(int) Observation {
		habit := rng.ExpFloat64()
		o := Observation{Value: poisson(rng, 3*habit), Per: 1, Before: poisson(rng, 3*habit)}
		change(&o)
		return o
	})
}

func TestChangesThatMustNotMatter(t *testing.T) {
	compare := func(change func(*Observation)) Comparison {
		return Compare(keenUsers(1, change), keenUsers(2, change), 1)
	}
	want := compare(func(*Observation) {})
	if want.VarianceRemoved < 0.4 {
		t.Fatalf("CUPED does too little: %+v", want)
	}
	for name, change := range map[string]func(*Observation){
		"a constant covariate":        func(o *Observation) { o.PerBefore = 0.1 },
		"a repeated covariate":        func(o *Observation) { o.PerBefore = 0.3*o.Before + 7 },
		"the covariates swapped":      func(o *Observation) { o.PerBefore, o.Before = o.Before, 0 },
		"a covariate far from 0":      func(o *Observation) { o.Before += 1e6 },
		"values in a much finer unit": func(o *Observation) { o.Value *= 1e100 },
	} {
		got := compare(change)
		if math.Abs(got.LiftLow-want.LiftLow) > 1e-8 || math.Abs(got.LiftHigh-want.LiftHigh) > 1e-8 || math.Abs(got.P-want.P) > 1e-6 {
			t.Errorf("%s:\ngot  %+v\nwant %+v", name, got, want)
		}
	}
	if c := compare(func(o *Observation) { o.Before = 0.1 * o.Value }); c.Verdict != Undecided || c.High-c.Low < 0.1 {
		t.Errorf("a covariate that predicts everything leaves an interval of rounding error: %+v", c)
	}
}

func TestMergingEqualsAdding(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 5))
	users := make([]Observation, 1000)
	for i := range users {
		users[i] = Observation{rng.ExpFloat64(), float64(rng.IntN(3)), rng.Float64(), rng.Float64()}
	}
	var merged Sample
	for part := range slices.Chunk(users, 300) {
		merged.merge(sampleOf(len(part), func(i int) Observation { return part[i] }))
		merged.merge(&Sample{})
	}
	added := sampleOf(len(users), func(i int) Observation { return users[i] })
	control := converted(300, 1000)
	got, want := Compare(control, &merged, 1), Compare(control, added, 1)
	if merged.users != len(users) || !near(got.Low, want.Low) || !near(got.High, want.High) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestSampleRatiosAtTheirLimits(t *testing.T) {
	for _, c := range []struct {
		users  []int
		shares []float64
		want   float64
	}{
		{[]int{0, 0}, []float64{1, 1}, 1},
		{[]int{100, 0}, []float64{1, 0}, 1},
		{[]int{100, 1}, []float64{1, 0}, 0},
		{[]int{50, 0, 50}, []float64{1, 0, 1}, 1},
		{[]int{0, 1}, []float64{99, 1}, 0.04}, // 1%, on two sides and for two arms
	} {
		if got := SampleRatioP(c.users, c.shares); !near(got, c.want) {
			t.Errorf("%v in the shares %v: got %g, want %g", c.users, c.shares, got, c.want)
		}
	}
}
