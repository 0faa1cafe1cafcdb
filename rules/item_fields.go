package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// itemField returns the source of item records and the position of the field that n names, such as video.genre. The field must have one
// of the given types. The source is nil if n is nil or has an error.
func (l *loader) itemField(n *spec.Node, types ...value.Type) (_ *plan.Source, position int) {
	text, ok := n.Text()
	if !ok {
		return nil, 0
	}
	example := "video.genre"
	if types[0] == value.VectorType {
		example = "video.vector"
	}
	if !strings.Contains(text, ".") {
		n.ReportError(fmt.Sprintf("%q is not a field of a record", text), "name the source too, as in "+example)
		return nil, 0
	}
	e := scope{loader: l, mode: forSource}.compile(n, "field", value.AnyType)
	if e == nil {
		return nil, 0
	}
	if len(e.Variables) != 1 || e.Variables[0].Name != strings.TrimSpace(text) || e.Variables[0].Address.Space != plan.FieldSpace {
		n.ReportError("a field is needed here, and not an expression", "name one, as in "+example)
		return nil, 0
	}
	s := e.Sources[0]
	field := e.Variables[0]
	switch {
	case s.Key == nil: // The source's own error has been reported.
	case !isKeyedByItem(s):
		n.ReportError(fmt.Sprintf("the key %q of %s must have {item.id} as its only placeholder", s.Key.Text, s.Name), `use a source with a key such as "v_{item.id}"`)
	case !slices.Contains(types, field.Type):
		names := make([]string, len(types))
		for i, t := range types {
			names[i] = t.String()
		}
		n.ReportError(fmt.Sprintf("%s is of type %s", field.Name, field.Type), "use a field of type "+strings.Join(names, " or "))
	default:
		return s, field.Address.Field
	}
	return nil, 0
}

// isKeyedByItem reports whether the key part of a stored source is an item's id.
func isKeyedByItem(s *plan.Source) bool {
	return len(s.Key.Placeholders) == 1 && strings.TrimSpace(s.Key.Placeholders[0].Text) == "item.id"
}
