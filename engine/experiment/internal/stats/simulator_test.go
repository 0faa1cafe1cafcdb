package stats

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
)

// goal describes how simulated users behave. A user has a habit, with a mean of 1, which lasts from period to period.
type goal struct {
	name  string
	mean  float64 // the true mean of one period, in the control
	habit func(*rand.Rand) float64
	// period draws what a user does in one period. Its mean is in proportion to keenness.
	period  func(rng *rand.Rand, keenness float64) (value, per float64)
	isRatio bool
}

var (
	binary = goal{name: "binary, 30%", mean: 0.3, habit: uniformHabit, period: converts(0.3)}
	rare   = goal{name: "binary, 0.5%", mean: 0.005, habit: uniformHabit, period: converts(0.005)}
	count  = goal{name: "count", mean: 2, habit: (*rand.Rand).ExpFloat64, period: func(rng *rand.Rand, keenness float64) (float64, float64) {
		return poisson(rng, 2*keenness), 1
	}}
	// Of the users, 60% watch nothing. The others' time is lognormal, with a sigma of 2 in all.
	lognormalTime = goal{name: "lognormal time", mean: 40, habit: lognormalHabit(1.6), period: watches(lognormalHabit(1.2))}
	// This has no finite variance.
	paretoTime = goal{name: "Pareto time", mean: 40, habit: paretoHabit(1.5), period: watches(uniformHabit)}
	// Users differ in their rates, and widely in how much they are shown. A quarter are shown nothing.
	clickRate = goal{name: "click rate", mean: 0.05, habit: uniformHabit, isRatio: true, period: func(rng *rand.Rand, keenness float64) (float64, float64) {
		shown := 5 * math.Floor(math.Exp(1+1.5*rng.NormFloat64()))
		return poisson(rng, 0.05*keenness*shown), shown
	}}
)

func uniformHabit(rng *rand.Rand) float64 { return 2 * rng.Float64() }

func lognormalHabit(sigma float64) func(*rand.Rand) float64 {
	return func(rng *rand.Rand) float64 { return math.Exp(sigma*rng.NormFloat64() - sigma*sigma/2) }
}

func paretoHabit(shape float64) func(*rand.Rand) float64 {
	return func(rng *rand.Rand) float64 { return math.Exp(rng.ExpFloat64()/shape) * (shape - 1) / shape }
}

func converts(chance float64) func(*rand.Rand, float64) (float64, float64) {
	return func(rng *rand.Rand, keenness float64) (float64, float64) {
		if rng.Float64() < chance*keenness {
			return 1, 1
		}
		return 0, 1
	}
}

func watches(noise func(*rand.Rand) float64) func(*rand.Rand, float64) (float64, float64) {
	return func(rng *rand.Rand, keenness float64) (float64, float64) {
		if rng.Float64() < 0.6 {
			return 0, 1
		}
		return 100 * keenness * noise(rng), 1
	}
}

// poisson counts random arrivals in a stretch of time, which is quicker than distuv.Poisson for a small mean.
func poisson(rng *rand.Rand, mean float64) (arrivals float64) {
	for at := rng.ExpFloat64(); at < mean; at += rng.ExpFloat64() {
		arrivals++
	}
	return arrivals
}

// design describes a simulated experiment, which is looked at after each day.
type design struct {
	goal   goal
	shares []int   // in percent
	lift   float64 // of every arm but the first
	daily  int     // new users each day
	cuped  bool    // two users in three have a period from before the experiment
	// returning has all users arrive on the first day, and add to their totals every day. Looks then share the most.
	returning bool
}

const days = 30

func (d design) String() string {
	name := fmt.Sprintf("%s, arms %v, %d users", d.goal.name, d.shares, d.daily*days)
	if d.lift != 0 {
		name += fmt.Sprintf(", lift %+g%%", 100*d.lift)
	}
	if d.cuped {
		name += ", CUPED"
	}
	if d.returning {
		name += ", returning"
	}
	return name
}

// rng returns a generator whose seed comes from the design's name.
func (d design) rng() *rand.Rand {
	hash := fnv.New64()
	hash.Write([]byte(d.String()))
	return rand.New(rand.NewPCG(hash.Sum64(), 0))
}

type simulatedUser struct {
	Observation
	arm      int
	keenness float64
}

func (d design) newUser(rng *rand.Rand) simulatedUser {
	u := simulatedUser{keenness: d.goal.habit(rng)}
	for at := rng.IntN(100); at >= d.shares[u.arm]; u.arm++ {
		at -= d.shares[u.arm]
	}
	if d.cuped && rng.IntN(3) > 0 {
		u.Before, u.PerBefore = d.goal.period(rng, u.keenness)
	}
	if u.arm > 0 {
		u.keenness *= 1 + d.lift
	}
	return u
}

// act adds one period to the user's totals.
func (d design) act(rng *rand.Rand, u *simulatedUser) {
	value, per := d.goal.period(rng, u.keenness)
	u.Value += value
	if d.goal.isRatio {
		per += u.Per
	}
	u.Per = per
}

// run runs one experiment. After each day it passes the arms, and the true difference of their means, to look.
func (d design) run(rng *rand.Rand, look func(arms []Sample, difference float64)) {
	arms := make([]Sample, len(d.shares))
	if !d.returning {
		for range days {
			for range d.daily {
				u := d.newUser(rng)
				d.act(rng, &u)
				arms[u.arm].Add(u.Observation)
			}
			look(arms, d.lift*d.goal.mean)
		}
		return
	}
	users := make([]simulatedUser, d.daily*days)
	for i := range users {
		users[i] = d.newUser(rng)
	}
	for day := range days {
		clear(arms)
		for i := range users {
			d.act(rng, &users[i])
			arms[users[i].arm].Add(users[i].Observation)
		}
		periods := float64(day + 1)
		if d.goal.isRatio {
			periods = 1
		}
		look(arms, d.lift*d.goal.mean*periods)
	}
}

// tally counts the experiments in which something happened, in any arm and at any look.
type tally struct {
	decided, decidedByTTest      int
	missedDifference, missedLift int
}

// repeat runs the experiment many times.
func (d design) repeat(experiments int) (total tally) {
	rng := d.rng()
	comparisons := len(d.shares) - 1
	for range experiments {
		var looks tally
		d.run(rng, func(arms []Sample, difference float64) {
			for arm := 1; arm < len(arms); arm++ {
				c := Compare(&arms[0], &arms[arm], comparisons)
				looks.decided += oneIf(c.Verdict != Undecided)
				looks.decidedByTTest += oneIf(c.P < 0.05/float64(comparisons))
				looks.missedDifference += oneIf(difference < c.Low || difference > c.High)
				looks.missedLift += oneIf(d.lift < c.LiftLow || d.lift > c.LiftHigh)
			}
		})
		total.decided += min(looks.decided, 1)
		total.decidedByTTest += min(looks.decidedByTTest, 1)
		total.missedDifference += min(looks.missedDifference, 1)
		total.missedLift += min(looks.missedLift, 1)
	}
	return total
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
