package migration

import (
	"encoding/json"
	"fmt"
	"time"
)

// formatVersion is the version of every record that a migration stores. docs/formats.md specifies the records.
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
	// A node's registration may hold any number.
	if p < OldOnly || p > NewOnly {
		return fmt.Sprintf("%d (unknown)", uint8(p))
	}
	return fmt.Sprintf("%d of 4 (%s)", p, [...]string{"old only", "write both, read old", "write both, read new", "new only"}[p-1])
}

// primary returns the side that serves reads in the phase.
func (p Phase) primary() side {
	if p <= ReadOld {
		return oldSide
	}
	return newSide
}

// mirrors reports whether writes go to both stores in the phase.
func (p Phase) mirrors() bool { return p == ReadOld || p == ReadNew }

// sides returns the sides that the phase uses, with the primary first.
func (p Phase) sides() []side {
	if p.mirrors() {
		return []side{p.primary(), p.primary().other()}
	}
	return []side{p.primary()}
}

// State is a migration's phase at one step of its history. It is stored in ZooKeeper, and in the stores as the phase
// marker.
type State struct {
	// Step counts the changes of phase. Of two States, the State with the greater Step is the later.
	Step  int   `json:"step"`
	Phase Phase `json:"phase"`
	// From is the previous phase, and Since is when the current phase began.
	From  Phase     `json:"from"`
	Since time.Time `json:"since"`
	// Old and New describe the stores, so that one migration is never mistaken for another.
	Old string `json:"old"`
	New string `json:"new"`
	// Seals holds the old store's seal and the new store's seal. A seal is zero unless its store is known to have had
	// all the data, and has been sent every write since.
	Seals [2]Seal `json:"seals"`
}

func (s State) stepTo(p Phase) State {
	s.Step++
	s.From = s.Phase
	s.Phase = p
	s.Since = time.Now().UTC()
	return s
}

// initial returns the state of a migration that has stored no state yet.
func (c config) initial() State {
	return State{Phase: OldOnly, Old: c.describe(oldSide), New: c.describe(newSide)}
}

// decodeState parses a stored State, and checks that the State belongs to this migration. Empty data is the initial
// state.
func (c config) decodeState(data []byte) (State, error) {
	want := c.initial()
	s := want
	switch err := decode(data, &s); {
	case err != nil:
		return s, fmt.Errorf("ZooKeeper's node %s holds no valid migration state: %w", c.node.Path, err)
	case s.Phase < OldOnly || s.Phase > NewOnly:
		return s, fmt.Errorf("ZooKeeper's node %s holds the phase %d, but the phases are 1 to 4", c.node.Path, uint8(s.Phase))
	case s.Old != want.Old || s.New != want.New:
		return s, fmt.Errorf("the path %s belongs to a migration from %q to %q, but these rules migrate from %q to %q: write the servers' addresses the same way, or use a new path for a new migration",
			c.node.Path, s.Old, s.New, want.Old, want.New)
	}
	return s, nil
}

// Node is the registration in ZooKeeper of a process that has the migration store open.
type Node struct {
	Name string `json:"name"`
	PID  int    `json:"pid"`
	// Step and Phase are what the node has acknowledged. Step is -1 if the node has acknowledged nothing.
	Step  int   `json:"step"`
	Phase Phase `json:"phase"`
}

// envelope wraps every stored record with its format version.
type envelope struct {
	Version int `json:"version"`
	Content any `json:"content"`
}

func encode(content any) []byte {
	// Marshal cannot fail for numbers, text and times.
	data, _ := json.Marshal(envelope{formatVersion, content})
	return data
}

// decode parses a stored record into content. It leaves content unchanged if data is empty.
func decode(data []byte, content any) error {
	if len(data) == 0 {
		return nil
	}
	e := envelope{Content: content}
	err := json.Unmarshal(data, &e)
	if e.Version > formatVersion {
		return fmt.Errorf("it is in format %d, and this recod reads format %d: use a newer recod", e.Version, formatVersion)
	}
	if err != nil || e.Version == 0 {
		return fmt.Errorf("%.60q is not in recod's format", data)
	}
	return nil
}
