package stats

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
)

var full = flag.Bool("full", false, "run the simulations at the size that docs/experiment-statistics.md reports")

var (
	even     = []int{50, 50}
	uneven   = []int{90, 10}
	lopsided = []int{99, 1}
	fourArms = []int{25, 25, 25, 25}
)

// everyDesign returns a design for each goal with each way of running an experiment.
func everyDesign(lift float64) (designs []design) {
	for _, g := range []goal{binary, rare, count, lognormalTime, paretoTime, clickRate} {
		designs = append(designs,
			design{goal: g, lift: lift, shares: even, daily: 500},
			design{goal: g, lift: lift, shares: even, daily: 500, cuped: true},
			design{goal: g, lift: lift, shares: uneven, daily: 500, cuped: true},
			design{goal: g, lift: lift, shares: lopsided, daily: 1000, cuped: true},
			design{goal: g, lift: lift, shares: fourArms, daily: 500, cuped: true},
			design{goal: g, lift: lift, shares: even, daily: 100, cuped: true, returning: true})
	}
	return designs
}

func TestDailyLooksAtEqualArmsRaiseFewFalseAlarms(t *testing.T) {
	const experiments = 1000
	designs := []design{
		{goal: binary, shares: even, daily: 50},
		{goal: count, shares: fourArms, daily: 40, cuped: true},
		{goal: lognormalTime, shares: uneven, daily: 50, cuped: true},
		{goal: clickRate, shares: even, daily: 30, cuped: true},
		{goal: binary, shares: even, daily: 4, returning: true},
	}
	if *full {
		designs = everyDesign(0)
	}
	for _, d := range designs {
		t.Run(d.String(), func(t *testing.T) {
			t.Parallel()
			got := d.repeat(experiments)
			t.Logf("%v: %d false alarms in %d; a daily t-test raises %d", d, got.decided, experiments, got.decidedByTTest)
			if got.decided > experiments*5/100 {
				t.Error("more than 5% are false alarms")
			}
			if got.decidedByTTest < experiments*10/100 {
				t.Error("a daily t-test is not misled, so this simulation shows nothing")
			}
		})
	}
}

// The sizes above are small, for speed. This test is where the boundary is lowest, and so where false alarms are likeliest.
func TestTheBoundaryHoldsForAYearOfLooks(t *testing.T) {
	const experiments, looks, dailyUsers = 1000, 365, 1000
	rng := rand.New(rand.NewPCG(1, 1))
	for _, comparisons := range []int{1, 3} {
		boundaries := make([]float64, looks)
		for day := range boundaries {
			arm := estimate{users: float64(dailyUsers * (day + 1))}
			boundaries[day] = pair{control: arm, arm: arm, alpha: alphaOf(comparisons)}.boundary()
		}
		alarms := 0
		for range experiments {
			totals := make([]float64, comparisons+1) // in standard deviations of one day's total
			crossings := 0
			for day, z := range boundaries {
				for arm := range totals {
					totals[arm] += rng.NormFloat64()
					crossings += oneIf(math.Abs(totals[arm]-totals[0]) > z*math.Sqrt(2*float64(day+1)))
				}
			}
			alarms += min(crossings, 1)
		}
		t.Logf("%d arms: %d false alarms in %d", comparisons+1, alarms, experiments)
		if alarms > experiments*5/100 || alarms < experiments/200 {
			t.Error("want from 0.5% to 5%")
		}
	}
}

func TestIntervalsCoverTheTruthAtEveryLook(t *testing.T) {
	experiments := 200
	designs := []design{
		{goal: binary, lift: 0.2, shares: even, daily: 50, cuped: true},
		{goal: rare, lift: 9, shares: uneven, daily: 50},
		{goal: lognormalTime, lift: 0.2, shares: uneven, daily: 100, cuped: true},
		{goal: lognormalTime, lift: 2, shares: even, daily: 100, cuped: true},
		{goal: paretoTime, lift: -0.8, shares: even, daily: 100, cuped: true},
		{goal: clickRate, lift: -0.2, shares: even, daily: 50, cuped: true},
	}
	if *full {
		experiments = 1000
		designs = slices.Concat(everyDesign(0.1), everyDesign(-0.8), everyDesign(2))
		designs = slices.DeleteFunc(designs, func(d design) bool { return d.goal.name == binary.name && d.lift == 2 }) // The chance would pass 1.
	}
	for _, d := range designs {
		t.Run(d.String(), func(t *testing.T) {
			t.Parallel()
			got := d.repeat(experiments)
			t.Logf("%v: of %d, %d ever miss the difference and %d the lift", d, experiments, got.missedDifference, got.missedLift)
			if max(got.missedDifference, got.missedLift) > experiments*5/100 {
				t.Error("more than 5% miss")
			}
		})
	}
}

func TestThePriceOfLookingEveryDay(t *testing.T) {
	type priced struct {
		design
		most float64 // times the users that one t-test needs
	}
	experiments := 200
	cases := []priced{{design{goal: binary, lift: 0.25, shares: even, daily: 150}, 3}}
	if *full {
		experiments = 1000
		cases = []priced{
			{design{goal: binary, lift: 0.1, shares: even, daily: 700}, 2.5},
			{design{goal: binary, lift: 0.1, shares: uneven, daily: 2000}, 2.5},
			{design{goal: rare, lift: 0.5, shares: even, daily: 3000}, 3},
			{design{goal: count, lift: 0.1, shares: even, daily: 500}, 2.5},
			{design{goal: clickRate, lift: 0.2, shares: even, daily: 800}, 3},
			{design{goal: lognormalTime, lift: 0.5, shares: even, daily: 3000}, 3.5},
			{design{goal: lognormalTime, lift: 0.5, shares: uneven, daily: 7000}, 3.5},
		}
	}
	for _, c := range cases {
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			rng := c.rng()
			var decidedBy, significantOn [days]int
			for range experiments {
				day, decided := 0, false
				c.run(rng, func(arms []Sample, _ float64) {
					comparison := Compare(&arms[0], &arms[1], 1)
					decided = decided || comparison.Verdict == Better
					decidedBy[day] += oneIf(decided)
					significantOn[day] += oneIf(comparison.P < 0.05)
					day++
				})
			}
			usersFor80Percent := func(found [days]int) int {
				return c.daily * (1 + slices.IndexFunc(found[:], func(n int) bool { return n >= experiments*80/100 }))
			}
			daily, once := usersFor80Percent(decidedBy), usersFor80Percent(significantOn)
			price := float64(daily) / float64(once)
			t.Logf("%v: 80%% are decided by %d users; one t-test needs %d; %.1f times", c, daily, once, price)
			if daily == 0 || price > c.most {
				t.Errorf("want a decision within %g times", c.most)
			}
		})
	}
}

func TestCUPEDNarrowsWithoutBias(t *testing.T) {
	const experiments = 300
	d := design{goal: count, lift: 0.2, shares: uneven, daily: 50, cuped: true}
	rng := d.rng()
	var plain, adjusted, removed []float64
	for range experiments {
		var with, without [2]Sample
		for range d.daily * days {
			u := d.newUser(rng)
			d.act(rng, &u)
			with[u.arm].Add(u.Observation)
			without[u.arm].Add(Observation{Value: u.Value, Per: u.Per})
		}
		c := Compare(&with[0], &with[1], 1)
		adjusted = append(adjusted, c.Difference)
		removed = append(removed, c.VarianceRemoved)
		plain = append(plain, Compare(&without[0], &without[1], 1).Difference)
	}
	mean, variance := stat.MeanVariance(adjusted, nil)
	claimed, actual := stat.Mean(removed, nil), 1-variance/stat.Variance(plain, nil)
	truth := d.lift * d.goal.mean
	t.Logf("the mean difference is %.3f, for a true %g; CUPED claims to remove %.2f of the variance, and removes %.2f", mean, truth, claimed, actual)
	if math.Abs(mean-truth) > 3*math.Sqrt(variance/experiments) {
		t.Error("the difference is biased")
	}
	if actual < 0.15 || math.Abs(claimed-actual) > 0.12 {
		t.Error("CUPED does not remove what it should")
	}
}

func TestMoreUsersForecastsTheDecision(t *testing.T) {
	const pilotUsers = 400
	d := design{goal: binary, lift: 0.25, shares: even, daily: 200}
	// This pilot shows exactly the true difference.
	forecast := pilotUsers + Compare(converted(60, pilotUsers/2), converted(75, pilotUsers/2), 1).MoreUsers
	rng := d.rng()
	var needed []int
	for range 101 {
		users := math.MaxInt
		d.run(rng, func(arms []Sample, _ float64) {
			if Compare(&arms[0], &arms[1], 1).Verdict == Better {
				users = min(users, arms[0].users+arms[1].users)
			}
		})
		needed = append(needed, users)
	}
	slices.Sort(needed)
	median := needed[len(needed)/2]
	t.Logf("the forecast is %d users, and the median experiment needs %d", forecast, median)
	if median < forecast*2/3 || median > forecast*4/3 {
		t.Error("the forecast is out by more than a third")
	}
}

func TestTheSampleRatioCheckFindsOnlyRealMismatches(t *testing.T) {
	const experiments = 200
	for _, c := range []struct {
		name        string
		daily       int
		share, lost float64 // of the second arm
		least, most int     // alarms
	}{
		{name: "even", daily: 300, share: 0.5, most: 8},
		{name: "a small arm's first users", daily: 3, share: 0.01, most: 4},
		{name: "an arm loses 15% of its users", daily: 300, share: 0.5, lost: 0.15, least: 198, most: experiments},
	} {
		rng := rand.New(rand.NewPCG(1, 2))
		alarms := 0
		for range experiments {
			users, lowest := []int{0, 0}, 1.0
			for range days {
				for range c.daily {
					arm := oneIf(rng.Float64() < c.share)
					users[arm] += oneIf(arm == 0 || rng.Float64() >= c.lost)
				}
				lowest = min(lowest, SampleRatioP(users, []float64{1 - c.share, c.share}))
			}
			alarms += oneIf(lowest < 0.001)
		}
		t.Logf("%s: %d alarms in %d", c.name, alarms, experiments)
		if alarms < c.least || alarms > c.most {
			t.Errorf("%s: want from %d to %d alarms", c.name, c.least, c.most)
		}
	}
}
