package value

import (
	"slices"
	"time"
)

// State is the outcome of reading one key of a source.
type State uint8

// The outcomes of a read. A read that fails is never reported as Absent.
const (
	Absent State = iota
	Found
	Failed
)

// Cell is what a source holds under one key. An absent or failed cell holds the source's defaults, so code that can go
// on without the value reads every cell in the same way. Cells are shared between requests and never change.
type Cell struct {
	Values []Packed // one value or, for a record, a value for each field of the Schema; a counter's Stamp may follow
	State  State
}

// NewCell returns a cell in the state Found. values is a single value, or the fields of a record.
func (a *Arena) NewCell(values ...Value) *Cell {
	c := &a.cells.take(a, 1)[0]
	*c = Cell{State: Found, Values: a.packed.take(a, len(values))}
	for i, v := range values {
		c.Values[i] = a.pack(v)
	}
	return c
}

// Value returns the single value of a cell that is not a record.
func (c *Cell) Value() Value { return c.Field(0) }

// List returns the list that the cell holds.
func (c *Cell) List() *List { return c.Value().List() }

// Field returns the value of the record's field at position i.
func (c *Cell) Field(i int) Value { return c.Values[i].Unpack() }

// Footprint returns about how many bytes a cell on the heap takes.
func (c *Cell) Footprint() int {
	const cellBytes, valueBytes = 32, 16
	size := cellBytes
	for _, v := range c.Values {
		size += valueBytes + v.Unpack().Footprint()
	}
	return size
}

// IsBlank reports whether a field of the record is Blank.
func (c *Cell) IsBlank(field int) bool { return c.Values[field].pointer == blankMark }

// KnownNums is like FieldNums, but stops and returns false at a field that is blank.
func KnownNums(out []float64, records []*Cell, field int, rows []int32) bool {
	blank := blankMark
	for _, row := range rows {
		packed := &records[row].Values[field]
		if packed.pointer == blank {
			return false
		}
		out[row] = packed.num()
	}
	return true
}

// FieldNums copies a number, flag or time field from records[row] to out[row], for each of the rows.
func FieldNums(out []float64, records []*Cell, field int, rows []int32) {
	for _, row := range rows {
		out[row] = records[row].Values[field].num()
	}
}

// FieldTexts copies a text field from records[row] to out[row], for each of the rows.
func FieldTexts(out []string, records []*Cell, field int, rows []int32) {
	for _, row := range rows {
		out[row] = records[row].Values[field].text()
	}
}

// Field describes one field of a record.
type Field struct {
	Name    string
	Type    Type
	Default Value
	// HasDefault is true if the rules declare Default. Otherwise Default is Zero(Type).
	HasDefault bool
	// Required marks a field that cannot be written blank.
	Required bool
	// HalfLife is set for a number field that is a counter.
	HalfLife time.Duration
	// Length, unless it is 0, is how many numbers a vector field must have.
	Length int
}

// Schema describes the cells of one source.
type Schema struct {
	Type   Type
	Fields []Field
	// HalfLife is set for a list that is a counter. Such a list shows only its Keep largest counts.
	HalfLife time.Duration
	Keep     int

	// Absent and Failed are the cells for a key that does not exist, and for a key that could not be read.
	Absent, Failed *Cell

	hasCounters bool
}

// NewSchema returns the schema of a source of type t. Only a record has fields.
func NewSchema(t Type, fields []Field) *Schema {
	return (&Schema{Type: t, Fields: fields}).withMissingCells()
}

// withMissingCells completes a schema with its Absent and Failed cells.
func (s *Schema) withMissingCells() *Schema {
	defaults := s.Defaults()
	if s.Type != RecordType {
		defaults = []Value{Missing(s.Type)}
	}
	s.hasCounters = s.HalfLife > 0 || slices.ContainsFunc(s.Fields, Field.IsCounter)
	if s.hasCounters {
		defaults = append(defaults, Value{Ref: unstamped})
	}
	packed := Heap.NewCell(defaults...).Values
	s.Absent = &Cell{packed, Absent}
	s.Failed = &Cell{packed, Failed}
	return s
}

// Defaults returns the value that each field has when it is not stored, in the order of Fields.
func (s *Schema) Defaults() []Value {
	defaults := make([]Value, len(s.Fields))
	for i, f := range s.Fields {
		defaults[i] = f.Default
		defaults[i].Blank = !f.HasDefault && (f.Type == NumberType || f.Type == FlagType || f.Type == TimeType)
	}
	return defaults
}

// FieldIndex returns the position of the named field, or -1.
func (s *Schema) FieldIndex(name string) int {
	return slices.IndexFunc(s.Fields, func(f Field) bool { return f.Name == name })
}

// FieldNames returns the names of the fields, in order.
func (s *Schema) FieldNames() []string {
	names := make([]string, len(s.Fields))
	for i, f := range s.Fields {
		names[i] = f.Name
	}
	return names
}

// Bare returns a copy of the schema without defaults, so that a field which is not stored reads as nil. Writers use a
// bare schema because a default must not turn into stored data.
func (s *Schema) Bare() *Schema {
	fields := slices.Clone(s.Fields)
	for i := range fields {
		fields[i].Default = Value{Nil: true}
		fields[i].HasDefault = true
	}
	return (&Schema{Type: s.Type, Fields: fields, HalfLife: s.HalfLife, Keep: s.Keep}).withMissingCells()
}

// Lacks reports whether the field is required and v is nil or empty. v must have been read with a Bare schema.
func (f Field) Lacks(v Value) bool {
	switch {
	case !f.Required:
		return false
	case v.Nil:
		return true
	case f.Type == ListType:
		return len(v.List().entries) == 0
	case f.Type == VectorType:
		return len(v.Ref.([]float64)) == 0
	}
	return f.Type == TextType && v.Text == ""
}
