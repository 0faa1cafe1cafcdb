package spec

import (
	"slices"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/value"
)

// Value reads a literal value of type t, such as a default or the data of a test.
func (n *Node) Value(t value.Type) value.Value {
	if n == nil {
		return value.Zero(t)
	}
	switch t {
	case value.TextType:
		return value.Value{Text: n.String()}
	case value.NumberType:
		return value.Value{Num: n.Number()}
	case value.FlagType:
		return value.OfFlag(n.Flag())
	case value.TimeType:
		v, _ := Parsed(n, "a time", "write it as 2024-01-31 or 2024-01-31T18:30:00Z", func(text string) (value.Value, bool) {
			parsed, err := (&spelling.Times{Calendar: true}).Parse(text)
			return value.OfTime(parsed), err == nil
		})
		return v
	case value.ListType:
		return value.Value{Ref: n.scoredList()}
	case value.VectorType:
		vector := []float64{}
		for _, item := range n.List() {
			vector = append(vector, item.Number())
		}
		return value.Value{Ref: vector}
	}
	return value.Value{}
}

// scoredList reads [a, b], or with scores {a: 3, b: 2}.
func (n *Node) scoredList() *value.List {
	if slices.ContainsFunc(n.items, (*Node).isMeantAsMap) {
		n.ReportError("this is a list of maps, but a list of ids is needed", "write [a, b], or with scores {a: 0.9, b: 0.8}")
		return value.Empty
	}
	if !n.IsMap() {
		return value.Heap.Unscored(n.Texts())
	}
	list := value.Heap.NewList(len(n.Pairs()))
	for _, pair := range n.Pairs() {
		list.Add(value.NewEntry(pair.Key.String(), pair.Value.Number()))
	}
	list = value.Heap.BestFirst(list)
	value.Heap.Index(list)
	return list
}

// Texts reads a list of single values. The result is nil only if n is nil.
func (n *Node) Texts() []string {
	if n == nil {
		return nil
	}
	all := []string{}
	for _, item := range n.List() {
		all = append(all, item.String())
	}
	return all
}

var fieldTypes = []value.Type{value.TextType, value.NumberType, value.FlagType, value.TimeType, value.ListType, value.VectorType}

// FieldOptions are the options that declare a field: its type and its default.
var FieldOptions = []Option{
	{Name: "type", Is: OneOfTypes(fieldTypes...), Doc: "the field's type: text, number, flag, time, list or vector", Required: true},
	{Name: "default", Is: Anything, Doc: "the value to use when the record or the field is absent"},
}

// Field returns the field that has the given name, and that o declares with FieldOptions.
func (o Options) Field(name *Node) value.Field {
	t := o["type"].Type(fieldTypes...)
	return value.Field{Name: name.Name(), Type: t, Default: o["default"].Value(t), HasDefault: o["default"] != nil}
}
