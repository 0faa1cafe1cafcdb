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
	Fields []Value // a record's values, in the order of its Schema
	State  State
	Value
}

// Field is one field of a record.
type Field struct {
	Name    string
	Type    Type
	Default Value
}

// Schema describes the cells of one source.
type Schema struct {
	Type   Type
	Fields []Field

	Absent, Failed *Cell
}

// NewSchema returns the schema of a source; only a record has fields.
func NewSchema(t Type, fields []Field) *Schema {
	var defaults []Value
	for _, f := range fields {
		defaults = append(defaults, f.Default)
	}
	return &Schema{
		Type:   t,
		Fields: fields,
		Absent: &Cell{State: Absent, Value: Missing(t), Fields: defaults},
		Failed: &Cell{State: Failed, Value: Missing(t), Fields: defaults},
	}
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
