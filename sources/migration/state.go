package migration

import (
	"encoding/json"
	"fmt"
	"time"
)

// formatVersion is that of all that a migration stores, which docs/formats.md specifies.
const formatVersion = 1

// Phase is how far a migration has come.
type Phase uint8

// The phases, in order.
const (
	OldOnly Phase = iota + 1
	ReadOld
	ReadNew
	NewOnly
)

func (p Phase) String() string {
	if p < OldOnly || p > NewOnly { // as a node's record may claim
		return fmt.Sprintf("%d (unknown)", uint8(p))
	}
	return fmt.Sprintf("%d of 4 (%s)", p, [...]string{"old only", "write both, read old", "write both, read new", "new only"}[p-1])
}

func (p Phase) primary() side {
	if p <= ReadOld {
		return oldSide
	}
	return newSide
}

func (p Phase) mirrors() bool { return p == ReadOld || p == ReadNew }

// sides returns those in use, the primary first.
func (p Phase) sides() []side {
	if p.mirrors() {
		return []side{p.primary(), p.primary().other()}
	}
	return []side{p.primary()}
}

// State is a phase, as one step of a migration's history. Of two, that with the greater Step is the later.
type State struct {
	Step  int       `json:"step"`
	Phase Phase     `json:"phase"`
	From  Phase     `json:"from"`
	Since time.Time `json:"since"`
	// Old and New describe the stores, so that one migration is never taken for another.
	Old string `json:"old"`
	New string `json:"new"`
	// Seals has one for each store that is known to have had all the data, and no write since has passed by.
	Seals [2]Seal `json:"seals"`
}

func (s State) stepTo(p Phase) State {
	s.Step++
	s.From = s.Phase
	s.Phase = p
	s.Since = time.Now().UTC()
	return s
}

// initial is the state that nothing has to store.
func (c config) initial() State {
	return State{Phase: OldOnly, Old: c.describe(oldSide), New: c.describe(newSide)}
}

// decodeState takes no data for the initial state.
func (c config) decodeState(data []byte) (State, error) {
	want := c.initial()
	s := want
	switch err := decode(data, &s); {
	case err != nil:
		return s, fmt.Errorf("ZooKeeper's node %s holds no phase: %w", c.node.Path, err)
	case s.Phase < OldOnly || s.Phase > NewOnly:
		return s, fmt.Errorf("ZooKeeper's node %s holds the phase %d, and there are 4", c.node.Path, uint8(s.Phase))
	case s.Old != want.Old || s.New != want.New:
		return s, fmt.Errorf("the path %s is that of a move from %q to %q, and these rules move from %q to %q: spell the servers alike, or give a new move a new path",
			c.node.Path, s.Old, s.New, want.Old, want.New)
	}
	return s, nil
}

// Node is a process that has the store open, as it has registered.
type Node struct {
	Name  string `json:"name"`
	PID   int    `json:"pid"`
	Step  int    `json:"step"` // -1 if it knows none
	Phase Phase  `json:"phase"`
}

// envelope is how each of these is stored.
type envelope struct {
	Version int `json:"version"`
	Content any `json:"content"`
}

func encode(content any) []byte {
	data, _ := json.Marshal(envelope{formatVersion, content}) // which cannot fail for numbers, text and times
	return data
}

// decode leaves content as it is if there is no data.
func decode(data []byte, content any) error {
	if len(data) == 0 {
		return nil
	}
	e := envelope{Content: content}
	err := json.Unmarshal(data, &e)
	if e.Version > formatVersion {
		return fmt.Errorf("it is in format %d, and this recod reads format %d: use a newer recod", e.Version, formatVersion)
	} else if err != nil || e.Version == 0 {
		return fmt.Errorf("recod did not write %.60q", data)
	}
	return nil
}
