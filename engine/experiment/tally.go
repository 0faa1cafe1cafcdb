package experiment

import (
	"iter"
	"math"
	"time"
	"unsafe"

	"github.com/recod/recod/engine/experiment/internal/stats"
)

// A report's history has maxLooks looks. Each goes through every user and goal, so a large experiment gets as few as minLooks, to
// keep within about maxObservations.
const minLooks, maxLooks, maxObservations = 20, 60, 100_000_000

// clockSlack is how long before a user's entry an event can be dated, and still count if it was logged after that entry. Clients round
// times to the second, and their clocks run slow. Without it, the events that follow a page soonest would be lost.
const clockSlack = int64(time.Minute / time.Microsecond)

// tally adds up what each user of one phase did.
type tally struct {
	*activity
	phase *phase
	// withoutCUPED is a note that says why the users' pasts are not added up. It is empty if they are.
	withoutCUPED string

	// members are the users of the phase, in the order in which they entered it. So far, the first `entered` have.
	members []member
	entered int
	// memberOf has, by user, an index into members, or -1.
	memberOf []int32
	// totals has, for each member and each measure, the total since the member entered, and the total before their first exposure.
	totals []total
	// moved counts the members whom a page has put in another arm, before or during the phase.
	moved int
	// carriedOverFrom is the number of an earlier phase whose arms changed who came back, or 0. Only new users are then members.
	carriedOverFrom int
	// lateArm is an arm whose users entered later than chance explains, or "".
	lateArm string
}

type total struct{ since, before float64 }

func newTally(a *activity, p *phase) (*tally, error) {
	t := &tally{activity: a, phase: p}
	perMember := int(unsafe.Sizeof(member{})) + len(a.measures)*int(unsafe.Sizeof(total{}))
	a.meter.charge(len(a.users.byHash)*perMember + a.users.states.length*int(4+unsafe.Sizeof(earlierArm{})))
	if a.meter.err != nil {
		return nil, a.meter.err
	}
	t.members = make([]member, 0, len(a.users.byHash))
	t.memberOf = make([]int32, a.users.states.length)
	t.findMembers()
	t.totals = make([]total, len(t.members)*len(a.measures))
	return t, nil
}

// looks adds up the records in the order in which they were logged. It pauses at evenly spaced times of the phase, and yields
// each. By the last pause it has added every record, even an event that was logged after the phase had ended.
func (t *tally) looks() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		from, to := t.phase.from, t.phase.end(t.clock)
		next, nextAmount := 0, 0
		looks := int64(min(max(maxObservations/(1+len(t.members)*len(t.goals)), minLooks), maxLooks))
		for look := int64(1); look <= looks; look++ {
			at := to - (to-from)/looks*(looks-look)
			isLast := look == looks || at == to || len(t.members) == 0
			for ; next < t.records.length && (isLast || t.records.at(next).time <= at); next++ {
				nextAmount = t.addUp(next, nextAmount)
			}
			if !yield(at) || isLast {
				return
			}
		}
	}
}

// addUp adds a record to its user's totals. amount is the index of the record's first amount, and addUp returns that of the next.
func (t *tally) addUp(index, amount int) int {
	if t.entered < len(t.members) && int(t.members[t.entered].entry) == index {
		t.entered++
	}
	r := t.records.at(index)
	totals, isSince, isBefore := t.placeOf(r, index)
	for _, i := range t.kinds[r.kind].measures {
		added := float64(r.count)
		if t.measures[i].hasExpressions() {
			added = *t.amounts.at(amount)
			amount++
		}
		if isSince {
			totals[i].since += added
		} else if isBefore {
			totals[i].before += added
		}
	}
	return amount
}

// rewind forgets the records that have been added up.
func (t *tally) rewind() {
	t.entered = 0
	clear(t.totals)
}

// placeOf returns the totals of a record's user, and which side of them the record belongs to, if either.
func (t *tally) placeOf(r *record, index int) (totals []total, isSince, isBefore bool) {
	if r.user == nobody || t.memberOf[r.user] < 0 {
		return nil, false, false
	}
	at := int(t.memberOf[r.user])
	m := &t.members[at]
	isAfterEntry := m.entryTime <= r.time || index > int(m.entry) && m.entryTime-clockSlack < r.time
	isSince = isAfterEntry && r.time < t.phase.end(math.MaxInt64)
	// The past must also have been logged before the exposure. Whether a late event ever arrives can depend on the arm.
	isBefore = t.withoutCUPED == "" && r.time < m.pastEndTime && index < int(m.pastEnd)
	return t.totalsOf(at), isSince, isBefore
}

func (t *tally) totalsOf(member int) []total {
	return t.totals[member*len(t.measures):][:len(t.measures)]
}

// armSamples has the users of one arm, with a sample for each goal.
type armSamples struct {
	users  int
	byGoal []stats.Sample
}

// samples summarises the members who have entered, by arm.
func (t *tally) samples() []armSamples {
	arms := make([]armSamples, len(t.phase.split.Arms))
	for i := range arms {
		arms[i].byGoal = make([]stats.Sample, len(t.goals))
	}
	for at, m := range t.members[:t.entered] {
		arm := &arms[m.arm]
		arm.users++
		for i, g := range t.goals {
			arm.byGoal[i].Add(g.observe(t.totalsOf(at)))
		}
	}
	return arms
}

// observe returns what a user with the given totals did for the goal.
func (g goal) observe(totals []total) stats.Observation {
	own := totals[g.measure]
	switch {
	case g.Any:
		// How much a user did before predicts more than whether they did anything, which nearly every regular user has.
		return stats.Observation{Value: min(own.since, 1), Per: 1, Before: min(own.before, 1), PerBefore: math.Log1p(own.before)}
	case g.per < 0:
		return stats.Observation{Value: own.since, Per: 1, Before: own.before}
	}
	return stats.Observation{Value: own.since, Per: totals[g.per].since, Before: own.before, PerBefore: totals[g.per].before}
}
