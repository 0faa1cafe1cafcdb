package counter

import (
	"github.com/recod/recod/value"
)

// fadedRecord returns a copy of a record whose counter fields are faded from one time to another.
func fadedRecord(a *value.Arena, schema *value.Schema, cell *value.Cell, from, to int64) *value.Cell {
	faded := a.CopyCell(cell, len(schema.Fields))
	for i := range schema.Fields {
		if halfLife := schema.Fields[i].HalfLife; halfLife > 0 && !cell.Field(i).Nil {
			faded.SetNumber(i, cell.Field(i).Num*value.Fade(halfLife, from, to))
		}
	}
	return faded
}

// addToRecord adds sums to a record that is not shared, and whose counts are as of the time now.
func (s *keySums) addToRecord(schema *value.Schema, record *value.Cell, now int64) {
	for _, total := range s.sums {
		// The field can be unknown, or plain, if the rules have been reloaded since the addition.
		if i := schema.FieldIndex(total.name); i >= 0 && schema.Fields[i].IsCounter() {
			record.SetNumber(i, record.Field(i).Num+total.amount*value.Fade(schema.Fields[i].HalfLife, total.at, now))
		}
	}
}
