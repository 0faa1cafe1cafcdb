// Package builds keeps the manifest of builds: which builds are stored, and which is in force.
//
// A build writes each source or model that it makes, called an output, under keys that have the build's number. One change of the
// manifest then puts all its outputs in force. docs/formats.md specifies the manifest and the keys.
package builds

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Manifest lists the stored builds. The zero Manifest is that of a site with no build.
type Manifest struct {
	Version int `json:"version"`
	// Step counts the changes. If two stores have different manifests, the one with the greater Step holds.
	Step int `json:"step"`
	// Change is random text. It tells a writer whether the stored manifest is its own, or an equal one from another process.
	Change string `json:"change"`
	// LastNumber is the number of the latest build that began.
	LastNumber int `json:"last_number"`
	// Promoted are the builds that have taken effect and not been rolled back, in the order that they did. The last one is in force.
	// A build that has been promoted again is there more than once.
	Promoted []Build `json:"promoted"`
	// Others are the builds that are not served, by number.
	Others []Build `json:"others"`
	// Trimmed has the ids whose oldest outputs have been removed.
	Trimmed []string `json:"trimmed"`
	// Garbage are the outputs whose keys are yet to be removed.
	Garbage []Output `json:"garbage"`
}

// State says why a build is not served.
type State string

// The states of the builds in [Manifest.Others].
const (
	Unfinished State = "unfinished" // it is running, or it was killed
	Staged     State = "staged"
	RolledBack State = "rolled back"
)

// Build is one run of `recod build`.
type Build struct {
	Number int       `json:"number"`
	Began  time.Time `json:"began"`
	// State is empty for a promoted build.
	State State `json:"state,omitempty"`
	// Rules is the digest of the rules that the build used.
	Rules string `json:"rules"`
	// Outputs are what the build made or, while it is unfinished, what it will make.
	Outputs []Output `json:"outputs"`
	// FoundData is set if one of its sources or models had data that is not from any build's outputs.
	FoundData bool `json:"found_data,omitempty"`
}

// Output is what one build made of one source or model.
type Output struct {
	// ID identifies the source's keys, or the model. It is the same in every build.
	ID    string `json:"id"`
	Build int    `json:"build"`
	// Name is what the build's rules called the source or model.
	Name string `json:"name"`
}

// Served has, by id, the number of the build whose output is served. An id that has no output is not in the map.
type Served map[string]int

// Served returns the outputs that are in force. A build that made only some sources leaves the others to earlier builds.
func (m *Manifest) Served() Served {
	served := Served{}
	for _, b := range m.Promoted {
		for _, o := range b.Outputs {
			served[o.ID] = b.Number
		}
	}
	return served
}

// InForce returns the number of the build that is in force, or 0 if there is none.
func (m *Manifest) InForce() int {
	if len(m.Promoted) == 0 {
		return 0
	}
	return m.Promoted[len(m.Promoted)-1].Number
}

// LatestStaged returns the number of the latest staged build.
func (m *Manifest) LatestStaged() (int, error) {
	for _, b := range slices.Backward(m.Others) {
		if b.State == Staged {
			return b.Number, nil
		}
	}
	return 0, errors.New("no build is staged: `recod build --stage` makes one, and `recod builds` lists the others")
}

// Stored returns the numbers of the builds that may have keys for an id. A nil Manifest has none.
func (m *Manifest) Stored(id string) (numbers []int) {
	if m == nil {
		return nil
	}
	outputs := slices.Clone(m.Garbage)
	for _, b := range slices.Concat(m.Promoted, m.Others) {
		outputs = append(outputs, b.Outputs...)
	}
	for _, o := range outputs {
		if o.ID == id && !slices.Contains(numbers, o.Build) {
			numbers = append(numbers, o.Build)
		}
	}
	return numbers
}

// Keeps reports whether none of some outputs has been given up.
func (m *Manifest) Keeps(outputs Served) bool {
	all := slices.Concat(m.Promoted, m.Others)
	for id, number := range outputs {
		if !slices.ContainsFunc(all, func(b Build) bool { return b.Number == number && b.has(id) }) {
			return false
		}
	}
	return true
}

// Begin adds an unfinished build, and returns it with its number. It gives up the oldest builds that are not served, beyond keep of them.
func (m *Manifest) Begin(b Build, keep int) Build {
	m.LastNumber++
	b.Number = m.LastNumber
	b.State = Unfinished
	b.Outputs = slices.Clone(b.Outputs)
	for i := range b.Outputs {
		b.Outputs[i].Build = b.Number
	}
	m.Others = append(m.Others, b)
	for len(m.Others) > keep {
		m.Discard(m.Others[0].Number)
	}
	return b
}

// Finish makes an unfinished build a staged one, which has only the outputs that b lists.
// It discards the earlier builds that are not served, if this build set out to make all that they did.
func (m *Manifest) Finish(b Build) error {
	begun, ok := take(&m.Others, b.Number)
	if !ok {
		return fmt.Errorf("build %d was removed while it ran, by a later build or by `recod builds remove`", b.Number)
	}
	isLeftOut := func(o Output) bool { return !begun.has(o.ID) }
	for _, other := range slices.Clone(m.Others) {
		if other.Number < b.Number && !slices.ContainsFunc(other.Outputs, isLeftOut) {
			m.Discard(other.Number)
		}
	}
	for _, o := range begun.Outputs {
		if !b.has(o.ID) {
			m.Garbage = append(m.Garbage, o)
		}
	}
	m.setAside(b, Staged)
	return nil
}

// Promote puts a finished build's outputs in force.
func (m *Manifest) Promote(number int) error {
	b, ok := m.promoted(number)
	if !ok {
		b, ok = take(&m.Others, number)
	}
	switch {
	case !ok:
		return errNoBuild(number)
	case number == m.InForce():
		return nil
	case b.State == Unfinished:
		return fmt.Errorf("build %d is unfinished: it is still running, or it was killed", number)
	}
	b.State = ""
	m.Promoted = append(m.Promoted, b)
	return nil
}

// Rollback takes out of force the build with a number, so that what it replaced is served again.
func (m *Manifest) Rollback(number int) error {
	if number != m.InForce() {
		return fmt.Errorf("build %d is no longer in force", number)
	}
	b, ok := m.promoted(number)
	if !ok {
		return errors.New("no build is in force")
	}
	m.Promoted = m.Promoted[:len(m.Promoted)-1]
	earlier := m.Served()
	for _, o := range b.Outputs {
		if earlier[o.ID] == 0 && slices.Contains(m.Trimmed, o.ID) {
			return fmt.Errorf("build %d is the oldest build of %s that is still kept", number, o.Name)
		}
	}
	if len(m.Promoted) == 0 && !b.FoundData {
		return fmt.Errorf("build %d is the first build, so there is nothing to return to", number)
	}
	if _, hasEarlierTurn := m.promoted(number); !hasEarlierTurn {
		m.setAside(b, RolledBack)
	}
	return nil
}

// Remove discards a build. It fails if one of the build's outputs is served, and isNeeded is true for its id.
func (m *Manifest) Remove(number int, isNeeded func(id string) bool) error {
	b, wasPromoted := m.promoted(number)
	if !wasPromoted && !m.Discard(number) {
		return errNoBuild(number)
	}
	served := m.Served()
	for _, o := range b.Outputs {
		if served[o.ID] == number && isNeeded(o.ID) {
			return fmt.Errorf("%s is served from build %d; if no rules build it any more, --force removes it", o.Name, number)
		}
		m.trim(o)
	}
	m.Promoted = slices.DeleteFunc(m.Promoted, func(b Build) bool { return b.Number == number })
	return nil
}

// Discard makes garbage of a build that is not promoted. It reports whether there was such a build.
func (m *Manifest) Discard(number int) bool {
	b, ok := take(&m.Others, number)
	m.Garbage = append(m.Garbage, b.Outputs...)
	return ok
}

// Trim makes garbage of all but the latest promoted outputs of each id, of which it keeps keep. It also forgets all but the
// last keep times that one build was promoted.
func (m *Manifest) Trim(keep int) {
	kept := map[string][]int{} // the builds whose outputs stay, by id
	turns := map[int]int{}     // by build
	for i, b := range slices.Backward(m.Promoted) {
		turns[b.Number]++
		m.Promoted[i].Outputs = nil
		for _, o := range b.Outputs {
			if len(kept[o.ID]) < keep && !slices.Contains(kept[o.ID], b.Number) {
				kept[o.ID] = append(kept[o.ID], b.Number)
			}
			switch {
			case !slices.Contains(kept[o.ID], b.Number):
				m.trim(o)
			case turns[b.Number] > keep:
				m.Trimmed = with(m.Trimmed, o.ID)
			default:
				m.Promoted[i].Outputs = append(m.Promoted[i].Outputs, o)
			}
		}
	}
	m.Promoted = slices.DeleteFunc(m.Promoted, func(b Build) bool { return b.Outputs == nil })
}

func (m *Manifest) trim(o Output) {
	m.Garbage = with(m.Garbage, o)
	m.Trimmed = with(m.Trimmed, o.ID)
}

// with appends an element to a list, unless the list has it.
func with[T comparable](all []T, element T) []T {
	if slices.Contains(all, element) {
		return all
	}
	return append(all, element)
}

// promoted returns the promoted build that has a number.
func (m *Manifest) promoted(number int) (_ Build, ok bool) {
	return take(new(slices.Clone(m.Promoted)), number)
}

func (m *Manifest) setAside(b Build, state State) {
	b.State = state
	m.Others = append(m.Others, b)
	slices.SortFunc(m.Others, func(a, b Build) int { return a.Number - b.Number })
}

func (b Build) has(id string) bool {
	return slices.ContainsFunc(b.Outputs, func(o Output) bool { return o.ID == id })
}

// take removes the build with a number from a list, and returns it.
func take(from *[]Build, number int) (_ Build, ok bool) {
	at := slices.IndexFunc(*from, func(b Build) bool { return b.Number == number })
	if at < 0 {
		return Build{}, false
	}
	b := (*from)[at]
	*from = slices.Delete(*from, at, at+1)
	return b, true
}

func errNoBuild(number int) error {
	return fmt.Errorf("there is no build %d: `recod builds` lists those that are kept", number)
}
