package abi

import (
	"fmt"

	"github.com/recod/recod/internal/spec"
	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/internal/value"
)

// Match returns the value that a map gives to each of a plugin's inputs or options, or nil. It reports
// the names that the plugin does not have and, at the node that names it, those that it lacks.
func Match(kind string, members []Member, plugin, given *spec.Node) []*spec.Node {
	values, names := make([]*spec.Node, len(members)), make([]string, len(members))
	for i, m := range members {
		names[i] = m.Name
	}
	for _, pair := range given.Pairs() {
		name := pair.Key.String()
		if Find(members, name) < 0 {
			pair.Key.Mistake(fmt.Sprintf("the plugin has no %s %q", kind, name), suggest.Hint(name, names))
			if name, _ = suggest.Closest(name, names); given.Get(name) != nil {
				continue
			}
		}
		if i := Find(members, name); i >= 0 {
			values[i] = pair.Value
		}
	}
	for i, m := range members {
		if values[i] == nil && !m.HasDefault {
			form := map[string]string{"input": "inputs: {%s: EXPRESSION}", "option": "with: {%s: VALUE}"}[kind]
			plugin.Mistake(fmt.Sprintf("the plugin needs the %s %q, of type %s", kind, m.Name, m.Type), "add "+fmt.Sprintf(form, m.Name))
		}
	}
	return values
}

var firstRow = []int32{0}

// Options reads the values that a map gives to a plugin's options, and adds the defaults.
func Options(options []Member, plugin, with *spec.Node) (values []Value) {
	for i, given := range Match("option", options, plugin, with) {
		v := options[i].Default
		if given != nil {
			v = given.Value(options[i].Type)
		}
		values = append(values, Value{Name: options[i].Name, Column: value.Heap.Repeat(options[i].Type, v, 1, firstRow), Rows: firstRow})
	}
	return values
}
