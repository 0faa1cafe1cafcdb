package rules

import (
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var paramTypes = []value.Type{value.TextType, value.NumberType, value.FlagType, value.ListType, value.VectorType}

var paramOptions = []spec.Option{
	{Name: "type", Is: spec.OneOfTypes(paramTypes...), Doc: "the type of the param's value", Required: true},
	{Name: "default", Is: spec.Anything, Doc: "the value to use if a request omits the param or sends it empty"},
	{Name: "required", Is: spec.Flag, Doc: "true refuses every request that omits the param or sends it empty", Default: "false"},
	{Name: "personal", Is: spec.Flag, Doc: "whether a value identifies one user, so that recod erase may remove the keys that hold it; by default true for a usual name such as uid"},
}

func (l *loader) loadParams(pairs []spec.Pair) {
	for _, pair := range pairs {
		o := pair.Value.ShortOptions(paramOptions...)
		p := &plan.Param{
			Name:     pair.Key.Name("limit", "seed", "cursor"),
			Index:    len(l.plan.Params),
			Type:     o["type"].Type(paramTypes...),
			Required: o["required"].Flag(),
		}
		if strings.HasPrefix(p.Name, "_") {
			pair.Key.ReportError("a param's name cannot start with _, because such names in a request are reserved or ignored", "remove the _")
		}
		p.Default = value.Missing(p.Type)
		if n := o["default"]; n != nil && p.Required {
			n.ReportError("a required param cannot have a default", "remove required or default")
		} else if v, ok := paramValue(p, n); ok {
			p.Default = v
		}
		if n := o["personal"]; n != nil {
			p.Personal = new(n.Flag())
			if *p.Personal && p.Type != value.TextType && p.Type != value.NumberType && p.Type != value.AnyType {
				n.ReportError("only a text or a number can identify a user", "remove personal")
			}
		}
		l.plan.Params = append(l.plan.Params, p)
	}
}

// requestParams checks and returns the params of a request that is written in the rules, in a test or a monitor.
func (l *loader) requestParams(n *spec.Node) map[string]any {
	params := map[string]any{}
	for _, param := range n.Pairs() {
		if p := lookUp(param.Key, l.plan.Param); p != nil {
			paramValue(p, param.Value)
			params[p.Name] = asRequestValue(param.Value)
		}
	}
	return params
}

// paramValue parses n as if a request had given it for p, and reports any error. It returns false if n gives no value.
func paramValue(p *plan.Param, n *spec.Node) (value.Value, bool) {
	if n == nil || p.Type == value.AnyType { // AnyType means that the param's `type` has an error.
		return value.Value{}, false
	}
	v, ok, err := p.Parse(value.Heap, asRequestValue(n))
	if err != nil {
		n.ReportError(err.Error(), "the param "+p.Name+" is of type "+p.Type.String())
	}
	return v, ok
}

// asRequestValue converts n to a form that [plan.Param.Parse] takes.
func asRequestValue(n *spec.Node) any {
	switch {
	case n.IsNull():
		return nil
	case n.IsList():
		return n.Texts()
	}
	return n.String()
}
