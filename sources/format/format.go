// Package format encodes and decodes the values in storage tiers. Other programs may also read and write these values.
// docs/formats.md specifies each format.
package format

import (
	"errors"
	"fmt"
	"slices"

	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Kind identifies a storage format, such as JSON or a Redis sorted set.
type Kind uint8

// The storage formats. The last four are Redis's collection types.
const (
	Native Kind = iota
	JSON
	Text
	SortedSet
	List
	Set
	Hash
)

// Names has the name of each Kind in rule files, indexed by Kind.
var Names = []string{"native", "json", "text", "zset", "list", "set", "hash"}

func (k Kind) String() string { return Names[k] }

// Shape returns the data structure in which a store keeps values of this kind.
func (k Kind) Shape() store.Shape {
	return [...]store.Shape{SortedSet: store.SortedSet, List: store.List, Set: store.Set, Hash: store.Hash}[k]
}

// IsCollection reports whether a store keeps values of this kind as members, and not as bytes.
func (k Kind) IsCollection() bool { return k.Shape() != store.Plain }

// CanStore reports whether this kind of format can store a value of type t.
func (k Kind) CanStore(t value.Type) bool {
	if t == value.RecordType {
		return slices.Contains([]Kind{Native, JSON, Hash}, k)
	}
	return t == value.ListType || !k.IsCollection()
}

// Format is a tier's storage format: a Kind with its settings.
type Format struct {
	Kind Kind
	// Separator separates the entries of a list in the Text format.
	Separator string
	// ScoreSeparator separates an id from its score in the Text format. If it is empty, entries have no scores.
	ScoreSeparator string
}

// hasScores reports whether the format stores the scores of a list.
func (f Format) hasScores() bool {
	return f.Kind != List && f.Kind != Set && (f.Kind != Text || f.ScoreSeparator != "")
}

// Decode reads a stored value into a cell that requests can share.
func (f Format) Decode(schema *value.Schema, stored store.Value) (cell *value.Cell, err error) {
	switch f.Kind {
	case Native:
		cell, err = native.Decode(schema, stored.Bytes)
		if err != nil && isText(stored.Bytes) {
			return nil, errors.New("the stored value is text, and not in the native format: give the tier format: json or text")
		}
		return cell, err
	case JSON:
		cell, err = decodeJSON(schema, stored.Bytes)
	case Text:
		cell, err = f.decodeText(schema, stored.Bytes)
	default:
		cell, err = f.decodeMembers(schema, stored.Members)
	}
	if err != nil {
		return nil, fmt.Errorf("the stored value is not a %s in the format %s: %w", schema.Type, f.Kind, err)
	}
	return cell, nil
}

// Encode returns the value to store for a cell, which must not be absent. A record's nil fields are left out.
func (f Format) Encode(schema *value.Schema, cell *value.Cell) (stored store.Value, err error) {
	switch f.Kind {
	case Native:
		stored.Bytes = native.Append(nil, schema, cell)
	case JSON:
		stored.Bytes, err = encodeJSON(schema, cell)
	case Text:
		stored.Bytes, err = f.encodeText(schema, cell)
		if err == nil && !isText(stored.Bytes) {
			err = errors.New("it starts with a control character or is not UTF-8, and would be read as binary")
		}
	default:
		stored.Members, err = f.encodeMembers(schema, cell)
	}
	return stored, err
}

// cellOf wraps a parser's value in a cell, and passes on the parser's error.
func cellOf(v value.Value, err error) (*value.Cell, error) {
	return value.Heap.NewCell(v), err
}

// buildRecord calls read for each field of the schema, and returns the record. A nil field gets its default.
func buildRecord(schema *value.Schema, read func(value.Field) (value.Value, error)) (*value.Cell, error) {
	fields := schema.Defaults()
	for i, field := range schema.Fields {
		v, err := read(field)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", field.Name, err)
		}
		if !v.Nil {
			fields[i] = v
		}
	}
	return value.Heap.NewCell(fields...), nil
}
