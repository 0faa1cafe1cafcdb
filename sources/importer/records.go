package importer

import (
	"bytes"
	"fmt"

	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/value"
)

// A record's payload starts with a byte for each field, which says whether the row has it. The native value follows.
const (
	fieldOmitted byte = iota
	fieldGiven
)

func (e *encoder) appendRecord(r row) error {
	values := make([]value.Value, len(e.fields))
	for i, c := range e.fields {
		x := r.cells[c.index]
		if !x.given {
			e.payload = append(e.payload, fieldOmitted)
			values[i].Nil = true
			continue
		}
		v, err := c.parse(x)
		if err != nil {
			return err
		}
		field := e.source.Schema.Fields[i]
		if field.Lacks(v) {
			return fmt.Errorf("%s: it is blank, and the rules require %s", c.name, field.Name)
		}
		if v.Nil {
			v = blankValue(field)
		}
		e.payload = append(e.payload, fieldGiven)
		values[i] = v
	}
	e.payload = native.Append(e.payload, e.source.Schema, value.Heap.NewCell(values...))
	return nil
}

// blankValue returns the value to store for a blank cell. Empty text and an empty list are stored as such, unless the
// field has a default that is not empty. Anything else is nil, so that the default applies. A field of a bare schema
// has no default to compare with, and is always nil.
func blankValue(f value.Field) value.Value {
	if f.Default.Nil {
		return f.Default
	}
	if f.Type == value.TextType && f.Default.Text == "" || f.Type == value.ListType && f.Default.List().Len() == 0 {
		return value.Zero(f.Type)
	}
	return value.Value{Nil: true}
}

// omittedFields returns the positions of the fields that a record's payload does not have. Those fields keep their
// stored values.
func omittedFields(payload []byte, fields int) (positions []int) {
	for i, state := range payload[:fields] {
		if state == fieldOmitted {
			positions = append(positions, i)
		}
	}
	return positions
}

// mergeRecords merges the payloads of two rows for the same record. Where both rows have a field, the later row's value
// is kept. conflict is the position of the first field in which the rows differ, or -1.
func mergeRecords(schema *value.Schema, earlier, later []byte) (merged []byte, conflict int, err error) {
	count := len(schema.Fields)
	bare := schema.Bare()
	old, err := native.Decode(bare, earlier[count:])
	if err != nil {
		return nil, 0, err
	}
	latest, err := native.Decode(bare, later[count:])
	if err != nil {
		return nil, 0, err
	}
	conflict = -1
	values := make([]value.Value, count)
	for i, f := range schema.Fields {
		merged = append(merged, max(earlier[i], later[i]))
		values[i] = latest.Field(i)
		switch {
		case later[i] == fieldOmitted:
			values[i] = old.Field(i)
		case earlier[i] == fieldGiven && conflict < 0 && !sameValue(f.Type, old.Field(i), values[i]):
			conflict = i
		}
	}
	return native.Append(merged, schema, value.Heap.NewCell(values...)), conflict, nil
}

func sameValue(t value.Type, a, b value.Value) bool {
	if a.Nil || b.Nil {
		return a.Nil == b.Nil
	}
	schema := &value.Schema{Type: t}
	return bytes.Equal(native.Append(nil, schema, value.Heap.NewCell(a)), native.Append(nil, schema, value.Heap.NewCell(b)))
}
