package value

import "slices"

// State says how the read of a source came out.
type State uint8

// The three states. A failure never passes for absence.
const (
	Absent State = iota
	Found
	Failed
)

// Cell is what a source holds under one key. An absent or failed cell carries the defaults, so
// code that may go on without the value reads it like any other. Cells are shared between requests
// and never change.
type Cell struct {
	Values []Packed // one or, for a record, one for each field of its Schema
	State  State
}

// NewCell returns a cell that was found, with a value or a record's fields.
func (a *Arena) NewCell(values ...Value) *Cell {
	c := &a.cells.take(a, 1)[0]
	*c = Cell{State: Found, Values: a.packed.take(a, len(values))}
	for i, v := range values {
		c.Values[i] = a.pack(v)
	}
	return c
}

// Value returns that of a cell which is not a record.
func (c *Cell) Value() Value { return c.Field(0) }

// List returns the list that the cell holds.
func (c *Cell) List() *List { return c.Value().List() }

// Field returns one of a record's values.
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

// FieldNums sets out, at some rows, to a field of the records there that is a number, flag or time.
func FieldNums(out []float64, records []*Cell, field int, rows []int32) {
	for _, row := range rows {
		out[row] = records[row].Values[field].num()
	}
}

// FieldTexts is FieldNums for a text.
func FieldTexts(out []string, records []*Cell, field int, rows []int32) {
	for _, row := range rows {
		out[row] = records[row].Values[field].text()
	}
}

// Field is one field of a record.
type Field struct {
	Name    string
	Type    Type
	Default Value
	// HasDefault is set where the rules declare the Default. Otherwise that is the zero of the Type.
	HasDefault bool
	// Required marks a field that cannot be written blank.
	Required bool
}

// Schema describes the cells of one source.
type Schema struct {
	Type   Type
	Fields []Field

	Absent, Failed *Cell
}

// NewSchema returns the schema of a source; only a record has fields.
func NewSchema(t Type, fields []Field) *Schema {
	s := &Schema{Type: t, Fields: fields}
	defaults := s.Defaults()
	if t != RecordType {
		defaults = []Value{Missing(t)}
	}
	packed := Heap.NewCell(defaults...).Values
	s.Absent = &Cell{packed, Absent}
	s.Failed = &Cell{packed, Failed}
	return s
}

// Defaults returns the fields of a record that holds none, in order.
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

// Bare returns the schema with no defaults, so that a field which is not stored reads as nil.
// Writers need it: a default must not turn into data.
func (s *Schema) Bare() *Schema {
	fields := slices.Clone(s.Fields)
	for i := range fields {
		fields[i].Default = Value{Nil: true}
		fields[i].HasDefault = true
	}
	return NewSchema(s.Type, fields)
}

// Lacks reports whether v, as a Bare schema reads it, is blank in a field that is required.
func (f Field) Lacks(v Value) bool {
	switch {
	case !f.Required:
		return false
	case v.Nil:
		return true
	case f.Type == ListType:
		return len(v.List().Entries) == 0
	case f.Type == VectorType:
		return len(v.Ref.([]float64)) == 0
	}
	return f.Type == TextType && v.Text == ""
}
