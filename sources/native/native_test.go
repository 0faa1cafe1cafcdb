package native

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/value"
)

var record = value.NewSchema(value.RecordType, []value.Field{
	{Name: "t", Type: value.TextType},
	{Name: "n", Type: value.NumberType},
	{Name: "f", Type: value.FlagType},
	{Name: "d", Type: value.TimeType},
	{Name: "l", Type: value.ListType, Default: value.Zero(value.ListType)},
	{Name: "v", Type: value.VectorType, Default: value.Zero(value.VectorType)},
})

// version1 is what users have stored. These bytes must decode in every later release.
var version1 = []struct {
	schema    *value.Schema
	hex, want string
}{
	{value.NewSchema(value.TextType, nil), "01 74 e8 a7 86", "视"},
	{value.NewSchema(value.FlagType, nil), "01 66 01", "true"},
	{value.NewSchema(value.ListType, nil), "01 6c 02  01 61 000000000000f03f  01 62 000000000000e03f", "[a b] 0.5"},
	{record, "01 72  0174 74 02 6869  016e 6e 08 000000000000e03f  0166 66 01 01  0164 64 08 18fcffffffffffff" +
		"016c 6c 0b 01 0161 000000000000f03f  0176 76 08 0000000000000040", "hi|0.5|true|1969-12-31 23:59:59 +0000 UTC|[a]|[2]"},
}

func unhex(text string) []byte {
	data, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	return data
}

func describe(schema *value.Schema, cell *value.Cell) string {
	var fields []string
	for i, f := range schema.Fields {
		fields = append(fields, fmt.Sprint(cell.Field(i).Go(f.Type)))
	}
	switch schema.Type {
	case value.RecordType:
		return strings.Join(fields, "|")
	case value.ListType:
		return fmt.Sprint(cell.List().IDs(), cell.List().Entries()[1].Score)
	}
	return fmt.Sprint(cell.Value().Go(schema.Type))
}

func TestVersion1(t *testing.T) {
	for _, c := range version1 {
		cell, err := Decode(c.schema, unhex(c.hex))
		if err != nil {
			t.Fatalf("%s: %v", c.hex, err)
		}
		if got := describe(c.schema, cell); got != c.want {
			t.Errorf("%s decodes to %s, want %s", c.hex, got, c.want)
		}
		if got := Append(nil, c.schema, cell); !slices.Equal(got, unhex(c.hex)) {
			t.Errorf("%s encodes as %x", c.want, got)
		}
	}
}

func TestARecordOutlivesChangesToItsFields(t *testing.T) {
	changed := value.NewSchema(value.RecordType, []value.Field{
		{Name: "added", Type: value.NumberType, Default: value.Value{Num: 7}}, {Name: "t", Type: value.TextType},
	})
	cell, err := Decode(changed, unhex(version1[3].hex))
	if err != nil || describe(changed, cell) != "7|hi" {
		t.Errorf("got %+v, %v", cell, err)
	}
}

func TestWhatIsRefused(t *testing.T) {
	list := version1[2].schema
	for _, c := range []struct {
		schema    *value.Schema
		hex, want string
	}{
		{list, "02 6c 00", "not in version 1"},
		{list, "01 74 68", "of type text, but the rules declare list"},
		{record, "01 72 016e 74 01 68", "field n is of type text"},
		{list, "01 6c 01 0161 000000000000f87f", "damaged"}, // NaN
		{list, "01 6c ffffffffffffffff7f", "damaged"},
		{list, "01 6c 00 00", "damaged"},
		{list, "01 6c a18d06" + strings.Repeat("00", 100_001), "limit is 100000"},
	} {
		if _, err := Decode(c.schema, unhex(c.hex)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60s gives %v, want %q", c.hex, err, c.want)
		}
	}
}

func TestDamagedValuesAreRefusedOrStable(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		c := version1[rng.IntN(len(version1))]
		data := unhex(c.hex)
		data[rng.IntN(len(data))] = byte(rng.Uint32())
		cell, err := Decode(c.schema, data[:len(data)-rng.IntN(2)*rng.IntN(len(data))])
		if err != nil {
			continue
		}
		if _, err := DecodeOwn(new(value.Arena), c.schema, string(Append(nil, c.schema, cell))); err != nil {
			t.Fatalf("%x decodes, but not once it has been cached: %v", data, err)
		}
	}
}
