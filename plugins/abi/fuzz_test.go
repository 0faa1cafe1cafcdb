package abi

import (
	"reflect"
	"slices"
	"testing"

	"github.com/recod/recod/value"
)

// FuzzDescription checks that the members of a description which is taken are fit to lay out a batch by.
func FuzzDescription(f *testing.F) {
	for _, seed := range []string{
		"about: x\nper_item: true\ninputs: {a: number, b: {type: list, once: true, default: [x], doc: y}}\noutputs: {c: flag}",
		"options:\n  a: &a {type: time, default: 2024-01-31}\n  b: {<<: *a, doc: z}\n  c: {type: vector, default: [1, 2]}",
		`{"inputs": {"a": {"type": "text", "default": ""}}}`,
	} {
		if _, err := ParseDescription([]byte(seed)); err != nil {
			f.Fatalf("a seed is refused: %v", err)
		}
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		d, err := ParseDescription(text)
		if err != nil {
			return
		}
		for _, members := range [][]Member{slices.Concat(d.Inputs, d.Options), d.Outputs} {
			for i, m := range members {
				if m.Name == "" || Find(members, m.Name) != i || m.Type == value.AnyType || m.Type >= value.RecordType {
					t.Errorf("it took the member %+v", m)
				} else if v := m.Default; v.Nil || !value.Finite(v.Num) || reflect.TypeOf(v.Ref) != reflect.TypeOf(value.Zero(m.Type).Ref) {
					t.Errorf("the default of %+v is not of its type", m)
				}
			}
		}
	})
}
