package plan

import (
	"crypto/sha256"
	"encoding/binary"
)

// Pin puts the first allowed items of a list at fixed positions of a feed.
type Pin struct {
	*Entry
	Positions []int // from 1, in order
}

// Rows says how a page is clustered into titled rows.
type Rows struct {
	By, Title   *Expr // Title is nil for the row's key
	Slot        int   // of item.row, or -1 if the rules have their own
	Least, Most int   // items in a row
	Rest        string
}

// Experiment divides requests between arms. It is that of a source, whose Value is what they are divided by.
type Experiment struct {
	Name string
	Arms []string
	// Ends has the share of requests that each arm and those before it get.
	Ends []float64
}

// Arm returns the arm for a unit, such as a user's id. docs/experiments.md specifies it, so it never changes.
func (e *Experiment) Arm(unit []byte) string {
	if len(unit) == 0 {
		return e.Arms[0]
	}
	sum := sha256.Sum256(append(append(append(make([]byte, 0, 64), e.Name...), ':'), unit...))
	position := float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32)
	for i, end := range e.Ends {
		if position < end {
			return e.Arms[i]
		}
	}
	return e.Arms[len(e.Arms)-1]
}

// Experiment returns the source of the named experiment, or an error that suggests one.
func (p *Plan) Experiment(name string) (*Source, error) {
	return find("experiment", name, p.Experiments, func(s *Source) string { return s.Experiment.Name })
}
