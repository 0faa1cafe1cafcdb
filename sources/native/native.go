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
	stamp := schema.StampOf(cell)
	isStamped := stamp.At != 0 || stamp.Receipts != nil
	switch {
	case schema.Type == value.RecordType:
		return appendRecord(append(b, version, tags[value.RecordType]), schema, cell, stamp)
	case isStamped:
		b = appendReceipts(append(b, version, counterTag), stamp.Receipts)
		b = appendTime(b, stamp.At)
	default:
		b = append(b, version, tags[schema.Type])
	}
	return appendBody(b, schema.Type, cell.Value())
}

func appendRecord(b []byte, schema *value.Schema, cell *value.Cell, stamp *value.Stamp) []byte {
	var body []byte
	for i, field := range schema.Fields {
		v := cell.Field(i)
		if v.Nil || v.Blank {
			continue
		}
		tag := tags[field.Type]
		body = appendBody(body[:0], field.Type, v)
		if field.IsCounter() && stamp.At != 0 {
			tag = counterTag
			body = appendTime(body, stamp.At)
		}
		b = append(appendText(b, field.Name), tag)
		b = appendText(b, body)
	}
	if stamp.Receipts != nil {
		b = append(appendText(b, ReceiptsField), receiptsTag)
		b = appendReceipts(b, stamp.Receipts)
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
		b = binary.AppendUvarint(b, uint64(v.List().Len()))
		for _, e := range v.List().Entries() {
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
