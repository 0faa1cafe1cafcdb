package data

import (
	"slices"
	"testing"

	"github.com/recod/recod/value"
)

// A patch that parses adds and removes exactly its ids, and changes nothing more if it is repeated.
func FuzzListPatch(f *testing.F) {
	for _, seed := range []string{
		`{"add": ["x", "a"], "remove": ["b"]}`, `{"add": [["x", 2.5], ["c", 9]]}`, `{"add": [{"id": 7, "score": null}], "remove": null}`, `{"add": []}`, `[`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		patch, err := parseListPatch(body)
		if err != nil {
			return
		}
		old := value.Heap.Unscored([]string{"a", "b", "c"})
		once, err := patch.apply(old)
		if err != nil {
			t.Fatal(err)
		}
		want := slices.DeleteFunc(slices.Concat(old.IDs(), patch.add.IDs()), func(id string) bool { return slices.Contains(patch.remove.IDs(), id) })
		if got := slices.Sorted(slices.Values(once.IDs())); !slices.Equal(got, slices.Compact(slices.Sorted(slices.Values(want)))) {
			t.Errorf("%s gives %q", body, got)
		}
		if twice, _ := patch.apply(once); !slices.Equal(twice.Entries(), once.Entries()) {
			t.Errorf("%s gives %v, and then %v", body, once.Entries(), twice.Entries())
		}
	})
}

// A record that parses is read back from what GET would answer for it.
func FuzzRecord(f *testing.F) {
	bare := value.NewSchema(value.RecordType, []value.Field{
		{Name: "t", Type: value.TextType}, {Name: "n", Type: value.NumberType}, {Name: "l", Type: value.ListType},
		{Name: "d", Type: value.TimeType}, {Name: "v", Type: value.VectorType}, {Name: "f", Type: value.FlagType},
	}).Bare()
	f.Add([]byte(`{"t": "x", "n": 1.5, "l": ["a", 7], "d": "2024-01-02T03:04:05Z", "v": [1, 2], "f": true}`))
	f.Add([]byte(`{"t": null, "l": []}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		cell, _, err := parseValue(bare, body)
		if err != nil {
			return
		}
		answer, err := jsonFormat.Encode(bare, cell)
		if err == nil {
			_, _, err = parseValue(bare, answer.Bytes)
		}
		if err != nil {
			t.Errorf("%s is answered as %s: %v", body, answer.Bytes, err)
		}
	})
}
