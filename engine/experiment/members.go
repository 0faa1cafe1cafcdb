package experiment

import (
	"slices"

	"github.com/recod/recod/engine/experiment/internal/stats"
)

// carryOverP is the p-value below which an earlier phase's arms are taken to have brought users back at different rates. It is more
// lenient than mismatchP, because a false finding costs only some users.
const carryOverP = 0.01

// lateP is the p-value below which an arm's users are taken to have entered late. It is stricter than mismatchP, so that it adds few
// false alarms to that check's.
const lateP = 0.0001

// member is a user who counts in the phase.
type member struct {
	// entry is the user's first exposure in this phase. Their past ends at pastEnd. Both are indexes of records.
	entry, pastEnd         uint32
	entryTime, pastEndTime int64
	arm                    int32 // an index into the Arms of the phase's split
	hasMoved               bool
}

// earlierArm is the arm that a user was last in, among the phases that began before the judged one.
type earlierArm struct {
	phase int32 // its number, or 0 if the user was in none
	arm   int32 // an index into exposures.armNames
}

// findMembers finds the users of the phase. Who comes back can depend on the arm that they were in before, and the arms then differ
// in their users. In that case, only the users who are new to the experiment are members.
func (t *tally) findMembers() {
	earlier := make([]earlierArm, len(t.memberOf))
	for page, in := range t.exposures.all {
		if in.number < t.phase.number {
			earlier[t.records.at(int(page.record)).user] = earlierArm{int32(in.number), page.arm}
		}
	}
	isNew := func(user userNumber) bool { return earlier[user].phase == 0 }
	t.admit(func(userNumber) bool { return true })
	t.carriedOverFrom = t.findCarryOver(earlier)
	if t.carriedOverFrom > 0 {
		t.admit(isNew)
	}
	t.lateArm = t.findLateArm(isNew)
	t.findPasts()
}

// armIndexes returns, for each of exposures.armNames, its index in the phase's split, or -1.
func (t *tally) armIndexes() (indexes []int32) {
	for _, name := range t.exposures.armNames {
		indexes = append(indexes, int32(slices.Index(t.phase.split.Arms, name)))
	}
	return indexes
}

// admit makes the members those users of the phase who may count.
func (t *tally) admit(mayCount func(userNumber) bool) {
	t.members = t.members[:0]
	for user := range t.memberOf {
		t.memberOf[user] = -1
	}
	armOf := t.armIndexes()
	for page, in := range t.exposures.all {
		r := t.records.at(int(page.record))
		if in == t.phase && t.memberOf[r.user] < 0 && armOf[page.arm] >= 0 && mayCount(r.user) {
			t.memberOf[r.user] = int32(len(t.members))
			t.members = append(t.members, member{entry: page.record, entryTime: r.time, arm: armOf[page.arm]})
		}
	}
}

// findCarryOver returns the number of an earlier phase whose arms differ in the share of their users who are members, or 0.
func (t *tally) findCarryOver(earlier []earlierArm) int {
	arms := len(t.exposures.armNames)
	phases := max(t.phase.number-1, 0)
	users := make([]int, phases*arms)
	returned := make([]int, phases*arms)
	for user, was := range earlier {
		if was.phase == 0 {
			continue
		}
		at := int(was.phase-1)*arms + int(was.arm)
		users[at]++
		if t.memberOf[user] >= 0 {
			returned[at]++
		}
	}
	for i := range phases {
		if stats.SameRateP(returned[i*arms:][:arms], users[i*arms:][:arms]) < carryOverP/float64(phases) {
			return i + 1
		}
	}
	return 0
}

// findLateArm returns the name of an arm whose new users entered later than the others by more than chance explains, or "". An arm
// that loses some pages can have its full share of users, since they try again. But they then count from a later page.
func (t *tally) findLateArm(isNew func(userNumber) bool) string {
	arms := t.phase.split.Arms
	users := make([]int, len(arms))
	places := make([]float64, len(arms))
	all := 0
	for _, m := range t.members {
		if isNew(t.records.at(int(m.entry)).user) {
			all++
			users[m.arm]++
			places[m.arm] += float64(all)
		}
	}
	for arm, name := range arms {
		isLate := places[arm] > float64(users[arm])*float64(all+1)/2
		if isLate && stats.LatenessP(places[arm], users[arm], all-users[arm]) < lateP/float64(len(arms)-1) {
			return name
		}
	}
	return ""
}

// findPasts sets where each member's past ends, and counts the members who have moved. In the first phase, a past ends at the user's
// first exposure. In a later one, it ends where the experiment began, because an earlier arm may have lost that exposure.
func (t *tally) findPasts() {
	var last uint32
	for page, in := range t.exposures.all {
		if in == t.phase {
			last = page.record
		}
	}
	for i := range t.members {
		m := &t.members[i]
		m.pastEnd = m.entry
		if t.phase.number > 1 {
			m.pastEnd = t.exposures.pages.at(0).record
		}
		m.pastEndTime = t.records.at(int(m.pastEnd)).time
	}
	armOf := t.armIndexes()
	for page := range t.exposures.all {
		r := t.records.at(int(page.record))
		if page.record > last || t.memberOf[r.user] < 0 {
			continue
		}
		m := &t.members[t.memberOf[r.user]]
		m.pastEnd = min(m.pastEnd, page.record)
		m.pastEndTime = min(m.pastEndTime, r.time)
		if armOf[page.arm] != m.arm && !m.hasMoved {
			m.hasMoved = true
			t.moved++
		}
	}
}
