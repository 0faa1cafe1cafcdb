package experiment

import (
	"cmp"
	"math"
	"time"

	"github.com/recod/recod/engine/experiment/internal/stats"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// mismatchP is the p-value below which the arms' sizes are taken not to fit their shares.
const mismatchP = 0.001

// longestForecast is the most that a forecast of users can be, as a multiple of those so far. A larger one rests on a difference that is
// nearly all noise.
const longestForecast = 100

// Report is the judgement of one phase of an experiment. docs/experiments.md describes its JSON.
type Report struct {
	Experiment   string  `json:"experiment"`
	Conclusion   string  `json:"conclusion"`
	SampleRatioP float64 `json:"sample_ratio_p"`
	// Withheld says why there is no verdict. It is empty if there is one.
	Withheld string `json:"withheld,omitempty"`
	// Notes are what else a reader should know, each a sentence or two.
	Notes []string `json:"notes,omitempty"`
	// Phase is the number of the phase that was judged. It is 0 if no page has come to the experiment.
	Phase  int     `json:"phase"`
	Phases []Phase `json:"phases"`
	// ArmNames are the arms that have a share in the phase. The others are compared with the first.
	ArmNames []string       `json:"arm_names"`
	Goals    []Goal         `json:"goals"`
	Arms     map[string]Arm `json:"arms"`
	History  []Look         `json:"history"`

	shares []float64 // of ArmNames
}

// Phase describes a stretch of time in which the shares stayed the same.
type Phase struct {
	Number int                `json:"number"`
	From   time.Time          `json:"from"`
	To     time.Time          `json:"to"`
	Shares map[string]float64 `json:"shares"`
	// ArmNames has the keys of Shares, in order.
	ArmNames []string `json:"arm_names"`
	// By is the expression that identified a user.
	By string `json:"by"`
}

// Goal describes a goal. Share marks one whose mean is a share of the users.
type Goal struct {
	Name         string `json:"name"`
	Share        bool   `json:"share"`
	LessIsBetter bool   `json:"less_is_better"`
	isRatio      bool
}

// Look is the arms as they stood at one time.
type Look struct {
	Time time.Time      `json:"time"`
	Arms map[string]Arm `json:"arms"`
}

// Arm has an arm's results, by goal.
type Arm struct {
	Users int               `json:"users"`
	Goals map[string]Result `json:"goals"`
}

// Result is how one arm did on one goal. For the first arm, it has only the Mean.
type Result struct {
	Mean            Figure `json:"mean,omitzero"`
	Difference      Figure `json:"difference,omitzero"`
	Low             Figure `json:"low,omitzero"`
	High            Figure `json:"high,omitzero"`
	Lift            Figure `json:"lift,omitzero"`
	LiftLow         Figure `json:"lift_low,omitzero"`
	LiftHigh        Figure `json:"lift_high,omitzero"`
	P               Figure `json:"p,omitzero"`
	VarianceRemoved Figure `json:"variance_removed,omitzero"`
	// Verdict is better, worse or undecided. Better means lower if less is better.
	Verdict stats.Verdict `json:"verdict,omitempty"`
	// MoreUsers is roughly how many more users, in all the arms, a decision needs. It is 0 if that is not known.
	MoreUsers int `json:"more_users,omitempty"`
}

// Figure is a number that may be unknown, and is then NaN or infinite.
type Figure float64

// IsKnown reports whether the figure is finite.
func (f Figure) IsKnown() bool { return value.Finite(float64(f)) }

// IsZero has encoding/json leave out a figure that is not known.
func (f Figure) IsZero() bool { return !f.IsKnown() }

// meanOnly returns a result with no comparison.
func meanOnly(mean Figure) Result {
	x := Figure(math.NaN())
	return Result{Mean: mean, Difference: x, Low: x, High: x, Lift: x, LiftLow: x, LiftHigh: x, P: x, VarianceRemoved: x}
}

// newReport returns a report that has no looks yet. clock is the time of the journal's end.
func newReport(e *plan.Experiment, phases []*phase, chosen *phase, clock int64) *Report {
	r := &Report{Experiment: e.Name, Phase: chosen.number, Phases: []Phase{}, ArmNames: chosen.split.Arms, Goals: []Goal{}, shares: chosen.split.Shares}
	for _, p := range phases {
		shares := map[string]float64{}
		for i, arm := range p.split.Arms {
			shares[arm] = p.split.Shares[i]
		}
		r.Phases = append(r.Phases, Phase{p.number, timeOf(p.from), timeOf(p.end(clock)), shares, p.split.Arms, p.split.By})
	}
	for _, g := range e.Goals {
		r.Goals = append(r.Goals, Goal{g.Name, g.Any, g.LessIsBetter, g.Per != nil})
	}
	return r
}

func timeOf(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// addLook compares the arms as they stand at a time, and makes that the report's present.
func (r *Report) addLook(at int64, arms []armSamples) {
	var users []int
	for _, arm := range arms {
		users = append(users, arm.users)
	}
	r.SampleRatioP = stats.SampleRatioP(users, r.shares)
	r.Withheld = r.whyWithheld(users)
	r.Arms = map[string]Arm{}
	for i, name := range r.ArmNames {
		arm := Arm{users[i], map[string]Result{}}
		for j, g := range r.Goals {
			arm.Goals[g.Name] = r.resultOf(arms, i, j)
		}
		r.Arms[name] = arm
	}
	r.History = append(r.History, Look{timeOf(at), r.Arms})
}

func (r *Report) resultOf(arms []armSamples, arm, goal int) Result {
	sample := &arms[arm].byGoal[goal]
	result := meanOnly(Figure(sample.Mean()))
	if arm == 0 {
		return result
	}
	if r.Withheld != "" {
		result.Verdict = stats.Undecided
		return result
	}
	c := stats.Compare(&arms[0].byGoal[goal], sample, len(arms)-1)
	result = Result{
		Mean: result.Mean, Difference: Figure(c.Difference), Low: Figure(c.Low), High: Figure(c.High),
		Lift: Figure(c.Lift), LiftLow: Figure(c.LiftLow), LiftHigh: Figure(c.LiftHigh),
		P: Figure(c.P), VarianceRemoved: Figure(c.VarianceRemoved), Verdict: c.Verdict,
	}
	if r.Goals[goal].LessIsBetter {
		result.Verdict = opposite[c.Verdict]
	}
	if c.MoreUsers > 0 && c.MoreUsers < longestForecast*(arms[0].users+arms[arm].users) {
		// The comparison counts the users of its two arms only.
		result.MoreUsers = roughly(float64(c.MoreUsers) / (r.shares[0] + r.shares[arm]))
	}
	return result
}

var opposite = map[stats.Verdict]stats.Verdict{stats.Better: stats.Worse, stats.Worse: stats.Better, stats.Undecided: stats.Undecided}

// roughly rounds a forecast to two digits, since it is good for no more.
func roughly(x float64) int {
	unit := max(1, math.Pow(10, math.Floor(math.Log10(x))-1))
	return int(math.Round(x/unit) * unit)
}

// usesCUPED reports whether CUPED has adjusted any comparison.
func (r *Report) usesCUPED() bool {
	for _, arm := range r.Arms {
		for _, result := range arm.Goals {
			if result.VarianceRemoved > 0 {
				return true
			}
		}
	}
	return false
}

// finish completes a report that has all its looks. whyIncomparable, unless it is "", withholds the verdict.
func (r *Report) finish(whyIncomparable string, notes []string) {
	r.Withheld = cmp.Or(whyIncomparable, r.Withheld)
	r.Notes = notes
	if r.Withheld == "" && r.usesCUPED() {
		r.Notes = append(r.Notes, "Each lift allows for what the users did before the experiment (CUPED), so it can differ from the ratio of the means.")
	}
	r.Conclusion = r.conclude()
	if r.Phase == 0 {
		r.History = []Look{}
	}
	if r.Withheld == "" {
		return
	}
	// Whatever spoils the present may have spoiled the earlier looks too, before there were enough users to tell.
	for _, look := range r.History {
		for _, name := range r.ArmNames[1:] {
			for goal, result := range look.Arms[name].Goals {
				result = meanOnly(result.Mean)
				result.Verdict = stats.Undecided
				look.Arms[name].Goals[goal] = result
			}
		}
	}
}
