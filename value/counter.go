package value

import (
	"math"
	"slices"
	"time"
)

// Forever is the half-life of a counter that never fades.
const Forever = time.Duration(math.MaxInt64)

// Stamp is what the cell of a counter holds beside its counts.
type Stamp struct {
	// At is the time, in Unix milliseconds, at which the counts had the values that the cell holds.
	// It is 0 for counts that have no time, which do not fade.
	At int64
	// Receipts say which nodes' sums the counts include.
	Receipts []Receipt
}

// Receipt says that a stored counter includes all of one writer's sums up to a serial number.
type Receipt struct{ Writer, Serial uint64 }

// Includes reports whether the counts include a writer's sums that have the given serial number.
func (s *Stamp) Includes(writer, serial uint64) bool {
	return slices.ContainsFunc(s.Receipts, func(r Receipt) bool { return r.Writer == writer && r.Serial >= serial })
}

// unstamped is the Stamp of a cell that has none.
var unstamped = &Stamp{}

// NewStampedCell is like NewCell, for the cell of a counter. The stamp is kept after the values.
func (a *Arena) NewStampedCell(stamp *Stamp, values ...Value) *Cell {
	return a.NewCell(append(slices.Clip(values), Value{Ref: stamp})...)
}

// StampOf returns the stamp of one of the schema's cells. The result must not be changed.
func (s *Schema) StampOf(c *Cell) *Stamp {
	position := max(len(s.Fields), 1)
	if len(c.Values) <= position {
		return unstamped
	}
	return c.Field(position).Ref.(*Stamp)
}

// NewCounterList returns the schema of a list of counts, which shows its keep largest.
func NewCounterList(halfLife time.Duration, keep int) *Schema {
	return (&Schema{Type: ListType, HalfLife: halfLife, Keep: keep}).withMissingCells()
}

// HasCounters reports whether the schema is that of a counter list, or of a record with a counter field.
func (s *Schema) HasCounters() bool { return s.hasCounters }

// IsCounter reports whether the field has a half-life.
func (f Field) IsCounter() bool { return f.HalfLife > 0 }

// Fade returns the share of a count that is left at the time to, if the count was whole at the time from.
// Both are Unix milliseconds. A count never grows, so the share is 1 if to is before from, and also if from is 0.
func Fade(halfLife time.Duration, from, to int64) float64 {
	if halfLife == Forever || from <= 0 || to <= from {
		return 1
	}
	return math.Exp2(-float64(to-from) / float64(halfLife.Milliseconds()))
}

// CopyCell returns a found cell with the first n values of c, whose numbers can be changed by SetNumber.
func (a *Arena) CopyCell(c *Cell, n int) *Cell {
	copied := &a.cells.take(a, 1)[0]
	*copied = Cell{State: Found, Values: a.packed.take(a, n)}
	copy(copied.Values, c.Values)
	return copied
}

// SetNumber changes a number field of a cell that is not shared yet.
func (c *Cell) SetNumber(field int, x float64) { c.Values[field] = Packed{word: math.Float64bits(x)} }
