package importer

import (
	"testing"

	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/value"
)

// FuzzQueryRows checks that any rows give an error or a value that a cache can hold. Package postgres tests what they give.
func FuzzQueryRows(f *testing.F) {
	for _, seed := range []string{
		"", "{}", "null", `{"value":true}{"value":null}`, `{"item":"a","score":1}{"item":7,"score":2}`, `{"item":["a",null],"rank":[1,2]}`,
		`{"item":"a","score":"2024-01-01"}`, `{"item":[],"score":null}`, `{"text":"x","number":1,"flag":0,"time":"infinity","list":"a|b","vector":"[1]"}`,
	} {
		f.Add([]byte(seed))
	}
	var fields []value.Field
	for _, t := range []value.Type{value.TextType, value.NumberType, value.FlagType, value.TimeType, value.ListType, value.VectorType} {
		fields = append(fields, value.Field{Name: t.String(), Type: t, Default: value.Zero(t)})
	}
	schemas := []*value.Schema{
		value.NewSchema(value.RecordType, fields), value.NewSchema(value.ListType, nil), value.NewSchema(value.TextType, nil), value.NewSchema(value.FlagType, nil),
	}
	f.Fuzz(func(t *testing.T, rows []byte) {
		for _, schema := range schemas {
			cell, err := DecodeRows(schema, rows)
			if err != nil || cell.State != value.Found {
				continue
			}
			if _, err := native.Decode(schema, native.Append(nil, schema, cell)); err != nil {
				t.Errorf("as a %s: %v", schema.Type, err)
			}
		}
	})
}
