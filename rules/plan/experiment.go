package plan

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/value"
)

// Experiment divides users between arms. The rules read a request's arm as experiments.NAME, which is a computed
// source. The Input of that source is the experiment's `by`, whose value identifies the user.
type Experiment struct {
	// Name is the experiment's name, without the prefix "experiments." that its source's name has.
	Name string
	// Index is the position of the experiment's source in Plan.Experiments.
	Index int
	// Arms are the names of the arms, in the order of the rules. A request with no user behaves as the first arm.
	Arms []string
	// Ends has, for each arm, the share of users who go to that arm or to an earlier arm.
	Ends  []float64
	Split Split
	// Goals are what the arms are judged by. The first decides, and the others guard.
	Goals []*Goal
	// ReadsStores marks an experiment whose `by` depends on a stored source, so that the params alone do not give the user.
	ReadsStores bool
}

// Split is all that decides which arm a user is in. The journal records it, because a change of it starts a new phase.
type Split struct {
	// By is the text of the expression that identifies the user.
	By string
	// Arms are the arms whose share is not 0, in order. Shares has the share of each, and adds up to about 1.
	Arms   []string
	Shares []float64
}

// Equal reports whether two splits are the same.
func (s *Split) Equal(other *Split) bool {
	return s.By == other.By && slices.Equal(s.Arms, other.Arms) && slices.Equal(s.Shares, other.Shares)
}

// UserHash stands for one user in one experiment. It is 0 for a request that has no user.
type UserHash uint64

// UserOf returns the user whom a value of `by` identifies. docs/experiments.md specifies the hash, so it must not change.
func (e *Experiment) UserOf(by value.Value, t value.Type) UserHash {
	text := make([]byte, 0, 128)
	text = append(text, e.Name...)
	text = append(text, ':')
	prefix := len(text)
	text, _ = expression.AppendLabel(text, by, t)
	if len(text) == prefix {
		return 0
	}
	sum := sha256.Sum256(text)
	return UserHash(binary.BigEndian.Uint64(sum[:]))
}

// ArmOf returns the index of a user's arm. With no user, it returns the first arm.
func (e *Experiment) ArmOf(user UserHash) int {
	if user == 0 {
		return 0
	}
	position := float64(user>>32) / (1 << 32)
	return slices.IndexFunc(e.Ends, func(end float64) bool { return position < end }) // The last end is 1.
}

// Goal is a figure that each user of an experiment contributes to.
type Goal struct {
	Name string
	// Measure is what is added up for each user.
	Measure Measure
	// Any makes the goal the share of users whose Measure is above 0.
	Any bool
	// Per, unless it is nil, makes the goal a ratio: the total of Measure over the total of Per.
	Per          *Measure
	LessIsBetter bool
}

// Measure says what some lines of the journal add to their user's total.
type Measure struct {
	Events []*Event
	// Pages has each page that is served to the user add 1.
	Pages bool
	// When is a condition on a line's params, or nil.
	When *Expr
	// Amount gives what a line adds, from its params. If it is nil, an event adds the number of its items.
	Amount *Expr
}
