package experiment

import (
	"cmp"
	"hash/maphash"
	"slices"
	"time"

	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/rules/plan"
)

// activity is what a journal says about one experiment, with none of its text.
type activity struct {
	experiment *plan.Experiment
	goals      []goal
	measures   []*measure
	kinds      []lineKind
	meter      *meter
	evaluator  *evaluator
	users      *users
	exposures  exposures

	records list[record]
	// amounts has, for each record in turn, what it adds to each of its measures that has expressions.
	amounts list[float64]
	// pageIDs has the hash of the id of each record that is a page.
	pageIDs list[uint64]
	// orphans are the events that name a page, and whose params give no user.
	orphans list[orphan]

	// clock is the latest time of any line so far. Like all times here, it is in Unix microseconds.
	clock int64
	// firstLogged and lastLogged span the journal. firstExposed is when the first exposure was logged.
	firstLogged, lastLogged, firstExposed time.Time
	// firstUnexposed is the time of the first page that has followed the last exposure, or 0.
	firstUnexposed int64
	// unidentified counts the pages that have an arm, but no user. Only older releases wrote such pages.
	unidentified int
}

// record is one page or event.
type record struct {
	time  int64
	user  userNumber
	kind  uint16 // an index into activity.kinds
	count uint16
}

type orphan struct {
	pageID uint64
	record int
}

func newActivity(p *plan.Plan, s *plan.Source, m *meter) *activity {
	a := &activity{experiment: s.Experiment, meter: m, evaluator: newEvaluator(p)}
	a.goals, a.measures = measuresOf(s.Experiment)
	a.kinds = kindsOf(p, a.measures)
	a.users = newUsers(p, s, a.evaluator, m)
	a.exposures = exposures{experiment: s.Experiment, meter: m}
	return a
}

// add takes the next line of the journal.
func (a *activity) add(line *journal.Line) error {
	if a.firstLogged.IsZero() {
		a.firstLogged = line.Logged
	}
	a.lastLogged = line.Logged
	at := cmp.Or(line.Time, line.Logged).UnixMicro()
	a.clock = max(a.clock, at)

	var recorded journal.Assignment
	if i := slices.IndexFunc(line.Assignments, func(in journal.Assignment) bool { return in.Experiment == a.experiment.Name }); i >= 0 {
		recorded = line.Assignments[i]
	}
	a.evaluator.moveTo(line)
	hash := a.users.hashOf(recorded)
	user := a.users.numberOf(line, hash)
	if !line.IsPage() {
		a.addEvent(line, record{time: at, user: user})
		return a.meter.err
	}

	arm, hasArm := line.Experiments[a.experiment.Name]
	switch {
	case !hasArm:
		a.firstUnexposed = cmp.Or(a.firstUnexposed, a.clock)
	case hash == 0:
		a.unidentified++
	default:
		a.firstUnexposed = 0
		a.firstExposed = cmp.Or(a.firstExposed, line.Logged)
		a.users.markExposed(user)
		a.exposures.add(exposure{record: a.records.length, clock: a.clock, user: hash, arm: arm, split: recorded.Split, rules: line.Rules})
	}
	if user != nobody {
		a.pageIDs.add(a.meter, a.hashOfPage(line))
		a.addRecord(line, record{time: at, user: user, kind: pageKind})
	}
	return a.meter.err
}

func (a *activity) addEvent(line *journal.Line, r record) {
	kind := slices.IndexFunc(a.kinds, func(k lineKind) bool { return k.event != nil && k.event.Name == line.Event })
	if kind < 0 || r.user == nobody && line.PageID == "" {
		return
	}
	if line.PageID != "" && a.users.ownerOf(r.user) == nobody {
		a.orphans.add(a.meter, orphan{a.hashOfPage(line), a.records.length})
	}
	r.kind = uint16(kind)
	a.addRecord(line, r)
}

func (a *activity) hashOfPage(line *journal.Line) uint64 {
	return maphash.String(a.users.seed, line.PageID)
}

func (a *activity) addRecord(line *journal.Line, r record) {
	kind := &a.kinds[r.kind]
	r.count = kind.countOf(line)
	a.records.add(a.meter, r)
	for _, i := range kind.measures {
		m := a.measures[i]
		amount := m.amount(a.evaluator, r.count)
		if m.hasExpressions() {
			a.amounts.add(a.meter, amount)
		}
	}
}

// resolveUsers gives each record its final user, once the whole journal has been read. An orphan gets the user of its page.
func (a *activity) resolveUsers() {
	a.meter.charge(a.orphans.length * mapEntryBytes)
	if a.meter.err != nil {
		return
	}
	userOfPage := make(map[uint64]userNumber, a.orphans.length)
	for _, o := range a.orphans.all() {
		userOfPage[o.pageID] = nobody
	}
	page := 0
	for _, r := range a.records.all() {
		r.user = a.users.ownerOf(r.user)
		if r.kind != pageKind {
			continue
		}
		id := *a.pageIDs.at(page)
		page++
		if _, isWanted := userOfPage[id]; isWanted {
			userOfPage[id] = r.user
		}
	}
	for _, o := range a.orphans.all() {
		if r := a.records.at(o.record); r.user == nobody {
			r.user = userOfPage[o.pageID]
		}
	}
}
