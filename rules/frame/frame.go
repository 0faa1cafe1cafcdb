// Package frame holds a request's candidates as columns, and defines the steps that work on them.
package frame

import (
	"context"
	"time"

	"github.com/recod/recod/models"
	"github.com/recod/recod/value"
)

// Frame holds the candidates of one pass through a scene's steps. A candidate is a row number, which never changes:
// steps drop and reorder row numbers, and never move the data in the columns. A row is alive until a step drops it.
//
// Ordering is lazy. OrderBy only records its sort keys, so most scenes never sort more than their page.
type Frame struct {
	Arena  *value.Arena
	IDs    *value.Keys    // by row, as are the columns below
	Scores []float64      // item.score
	Named  []value.Column // the item.NAME columns, by slot; each is the zero Column until a step sets it

	rows []int32     // the rows that are alive, in their order before keys are applied
	keys [][]float64 // sort keys not yet applied; the last key decides, and ties fall to the key before

	ranking value.Ranking // kept so that its memory is reused
}

// Reset starts a pass with every row alive, in row order. named is the number of item.NAME slots.
func (f *Frame) Reset(a *value.Arena, ids *value.Keys, scores []float64, named int) {
	*f = Frame{
		Arena:   a,
		IDs:     ids,
		Scores:  scores,
		Named:   append(f.Named[:0], make([]value.Column, named)...),
		rows:    a.Sequence(len(scores)),
		keys:    f.keys[:0],
		ranking: f.ranking,
	}
}

// Size returns the number of rows, including dropped rows. A column that is indexed by row needs this length.
func (f *Frame) Size() int { return f.IDs.Len() }

// Rows returns the rows that are alive, in no particular order.
func (f *Frame) Rows() []int32 { return f.rows }

// Keep drops the rows that fail the test.
func (f *Frame) Keep(test func(row int32) bool) {
	rows := f.rows
	kept := 0
	for _, r := range rows {
		// Writing every row lets the test compile to no branch. A branch would be mispredicted for each dropped row.
		rows[kept] = r
		if test(r) {
			kept++
		}
	}
	f.rows = rows[:kept]
}

// OrderBy reorders the rows by descending key. keys is indexed by row, and must hold no NaN. Rows that tie keep their
// order.
func (f *Frame) OrderBy(keys []float64) { f.keys = append(f.keys, keys) }

// SetOrder keeps only the given rows, in the given order.
func (f *Frame) SetOrder(rows []int32) {
	f.rows = rows
	f.keys = f.keys[:0]
}

// Ranking starts reading the live rows, best first. The result is valid until the frame changes or Ranking is called
// again.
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

// Step is one operation on a frame. All requests share a Step, so it must keep no state between calls.
type Step interface {
	// Apply runs the step. If Apply returns an error, it must leave the frame unchanged.
	Apply(c *Call) error
}

// Remembering is a Step whose result depends on the items of a feed's earlier pages. The step keeps notes about those
// items. The notes travel in the cursor, and come back in Call.Earlier.
type Remembering interface {
	Step
	// Remember adds the served item at row to the step's notes, and returns the new notes. It may overwrite the notes
	// that it is given. f and inputs are the frame and inputs that Apply received.
	Remember(notes []string, f *Frame, inputs []value.Column, row int32) []string
}

// BuiltModels gives the current version of each built model.
type BuiltModels interface {
	// Model returns the named model, or why there is none.
	Model(name string) (*models.Model, error)
}

// Call is the argument of Step.Apply: the frame, the step's inputs, and facts about the request.
type Call struct {
	*Frame
	// Inputs holds a column for each of the step's expressions. Rows for which an expression failed have already been
	// dropped.
	Inputs []value.Column
	// Wanted is how many leading rows anything after this step will look at. The step may drop the other rows.
	Wanted int
	// Placed lists, in order, the items that an earlier pass has already put on this page, as when the fallback fills a
	// short page. They are rows of that pass's frame, so they index only PlacedInputs.
	Placed []int32
	// PlacedInputs is the Inputs that this step received in the pass that gave Placed.
	PlacedInputs []value.Column
	// Earlier holds a Remembering step's notes about earlier pages. Notes come from the client, and may be any bytes.
	Earlier []string
	// Recalled holds, for each recall entry of this pass, the rows of the items that it brought. An item that is past the limit on
	// candidates has the row -1.
	Recalled [][]int32
	// BuiltModels has the models that `recod build` has trained.
	BuiltModels BuiltModels

	// The remaining fields describe the request.
	Context        context.Context
	Now            time.Time
	Seed           uint64 // the source of all of a step's randomness
	Deadline       time.Time
	Timeout        time.Duration // the timeout of the scene, or of the page that it is a row of
	IgnoreTimeouts bool          // the timeouts in the rules do not apply
}
