package experiment

import (
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/rules/plan"
)

// userNumber numbers users in the order in which the journal first has them.
type userNumber int32

const nobody userNumber = -1

// mapEntryBytes is about the most that an entry of the maps below takes.
const mapEntryBytes = 40

// users finds the user of each line. Most lines record their user. Those that do not are from before the experiment was declared,
// or are pages that did not come to it, or are events whose `by` could not be read.
//
// If `by` reads no store, it is evaluated on such a line's params. Otherwise the line belongs to the user whom other lines have
// recorded with the same params. Until there is such a line, the params get a number of their own, as a stranger.
type users struct {
	meter     *meter
	evaluator *evaluator
	// computed are the sources that give the user from the params. It is nil if `by` reads a store.
	computed []*plan.Source
	// personal and shared are the params that `by` depends on. A personal one identifies a user without the other personal ones.
	personal, shared []*plan.Param

	byHash   map[plan.UserHash]userNumber
	byParams map[uint64]userNumber
	states   list[userState] // by number
	seed     maphash.Seed
}

type userState struct {
	// owner is the user's own number. For a stranger it is nobody, or the user whom the stranger has turned out to be.
	owner     userNumber
	isExposed bool
}

func newUsers(p *plan.Plan, s *plan.Source, e *evaluator, m *meter) *users {
	u := &users{meter: m, evaluator: e, byHash: map[plan.UserHash]userNumber{}, byParams: map[uint64]userNumber{}, seed: maphash.MakeSeed()}
	sources := p.WithDependencies([]*plan.Source{s})
	if !s.Experiment.ReadsStores {
		u.computed = sources
		return u
	}
	personal := p.PersonalParams()
	for _, param := range p.SourceInputs().OfSource(s) {
		if slices.Contains(personal, param) {
			u.personal = append(u.personal, param)
		} else {
			u.shared = append(u.shared, param)
		}
	}
	return u
}

// hashOf returns the user that a line records, or else that its params give. It returns 0 if neither has one.
func (u *users) hashOf(recorded journal.Assignment) plan.UserHash {
	if recorded.User != 0 {
		return recorded.User
	}
	return u.evaluator.user(u.computed)
}

// numberOf returns the number of a line's user, given the result of hashOf.
func (u *users) numberOf(line *journal.Line, hash plan.UserHash) userNumber {
	if hash == 0 {
		return u.lookUp(line)
	}
	user, ok := u.byHash[hash]
	if !ok {
		user = u.add(userNumber(u.states.length))
		u.byHash[hash] = user
	}
	shared := u.keyOf(line, u.shared...)
	u.link(shared+u.keyOf(line, u.personal...), user)
	for i := 0; i < len(u.personal) && len(u.personal) > 1; i++ {
		if own := u.keyOf(line, u.personal[i]); own != 0 {
			u.link(shared+own, user)
		}
	}
	return user
}

// lookUp returns the user or the stranger that has a line's params.
func (u *users) lookUp(line *journal.Line) userNumber {
	key := u.keyOf(line, u.shared...) + u.keyOf(line, u.personal...)
	if key == 0 {
		return nobody
	}
	user, ok := u.byParams[key]
	if !ok {
		user = u.add(nobody)
		u.byParams[key] = user
	}
	return user
}

// add returns a new number, which stands for owner. It charges for the map's entry that the caller makes.
func (u *users) add(owner userNumber) userNumber {
	number := userNumber(u.states.length)
	u.states.add(u.meter, userState{owner: owner})
	u.meter.charge(mapEntryBytes)
	return number
}

// link notes that the params with the given key are now a user's.
func (u *users) link(key uint64, user userNumber) {
	if key == 0 {
		return
	}
	earlier, ok := u.byParams[key]
	switch {
	case !ok:
		u.meter.charge(mapEntryBytes)
	case earlier == user:
		return
	// A stranger's lines join a user only before the user's exposure. Otherwise an arm that brings users back on more devices
	// would add to their pasts.
	case u.ownerOf(earlier) == nobody && !u.states.at(int(user)).isExposed:
		u.states.at(int(earlier)).owner = user
	}
	u.byParams[key] = user
}

// keyOf hashes the values that a line gives some params. It is a sum, so keys can be added, and it is 0 if the line gives none.
func (u *users) keyOf(line *journal.Line, params ...*plan.Param) (key uint64) {
	for _, param := range params {
		given := line.Params[param.Name]
		if given == nil {
			continue
		}
		text, isText := given.(string)
		if !isText {
			text = fmt.Sprint(given)
		}
		key += maphash.Comparable(u.seed, [2]string{param.Name, text})
	}
	return key
}

func (u *users) markExposed(user userNumber) { u.states.at(int(user)).isExposed = true }

// ownerOf returns the user whom a number stands for, or nobody.
func (u *users) ownerOf(number userNumber) userNumber {
	if number == nobody {
		return nobody
	}
	return u.states.at(int(number)).owner
}
