// Package native reads and writes recod's own value format, which docs/formats.md specifies.
package native

import (
	"encoding/binary"
	"math"

	"github.com/recod/recod/value"
)

const version = 1

// tags holds the byte that marks each type in stored data. The bytes are part of the format and must never change.
var tags = [...]byte{
	value.TextType:   't',
	value.NumberType: 'n',
	value.FlagType:   'f',
	value.TimeType:   'd',
	value.ListType:   'l',
	value.VectorType: 'v',
	value.RecordType: 'r',
}

// Append encodes a cell that was found, and appends it to b. A record's nil and blank fields are left out, so that they
// read as whatever default the rules declare when the record is read.
func Append(b []byte, schema *value.Schema, cell *value.Cell) []byte {
	b = append(b, version, tags[schema.Type])
	if schema.Type != value.RecordType {
		return appendBody(b, schema.Type, cell.Value())
	}
	var body []byte
	for i, field := range schema.Fields {
		if v := cell.Field(i); !v.Nil && !v.Blank {
			body = appendBody(body[:0], field.Type, v)
			b = append(appendText(b, field.Name), tags[field.Type])
			b = appendText(b, body)
		}
	}
	return b
}

func appendBody(b []byte, t value.Type, v value.Value) []byte {
	switch t {
	case value.TextType:
		b = append(b, v.Text...)
	case value.NumberType:
		b = appendFloat(b, v.Num)
	case value.FlagType:
		b = append(b, byte(v.Num))
	case value.TimeType:
		b = binary.LittleEndian.AppendUint64(b, uint64(int64(v.Num)))
	case value.ListType:
		b = binary.AppendUvarint(b, uint64(len(v.List().Entries)))
		for _, e := range v.List().Entries {
			b = appendFloat(appendText(b, e.ID), e.Score)
		}
	case value.VectorType:
		for _, x := range v.Ref.([]float64) {
			b = appendFloat(b, x)
		}
	}
	return b
}

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendFloat(b []byte, x float64) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(x))
}
