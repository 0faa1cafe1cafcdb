package rules

import (
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// valueSource is the kind of source that is an expression over other sources.
var valueSource = sourceKind{
	options: []spec.Option{{Name: "value", Is: spec.Expression, Doc: "an expression that computes the source from params and other sources; use it instead of key"}},
	compile: compileValue,
}

// computedTypes are the types that a source with a `value` can have.
var computedTypes = []value.Type{value.TextType, value.NumberType, value.FlagType, value.TimeType, value.ListType}

func compileValue(d *declaration, s scope, place string) []*plan.Expr {
	want := d.options["type"].Type(computedTypes...)
	input := s.compile(d.options["value"], place+".value", want)
	if input == nil {
		return nil
	}
	d.Schema = value.NewSchema(input.Type, nil)
	d.Whole = input.Whole
	d.Computation = &plan.Computation{Kind: "computed", Input: input, Compute: unchanged}
	return []*plan.Expr{input}
}

func unchanged(_ *value.Arena, input value.Value, _ value.Type) value.Value { return input }
