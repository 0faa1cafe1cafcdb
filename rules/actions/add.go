package actions

import (
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var addKind = plan.ActionKind{
	Options: []spec.Option{
		{Name: "add", Is: spec.Name, Doc: "the counter to add to: a list, or RECORD.FIELD, that has a half_life", Required: true},
		{Name: "amount", Is: spec.Expression, Doc: "the number to add", Default: "1"},
	},
	Configure: func(o spec.Options, target plan.Target, b plan.ActionBuilder) plan.Effect {
		if !target.IsCounter() {
			o["add"].ReportError(target.String()+" is not a counter", "give it a half_life, such as 7d or forever")
		}
		return plan.Effect{Amount: b.Expression(o["amount"], value.NumberType)}
	},
}
