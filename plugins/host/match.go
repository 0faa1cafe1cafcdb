package host

import (
	"fmt"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// MatchInputs returns the expression that a step gives for each of the plugin's inputs, or nil where it gives none.
// Errors are reported to the nodes. A missing input is reported at name, the node that names the plugin.
func (p *Plugin) MatchInputs(name, inputs *spec.Node) []*spec.Node {
	return match(p.inputs(), p.options(), name, inputs)
}

// MatchOptions returns the value of each of the plugin's options, from a step's with or else the default.
// It reports errors as MatchInputs does.
func (p *Plugin) MatchOptions(name, with *spec.Node) (values []abi.Value) {
	for i, given := range match(p.options(), p.inputs(), name, with) {
		option := p.Options[i]
		v := option.Default
		if given != nil {
			v = given.Value(option.Type)
		}
		column := value.Heap.Repeat(option.Type, v, 1, expression.OneRow)
		values = append(values, abi.Value{Name: option.Name, Column: column, Rows: expression.OneRow})
	}
	return values
}

// group is a plugin's inputs, or its options.
type group struct {
	members []abi.Member
	kind    string // "input" or "option"
	form    string // how a step gives a member, with %s for its name
}

func (p *Plugin) inputs() group { return group{p.Inputs, "input", "inputs: {%s: EXPRESSION}"} }

func (p *Plugin) options() group { return group{p.Options, "option", "with: {%s: VALUE}"} }

// match returns the node that given has for each member of g. It recognises a name that belongs in the other group.
func match(g, other group, plugin, given *spec.Node) []*spec.Node {
	values := make([]*spec.Node, len(g.members))
	names := make([]string, len(g.members))
	for i, m := range g.members {
		names[i] = m.Name
	}
	for _, pair := range given.Pairs() {
		name := pair.Key.String()
		if abi.Find(other.members, name) >= 0 {
			pair.Key.ReportError(fmt.Sprintf("%q is an %s of the plugin, and not an %s", name, other.kind, g.kind), "write "+fmt.Sprintf(other.form, name))
		} else if abi.Find(g.members, name) < 0 {
			pair.Key.ReportError(fmt.Sprintf("the plugin has no %s %q", g.kind, name), suggest.Hint(name, names))
			name, _ = suggest.Closest(name, names) // so that a typo is not also reported as a missing name
		}
		if i := abi.Find(g.members, name); i >= 0 && values[i] == nil {
			values[i] = pair.Value
		}
	}
	for i, m := range g.members {
		if values[i] == nil && !m.HasDefault {
			plugin.ReportError(fmt.Sprintf("the plugin needs the %s %q, of type %s", g.kind, m.Name, m.Type), "add "+fmt.Sprintf(g.form, m.Name))
		}
	}
	return values
}
