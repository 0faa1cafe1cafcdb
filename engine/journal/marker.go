package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// marker is a message that tells a topic's readers to leave out some users' lines. It has digests in place of ids. It needs no
// rules to be understood, so it still works after a param has changed or gone.
type marker struct {
	// Until is the latest logged time of a line that is erased.
	Until time.Time `json:"until"`
	// Users has the digests of the users' ids, by param. Assignments has the users' hashes in experiments.
	// A line is a user's if it has any one of these.
	Users       map[string][]string `json:"users,omitempty"`
	Assignments []string            `json:"assignments,omitempty"`
	// With has the params that the line must also have.
	With map[string]condition `json:"with,omitempty"`
}

// condition is what one param of a line must be.
type condition struct {
	AnyOf []string `json:"any_of"`
	// OrAbsent is set if the param's default meets the condition.
	OrAbsent bool `json:"or_absent,omitempty"`
}

// digestOf returns what stands for one value of a param in a marker.
func digestOf(param, text string) string {
	sum := sha256.Sum256([]byte(param + "=" + text))
	return hex.EncodeToString(sum[:16])
}

func (w wanted) digests() (digests []string) {
	for _, text := range w.texts {
		digests = append(digests, digestOf(w.param.Name, text))
	}
	return digests
}

// digestsIn returns the digests of a line's param: one for a plain value, and one for each id of a list.
func digestsIn(l *Line, param string) (digests []string) {
	var texts []string
	switch given := l.Params[param].(type) {
	case string:
		texts = []string{given}
	case []string:
		texts = given
	case float64:
		texts = []string{string(value.AppendNumber(nil, given))}
	case bool:
		texts = []string{"0"}
		if given {
			texts = []string{"1"}
		}
	}
	for _, text := range texts {
		digests = append(digests, digestOf(param, text))
	}
	return digests
}

// newMarkers returns the markers that erase some users. Each is small enough for any topic that takes the journal's lines.
func newMarkers(declared []*plan.Param, users map[string][]string, hashes Hashes, maxValue int) ([]*marker, error) {
	narrowing, err := newGroup(declared, hashes.Params)
	if err != nil {
		return nil, err
	}
	with := map[string]condition{}
	for _, w := range narrowing {
		with[w.param.Name] = condition{AnyOf: w.digests(), OrAbsent: group{w}.matches(nil)}
	}
	const bytesPerUser = 128 // A digest takes 35, and the rest leaves room for the other members.
	perMarker := maxValue / bytesPerUser
	var markers []*marker
	for _, param := range slices.Sorted(maps.Keys(users)) {
		var digests []string
		for _, id := range users[param] {
			g, err := newGroup(declared, map[string]any{param: id})
			if err != nil {
				return nil, err
			}
			digests = append(digests, g[0].digests()...)
		}
		for some := range slices.Chunk(digests, perMarker) {
			markers = append(markers, &marker{Users: map[string][]string{param: some}, With: with})
		}
	}
	for some := range slices.Chunk(hashes.Users, perMarker) {
		m := &marker{With: with}
		for _, hash := range some {
			m.Assignments = append(m.Assignments, string(appendUser(nil, hash)))
		}
		markers = append(markers, m)
	}
	return markers, nil
}

// narrowsTo reports whether a line has all of m.With.
func (m *marker) narrowsTo(l *Line) bool {
	for param, c := range m.With {
		digests := digestsIn(l, param)
		isWanted := func(digest string) bool { return slices.Contains(c.AnyOf, digest) }
		if !slices.ContainsFunc(digests, isWanted) && (digests != nil || !c.OrAbsent) {
			return false
		}
	}
	return true
}

// erasures indexes markers, so that a line costs the same however many users have been erased.
type erasures struct {
	params []string // those that identify a user in any marker
	// byUser has the markers by each digest and each assignment's hash. The two differ in length.
	byUser map[string][]*marker
	seen   map[[sha256.Size]byte]struct{} // Each partition has a copy of each marker.
}

func (e *erasures) addEncoded(text []byte) error {
	sum := sha256.Sum256(text)
	if has(e.seen, sum) {
		return nil
	}
	if e.seen == nil {
		e.seen = map[[sha256.Size]byte]struct{}{}
	}
	e.seen[sum] = struct{}{}
	m := &marker{}
	if err := json.Unmarshal(text, m); err != nil { // To go on would be to use an erased user's lines.
		return fmt.Errorf("an erasure's marker cannot be read: %w", err)
	}
	e.add(m)
	return nil
}

func (e *erasures) add(m *marker) {
	if e.byUser == nil {
		e.byUser = map[string][]*marker{}
	}
	users := slices.Clone(m.Assignments)
	for param, digests := range m.Users {
		if !slices.Contains(e.params, param) {
			e.params = append(e.params, param)
		}
		users = append(users, digests...)
	}
	for _, user := range users {
		e.byUser[user] = append(e.byUser[user], m)
	}
}

// erases reports whether a marker erases a line.
func (e *erasures) erases(l *Line) bool {
	return e.any(l, func(m *marker) bool { return !l.Logged.After(m.Until) })
}

// any reports whether a line is of the users of a marker that passes a test.
func (e *erasures) any(l *Line, test func(*marker) bool) bool {
	if e.byUser == nil {
		return false
	}
	isMarked := func(user string) bool {
		return slices.ContainsFunc(e.byUser[user], func(m *marker) bool { return test(m) && m.narrowsTo(l) })
	}
	return slices.ContainsFunc(e.params, func(param string) bool { return slices.ContainsFunc(digestsIn(l, param), isMarked) }) ||
		slices.ContainsFunc(l.Assignments, func(a Assignment) bool { return isMarked(string(appendUser(nil, a.User))) })
}
