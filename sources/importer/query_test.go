package importer

import (
	"fmt"
	"strings"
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
	schemas := []*value.Schema{
		everyType(), everyType().Bare(), value.NewSchema(value.RecordType, nil),
		value.NewSchema(value.ListType, nil), value.NewSchema(value.TextType, nil), value.NewSchema(value.FlagType, nil),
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

// everyType returns a record that has a field of each type, named after the type.
func everyType() *value.Schema {
	var fields []value.Field
	for _, t := range []value.Type{value.TextType, value.NumberType, value.FlagType, value.TimeType, value.ListType, value.VectorType} {
		fields = append(fields, value.Field{Name: t.String(), Type: t, Default: value.Zero(t)})
	}
	return value.NewSchema(value.RecordType, fields)
}

func TestNullsAreReadWithABareOrNarrowedSchema(t *testing.T) {
	const nulls = `{"text":null,"number":null,"flag":null,"time":null,"list":null,"vector":null}`
	bare := everyType().Bare()
	schemas := []*value.Schema{bare, value.NewSchema(value.RecordType, nil)}
	for _, field := range append(everyType().Fields, bare.Fields...) {
		schemas = append(schemas, value.NewSchema(value.RecordType, []value.Field{field}))
	}
	for _, schema := range schemas {
		cell, err := DecodeRows(schema, []byte(nulls))
		if err != nil || cell.State != value.Found {
			t.Fatalf("%v: the cell is %v, %v", schema.FieldNames(), cell, err)
		}
		for i, field := range schema.Fields {
			if got, want := fmt.Sprint(cell.Field(i).Go(field.Type)), fmt.Sprint(field.Default.Go(field.Type)); got != want {
				t.Errorf("the %s is %s, want %s", field.Name, got, want)
			}
		}
	}
}

func TestAnItemWithANullScoreComesLast(t *testing.T) {
	for rows, want := range map[string]string{
		`{"item":"z","score":null}{"item":"a","score":1}{"item":"y","score":"NaN"}{"item":"b","score":2}`: "b:2 a:1 z:0 y:0",
		`{"item":"z","score":null}{"item":"a","score":-3}`:                                                "a:-3 z:-3",
		`{"item":"z","score":null}{"item":"a","score":"1970-01-01T00:01:00+00:00"}`:                       "a:60 z:0",
		`{"item":"z","score":null}{"item":"a","score":"-infinity"}{"item":"b","score":"1970-01-02"}`:      "b:86400 a:-6.21355968e+10 z:-6.21355968e+10",
		`{"item":"a","score":null}{"item":"b","score":1}{"item":"a","score":2}`:                           "a:2 b:1",
		`{"item":"z","score":null}{"item":"y","score":null}`:                                              "z:0 y:0",
		`{"item":"z","rank":null}{"item":"a","rank":7}`:                                                   "a:1 z:0.5",
		`{"item":"z","rank":null}{"item":"y","rank":null}`:                                                "z:1 y:0.5",
		`{"item":["z","a"],"score":[null,1]}{"item":["y","x"],"score":null}`:                              "a:1 z:0 y:0 x:0",
	} {
		cell, err := DecodeRows(value.NewSchema(value.ListType, nil), []byte(rows))
		if err != nil {
			t.Errorf("%s: %v", rows, err)
			continue
		}
		var got []string
		for _, e := range cell.List().Entries() {
			got = append(got, fmt.Sprintf("%s:%v", e.ID, e.Score))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %s, want %s", rows, got, want)
		}
	}
}
