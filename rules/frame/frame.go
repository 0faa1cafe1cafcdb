// Package frame holds a request's candidates as columns, and defines the steps that work on them.
package frame

import (
	"context"
	"time"

	"github.com/recod/recod/value"
)

// Frame is the candidates of one pass through a scene's steps. A candidate is a row number, which
// never changes: steps drop and reorder numbers, and leave the columns where they are.
//
// Ordering is lazy. OrderBy only notes its keys, and most scenes never sort more than their page.
type Frame struct {
	Arena  *value.Arena
	IDs    []string
	Hashes []uint64 // of the ids
	Scores []float64
	Named  []value.Column // item.NAME, by slot; a zero Column until a step sets it

	rows []int32     // alive, in the order that the keys refine
	keys [][]float64 // by row, larger first; the last decides, and ties fall to the one before

	ranking value.Ranking
}

// Reset starts a pass with every row alive, in row order, and room for some named values.
func (f *Frame) Reset(a *value.Arena, ids value.Keys, scores []float64, named int) {
	*f = Frame{
		Arena: a, IDs: ids.Texts, Hashes: ids.Hashes, Scores: scores,
		Named:   append(f.Named[:0], make([]value.Column, named)...),
		rows:    a.Sequence(len(scores)),
		keys:    f.keys[:0],
		ranking: f.ranking,
	}
}

// Size is the number of rows, alive or not.
func (f *Frame) Size() int { return len(f.IDs) }

// Rows returns the rows that are alive, in no particular order.
func (f *Frame) Rows() []int32 { return f.rows }

// Keep drops the rows that fail the test.
func (f *Frame) Keep(test func(row int32) bool) {
	rows, kept := f.rows, 0
	for _, r := range rows { // with no branch, which would be mispredicted for every row that goes
		rows[kept] = r
		if test(r) {
			kept++
		}
	}
	f.rows = rows[:kept]
}

// OrderBy reorders the rows by descending key. Ties keep their order. No key may be NaN.
func (f *Frame) OrderBy(keys []float64) { f.keys = append(f.keys, keys) }

// SetOrder makes these the rows that are alive, in this order.
func (f *Frame) SetOrder(rows []int32) {
	f.rows = rows
	f.keys = f.keys[:0]
}

// Ranking starts reading the rows in order. It is valid until the frame changes or is read again.
func (f *Frame) Ranking() *value.Ranking {
	f.ranking.Start(f.Arena, f.rows, f.keys...)
	return &f.ranking
}

// Cut keeps the first n rows, and returns them in order.
func (f *Frame) Cut(n int) []int32 {
	f.SetOrder(f.Ranking().First(n))
	return f.rows
}

// Ordered returns all the rows that are alive, in order.
func (f *Frame) Ordered() []int32 { return f.Cut(len(f.rows)) }

// Step is one operation on a frame. A step is shared by all requests, and keeps no state.
type Step interface {
	// Apply runs the step. One that returns an error has left the frame as it was.
	Apply(c *Call) error
}

// Remembering is a step that looks at the items above those that it ranks, and so needs the cursor to
// tell it of earlier pages.
type Remembering interface {
	Step
	// Remember returns its notes, which it may overwrite, with one more item that has been served. The
	// frame and inputs are those that it was applied to.
	Remember(notes []string, f *Frame, inputs []value.Column, row int32) []string
}

// Call is what a step is given.
type Call struct {
	*Frame
	// Inputs are the values of the step's expressions. Rows at which one erred are gone already.
	Inputs []value.Column
	// Wanted is how many leading rows anything after this step will look at. It may drop the rest.
	Wanted int
	// Placed are the rows of an earlier frame that stand above these on the page, in order, and
	// PlacedInputs what this step was given for that frame.
	Placed       []int32
	PlacedInputs []value.Column
	// Earlier are a Remembering step's notes of earlier pages. They come from the client, and may be any bytes.
	Earlier []string
	// Recalled is what each entry of the pass brought.
	Recalled []*value.List

	// The rest is about the request.
	Context        context.Context
	Now            time.Time
	Seed           uint64
	Deadline       time.Time
	Timeout        time.Duration // the scene's
	IgnoreTimeouts bool          // the rules' timeouts do not apply
}
